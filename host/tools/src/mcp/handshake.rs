//! Agrees on a version of the protocol.
//!
//! Invariant: the client declares no capability, so a server can ask nothing of the Host.

use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, ErrorCode, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::Transport;

use super::{Protocol, codec, http};

pub(super) const HUNG_UP: &str = "it closed the connection before it answered";

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// The running client, or why there is none. Each result of `transport` must lead to the same server.
pub(super) async fn begin<T: Transport<RoleClient> + 'static>(
    transport: impl Fn() -> T,
    protocol: Protocol,
) -> Result<Service, String> {
    let attempt = |protocol| serve_client_with_lifecycle(identity(), transport(), lifecycle(protocol));
    match attempt(protocol).await {
        // The server was slow to start: rmcp gave up on `server/discover`, which has since settled the version.
        Err(ClientInitializeError::JsonRpcError(error))
            if protocol == Protocol::Auto && error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION =>
        {
            attempt(Protocol::Discover).await
        }
        outcome => outcome,
    }
    .map_err(refusal)
}

fn identity() -> ClientConfig {
    let client = Implementation::new("pysolate", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), client)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

fn lifecycle(protocol: Protocol) -> ClientLifecycleMode {
    let preferred_versions = vec![ProtocolVersion::LATEST];
    match protocol {
        Protocol::Auto => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
        Protocol::Discover => ClientLifecycleMode::Discover { preferred_versions },
        Protocol::Initialize => ClientLifecycleMode::Initialize,
    }
}

/// Why a handshake failed.
fn refusal(error: ClientInitializeError) -> String {
    use ClientInitializeError as Error;
    match error {
        Error::LegacyFallbackFailed { fallback, .. } => refusal(*fallback),
        Error::ConnectionClosed(_) => HUNG_UP.into(),
        Error::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(http::Error::Client(failure)) => failure.message.replace("; nothing was sent", ""),
            _ => HUNG_UP.into(),
        },
        Error::JsonRpcError(error) => codec::error(&error).map_or(HUNG_UP.into(), |failure| failure.message),
        Error::NoCompatibleProtocolVersion { server_supported, .. } => {
            let versions: Vec<_> = server_supported.iter().map(ProtocolVersion::as_str).collect();
            format!("it speaks only the protocol versions {versions:?}")
        }
        _ => "its answer to the handshake is not valid".into(),
    }
}
