//! A server at the other end of a transport, once the two have agreed on a version of the protocol.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use pysolate_abi::Value;
use serde_json::json;
use tokio::time::timeout;

use super::Protocol;
use super::rpc::{Message, Miss, Transport};

/// The version that has no handshake, and the last that has.
const STATELESS: &str = "2026-07-28";
const INITIALIZED: &str = "2025-11-25";
const UNSUPPORTED_VERSION: i64 = -32022;
/// How long to wait for a server that ignores `server/discover`.
const DISCOVERY: Duration = Duration::from_secs(10);

pub(super) struct Peer {
    pub transport: Box<dyn Transport>,
    pub is_stateless: bool,
    pub instructions: Option<String>,
    next_id: AtomicI64,
}

impl Peer {
    /// Gives the peer, and whether it declares that it has tools.
    pub async fn connect(transport: Box<dyn Transport>, protocol: Protocol) -> Result<(Self, bool), Miss> {
        let mut peer = Self { transport, is_stateless: false, instructions: None, next_id: 0.into() };
        let greeting = match protocol {
            Protocol::Discover => peer.discover().await,
            Protocol::Initialize => peer.initialize().await,
            Protocol::Auto => match timeout(DISCOVERY, peer.discover()).await {
                Ok(Err(Miss::Refused(..))) | Err(_) => match peer.initialize().await {
                    // The server was slow to start, and has settled on the version since.
                    Err(Miss::Refused(UNSUPPORTED_VERSION, _)) => peer.discover().await,
                    greeting => greeting,
                },
                Ok(greeting) => greeting,
            },
        }?;
        peer.instructions = greeting.get("instructions").and_then(Value::as_str).map(Into::into);
        Ok((peer, greeting.get("capabilities").and_then(|offers| offers.get("tools")).is_some()))
    }

    async fn discover(&mut self) -> Result<Value, Miss> {
        self.is_stateless = true;
        let greeting = self.transport.send(&self.request("server/discover", Vec::new())).await?;
        match greeting.get("supportedVersions") {
            Some(Value::List(versions)) if versions.contains(&STATELESS.into()) => Ok(greeting),
            Some(versions) => Err(Miss::unreadable(format!("it speaks only the protocol versions {versions}"))),
            None => Err(invalid()),
        }
    }

    async fn initialize(&mut self) -> Result<Value, Miss> {
        self.is_stateless = false;
        let params = [("protocolVersion", json!(INITIALIZED)), ("capabilities", json!({})), ("clientInfo", identity())];
        let request = self.request("initialize", params.map(|(name, value)| (name, value.to_string())).into());
        let greeting = self.transport.send(&request).await?;
        self.transport.initialized(greeting.get("protocolVersion").and_then(Value::as_str).ok_or_else(invalid)?);
        self.transport.send(&Message { method: "notifications/initialized", ..Message::default() }).await?;
        Ok(greeting)
    }

    pub fn request<'a>(&self, method: &'a str, mut params: Vec<(&'a str, String)>) -> Message<'a> {
        let mut routing = Vec::new();
        if self.is_stateless {
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": identity(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            params.push(("_meta", meta.to_string()));
            routing.extend([("mcp-protocol-version".into(), STATELESS.into()), ("mcp-method".into(), method.into())]);
        }
        Message { id: Some(self.next_id.fetch_add(1, Relaxed)), method, params, routing }
    }

    pub async fn list_tools(&self, cursor: Option<String>) -> Result<Value, Miss> {
        let cursor = cursor.map(|cursor| ("cursor", json!(cursor).to_string()));
        self.transport.send(&self.request("tools/list", cursor.into_iter().collect())).await
    }
}

fn identity() -> serde_json::Value {
    json!({ "name": "pysolate", "version": env!("CARGO_PKG_VERSION") })
}

fn invalid() -> Miss {
    Miss::unreadable("its answer to the handshake is not valid")
}
