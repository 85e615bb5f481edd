//! Turns the result of `tools/call` into what the program receives.
//!
//! Invariant: `isError` is always a failure, and all that the program receives is decoded first and redacted second.

use std::mem;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};

use super::shape::Shape;
use crate::http::secrets::Secrets;

/// The longest message of a `ToolError`, in bytes.
const MESSAGE: usize = 16 << 10;

/// `limit` bounds a failure's detail as it does a result.
pub(super) fn deliver(
    outcome: Result<Value, Failure>,
    shape: &Shape,
    limit: u64,
    secrets: &Secrets,
) -> Result<Value, Failure> {
    match outcome.and_then(|result| interpret(result, shape)) {
        Ok(mut value) => secrets.redact(&mut value).map(|()| value).map_err(|withheld| unreadable(&withheld.message)),
        Err(mut failure) => {
            let cut = if failure.message.len() > MESSAGE { "..." } else { "" };
            failure.message = secrets.excerpt(&failure.message, MESSAGE) + cut;
            if secrets.redact(&mut failure.detail).is_err() {
                failure.detail = Value::None;
            }
            if !failure.detail.encode().is_ok_and(|bytes| bytes.len() as u64 <= limit) {
                failure.detail = Value::None;
                failure.message += " (its detail is larger than the result limit)";
            }
            Err(failure)
        }
    }
}

/// The state to call again with, if the server is not done and asks for nothing else.
pub(super) fn state_to_return(result: &Value) -> Option<String> {
    let asks = matches!(result.get("inputRequests"), Some(Value::Dict(requests)) if !requests.is_empty());
    let goes_on = !asks && result.get("resultType")?.as_str() == Some("input_required");
    result.get("requestState")?.as_str().filter(|_| goes_on).map(str::to_owned)
}

/// The failure for a call that the server may well have carried out.
fn unreadable(problem: &str) -> Failure {
    Failure::new(FailureKind::Unknown, problem)
}

fn interpret(mut result: Value, shape: &Shape) -> Result<Value, Failure> {
    let malformed = || unreadable("the server's answer is not a tool's result");
    if !matches!(result, Value::Dict(_)) {
        return Err(malformed());
    }
    match result.get("resultType").and_then(Value::as_str) {
        None | Some("complete") => {}
        Some("input_required") => return Err(Failure::definite("the server asks for input, which a run cannot give")),
        Some(_) => return Err(malformed()),
    }
    let mut take = |key| member(&mut result, key).map(mem::take).unwrap_or_default();
    let (structured, failed) =
        (take("structuredContent"), !matches!(take("isError"), Value::None | Value::Bool(false)));
    let blocks = match take("content") {
        Value::List(blocks) => blocks,
        Value::None => Vec::new(),
        _ => return Err(malformed()),
    };
    if !failed {
        return Ok(shape.value(structured, decoded(blocks)?));
    }
    let texts: Vec<_> = blocks.iter().filter_map(text).collect();
    let (only_text, text) = (texts.len() == blocks.len(), texts.join("\n"));
    let message = match &structured {
        _ if !text.trim().is_empty() => text,
        Value::None => "the tool failed, and did not say why".into(),
        structured => structured.to_string(),
    };
    let detail = if structured != Value::None || only_text {
        structured
    } else {
        decoded(blocks).map(Value::List).unwrap_or_default()
    };
    Err(Failure::definite(message).with_detail(detail))
}

pub(super) fn text(block: &Value) -> Option<&str> {
    block.get("text")?.as_str().filter(|_| block.get("type").and_then(Value::as_str) == Some("text"))
}

/// The blocks as they were sent, with `bytes` in place of base64.
fn decoded(mut blocks: Vec<Value>) -> Result<Vec<Value>, Failure> {
    for block in &mut blocks {
        let binary = match block.get("type").and_then(Value::as_str) {
            Some("image" | "audio") => member(block, "data"),
            Some("resource") => member(block, "resource").and_then(|resource| member(resource, "blob")),
            _ => None,
        };
        if let Some(binary) = binary
            && let Value::Str(text) = binary
        {
            text.retain(|letter| !letter.is_ascii_whitespace());
            let invalid = |_| unreadable("the server's answer holds data that is not valid base64");
            *binary = Value::Bytes(BASE64.decode(text).map_err(invalid)?);
        }
    }
    Ok(blocks)
}

pub(super) fn member<'a>(object: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let Value::Dict(members) = object else { return None };
    members.iter_mut().rev().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
}
