//! JSON-RPC, over any transport. It is read and written here, since rmcp's client rounds big integers, and refuses a
//! whole result for one odd field.
//!
//! Invariant: the server receives exactly what the program passed, and the program exactly what the server sent.

use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};

use super::results::member;
use super::sniff::Sniffer;

/// A way to reach one server.
#[async_trait::async_trait]
pub(super) trait Transport: Send + Sync {
    /// Sends a message, and waits for its answer if it has an id.
    async fn send(&self, message: &Message<'_>) -> Result<Value, Miss>;

    /// Notes the version of the protocol that a handshake has settled on.
    fn initialized(&self, _version: &str) {}

    fn is_usable(&self) -> bool;

    async fn close(&self);
}

/// A request or a notification of the client's.
#[derive(Default)]
pub(super) struct Message<'a> {
    pub id: Option<i64>,
    pub method: &'a str,
    /// Each name, and its value as JSON.
    pub params: Vec<(&'a str, String)>,
    /// The headers by which an HTTP proxy may route it.
    pub routing: Vec<(String, String)>,
}

/// Why a request has no result.
pub(super) enum Miss {
    /// It was not carried out, for this cause.
    Unsent(String),
    /// It was not carried out, since the server has forgotten the session.
    Expired,
    HungUp,
    /// The server answered with an error of this code.
    Refused(i64, Failure),
    Failed(Failure),
}

/// What a server sent.
pub(super) enum Incoming {
    Answer(i64, Result<Value, Miss>),
    /// A request, with the reply that it is owed.
    Request(String),
    /// None of them changes a run.
    Notification,
    /// Something outside the protocol, such as a log line.
    Noise,
}

impl Message<'_> {
    pub fn to_json(&self) -> String {
        let params: Vec<_> = self.params.iter().map(|(name, json)| format!("{name:?}:{json}")).collect();
        let (id, method) = (self.id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default(), self.method);
        format!(r#"{{"jsonrpc":"2.0",{id}"method":"{method}","params":{{{}}}}}"#, params.join(","))
    }
}

impl Miss {
    /// The server may well have carried the request out.
    pub fn unreadable(problem: impl Into<String>) -> Self {
        Self::Failed(Failure::new(FailureKind::Unknown, problem))
    }

    pub fn oversized(limit: u64) -> Self {
        let message =
            format!("the server's answer is larger than {limit} bytes; ask for less, or raise its max_message");
        let mut failure = Failure::over_limit(message);
        failure.kind = FailureKind::Unknown;
        Self::Failed(failure)
    }

    pub fn into_failure(self) -> Failure {
        match self {
            Self::Unsent(cause) => Failure::new(FailureKind::Transient, format!("{cause}; nothing was sent")),
            Self::Expired => Self::Unsent("the server has ended its session".into()).into_failure(),
            Self::HungUp => Failure::new(FailureKind::Unknown, "the server stopped or hung up before it answered"),
            Self::Refused(_, failure) | Self::Failed(failure) => failure,
        }
    }
}

pub(super) fn decode(bytes: &[u8]) -> Incoming {
    let mut message = match Value::from_json(bytes) {
        Ok(message) => message,
        Err(error) => {
            let mut sniffer = Sniffer::default();
            sniffer.feed(bytes);
            let miss = Miss::unreadable(format!("the server's answer is not valid JSON: {error}"));
            return sniffer.id().map_or(Incoming::Noise, |id| Incoming::Answer(id, Err(miss)));
        }
    };
    let [id, method, error, version, result] =
        ["id", "method", "error", "jsonrpc", "result"].map(|key| member(&mut message, key).map(std::mem::take));
    let [id, method, error] = [id, method, error].map(|field| field.filter(|value| *value != Value::None));
    // Some servers quote the id. An error has none if the server could not read the request, as may be the first's fate.
    let number = id.as_ref().map_or(Some(0), |id| id.as_i64().or_else(|| id.as_str()?.parse().ok())).unwrap_or(-1);
    match (id, method, error, result) {
        (None, Some(_), ..) => Incoming::Notification,
        // The client declares no capability, so a server can ask nothing else of the Host.
        (Some(id), Some(method), ..) => {
            let refusal = r#""error":{"code":-32601,"message":"Method not found"}"#;
            let body = if method.as_str() == Some("ping") { r#""result":{}"# } else { refusal };
            Incoming::Request(format!(r#"{{"jsonrpc":"2.0","id":{},{body}}}"#, id.to_json().unwrap_or("null".into())))
        }
        (id, None, Some(error), _) if id.is_some() || version.is_some() => {
            Incoming::Answer(number, Err(refusal(error)))
        }
        (Some(_), None, None, Some(result)) => Incoming::Answer(number, Ok(result)),
        (Some(_), ..) if version.is_some() => {
            Incoming::Answer(number, Err(Miss::unreadable("the server's answer holds no result")))
        }
        _ => Incoming::Noise,
    }
}

fn refusal(detail: Value) -> Miss {
    let code = detail.get("code").and_then(Value::as_i64).unwrap_or(0);
    // These say that the request itself is wrong. After any other, it may have been carried out in part.
    let refused = matches!(code, -32700 | -32602..=-32600 | -32022..=-32020);
    let message = detail.get("message").unwrap_or(&detail).as_str().unwrap_or("no message");
    let message = format!("the server answered with error {code}: {message}");
    let kind = if refused { FailureKind::Definite } else { FailureKind::Unknown };
    Miss::Refused(code, Failure::new(kind, message).with_detail(detail))
}
