//! Carries arguments and results past rmcp.
//!
//! rmcp's JSON rounds big integers and refuses `NaN`, and its types refuse a whole result for one odd field. So it is
//! shown only what it needs to route a message. A result goes to its caller's slot, and an error has its text attached.
//!
//! Invariant: the server receives exactly what the program passed, and the program exactly what the server sent.

use std::mem;
use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, CustomRequest, ErrorData, JsonObject,
};
use serde_json::{Value as Json, json};

use super::results::member;
use super::slots::Slots;
use super::sniff::Sniffer;

/// The key under which an error's text travels.
const VERBATIM: &str = "pysolate/verbatim";
/// The key under which an error says why the real answer was not read.
const UNREAD: &str = "pysolate/unread";
const RAISE: &str = "ask for less, or raise its max_message";
/// In a schema, it marks an argument that rmcp must repeat in an HTTP header.
pub(super) const MIRRORED: &str = "x-mcp-header";

/// A call's arguments, as JSON text, and any members that follow them.
#[derive(Clone)]
struct Exact(Arc<str>);

/// What a server sent.
pub(super) enum Incoming {
    /// A request or a response, in the form that rmcp is shown.
    Message(Json),
    /// A notification. None of them changes a run.
    Notification,
    /// Something outside the protocol, such as a log line.
    Noise,
}

/// One call of a tool, which may take several requests.
pub(super) struct ToolCall {
    pub name: Arc<str>,
    /// JSON text.
    pub arguments: String,
    /// The tool's schema holds [`MIRRORED`].
    pub mirrored: bool,
    /// The tool runs only as a task.
    pub as_task: bool,
}

impl ToolCall {
    /// `state` is what the server asked to have back.
    pub(super) fn request(&self, state: Option<String>) -> ClientRequest {
        let mut params = CallToolRequestParams::new(self.name.to_string());
        params.arguments = self.mirrored.then(|| serde_json::from_str(&self.arguments).ok()).flatten();
        params.request_state = state;
        let mut request = CallToolRequest::new(params);
        request
            .extensions
            .insert(Exact([&*self.arguments, if self.as_task { r#","task":{}"# } else { "" }].concat().into()));
        ClientRequest::CallToolRequest(request)
    }
}

pub(super) fn about_task(method: &str, id: &str) -> ClientRequest {
    ClientRequest::CustomRequest(CustomRequest::new(method, Some(json!({ "taskId": id }))))
}

pub(super) fn encode(mut message: ClientJsonRpcMessage, slots: &Slots) -> Result<String, Failure> {
    let mut exact = None;
    if let ClientJsonRpcMessage::Request(request) = &mut message {
        slots.open(&request.id, &request.request);
        if let ClientRequest::CallToolRequest(call) = &mut request.request {
            call.params.arguments = Some(JsonObject::new());
            exact = call.extensions.get::<Exact>().cloned();
        }
    }
    let text = serde_json::to_string(&message).map_err(|_| Failure::definite("the request cannot be written"))?;
    // Within a string these quotes would be escaped, so only the real member matches.
    Ok(match exact {
        Some(Exact(arguments)) => text.replacen(r#""arguments":{}"#, &format!(r#""arguments":{arguments}"#), 1),
        None => text,
    })
}

pub(super) fn decode(bytes: &[u8], slots: &Slots) -> Incoming {
    let mut message = match Value::from_json(bytes) {
        Ok(message) => message,
        Err(error) => {
            let mut sniffer = Sniffer::default();
            sniffer.feed(bytes);
            let problem = format!("the server's answer is not valid JSON: {error}");
            return sniffer.id().map_or(Incoming::Noise, |id| Incoming::Message(unread(id.into(), &problem)));
        }
    };
    let field = |key| message.get(key).filter(|value| **value != Value::None);
    let (id, text) = (field("id").map(loosely), String::from_utf8_lossy(bytes));
    Incoming::Message(match (id, field("method"), field("error"), message.get("result")) {
        (None, Some(_), ..) => return Incoming::Notification,
        (Some(_), Some(_), ..) => loosely(&message),
        (id, None, Some(error), _) if field("jsonrpc").or(field("id")).is_some() => {
            let code = error.get("code").and_then(Value::as_i64).and_then(|code| i32::try_from(code).ok());
            let supported = error.get("data").and_then(|data| data.get("supported")).map(loosely);
            let data = json!({ "supported": supported, VERBATIM: text });
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code.unwrap_or(0), "message": "", "data": data } })
        }
        (Some(id), None, None, Some(result)) => {
            let shown = outline(result, &text);
            slots.fill(&id, member(&mut message, "result").map(mem::take).unwrap_or_default());
            json!({ "jsonrpc": "2.0", "id": id, "result": shown })
        }
        (Some(id), ..) if field("jsonrpc").is_some() => unread(id, "the server's answer holds no result"),
        _ => return Incoming::Noise,
    })
}

/// What rmcp is shown of a result.
fn outline(result: &Value, text: &str) -> Json {
    let has = |keys: [&str; 2]| keys.iter().any(|key| result.get(key).is_some());
    match result.get("tools") {
        _ if has(["content", "structuredContent"]) => {}
        _ if has(["protocolVersion", "supportedVersions"]) => return loosely(result),
        Some(Value::List(tools)) if text.contains(MIRRORED) => {
            let outline = |tool: &Value| {
                let schema = tool.get("inputSchema").filter(|schema| matches!(schema, Value::Dict(_)))?;
                Some(json!({ "name": tool.get("name")?.as_str()?, "inputSchema": loosely(schema) }))
            };
            let tools: Vec<_> = tools.iter().filter_map(outline).collect();
            return json!({ "tools": tools });
        }
        _ => {}
    }
    json!({ "content": [] })
}

fn loosely(value: &Value) -> Json {
    serde_json::to_value(value).unwrap_or_default()
}

/// Stands for the answer to request `id` that is longer than `limit`.
pub(super) fn oversized(id: Json, limit: u64) -> Json {
    unread(id, &format!("the server's answer is larger than {limit} bytes; {RAISE}"))
}

fn unread(id: Json, problem: &str) -> Json {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": 0, "message": "", "data": { UNREAD: problem } } })
}

/// The failure for an error, unless rmcp made that error up because the connection broke.
pub(super) fn error(error: &ErrorData) -> Option<Failure> {
    let data = error.data.as_ref()?;
    if let Some(problem) = data[UNREAD].as_str() {
        let mut failure =
            if problem.ends_with(RAISE) { Failure::over_limit(problem) } else { Failure::definite(problem) };
        failure.kind = FailureKind::Unknown;
        return Some(failure);
    }
    let mut answer = Value::from_json(data[VERBATIM].as_str()?.as_bytes()).ok()?;
    let detail = mem::take(member(&mut answer, "error")?);
    // These say that the request itself is wrong. After any other, it may have been carried out in part.
    let refused = matches!(error.code.0, -32700 | -32602..=-32600 | -32022..=-32020);
    let message = detail.get("message").unwrap_or(&detail).as_str().unwrap_or("no message");
    let message = format!("the server answered with error {}: {message}", error.code.0);
    Some(Failure::new(if refused { FailureKind::Definite } else { FailureKind::Unknown }, message).with_detail(detail))
}
