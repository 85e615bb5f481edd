//! Finds the value that a tool's function returned, in the forms that the protocol and its SDKs give it.
//!
//! Invariant: unless the operator's type says otherwise, nothing that is not text is left out.

use pysolate_abi::Value;
use pysolate_contract::Schema;

use super::results::{member, text};

const WRAPPED: &str = "result";

/// How one tool's results are read.
#[derive(Debug)]
pub(super) struct Shape {
    /// Its SDK puts the value under [`WRAPPED`].
    wraps: bool,
    /// The operator's word on what it returns.
    wanted: Option<Schema>,
}

impl Shape {
    /// The shape, and the schema of its values.
    pub(super) fn of(name: &str, output: Option<&Value>, wanted: Option<Value>) -> (Self, Option<Value>) {
        let inner = output.and_then(|output| unwrapped(name, output));
        let shape = Self { wraps: inner.is_some(), wanted: wanted.clone().map(Schema::new) };
        (shape, wanted.or(inner).or_else(|| output.cloned()))
    }

    pub(super) fn value(&self, structured: Value, blocks: Vec<Value>) -> Value {
        let Some(wanted) = &self.wanted else { return self.usual(structured, blocks) };
        let texts: Vec<_> = blocks.iter().filter_map(text).collect();
        let whole = texts.join("\n");
        let parsed = |text: &str| Value::from_json(text.as_bytes()).ok();
        let usual = || Some(self.usual(structured.clone(), blocks.clone()));
        let readings: [&dyn Fn() -> Option<Value>; 6] = [
            &usual,
            &|| Some(structured.clone()).filter(|structured| *structured != Value::None),
            &|| Some(whole.as_str().into()),
            &|| parsed(&whole),
            &|| Some(texts.iter().copied().collect()),
            &|| texts.iter().map(|text| parsed(text)).collect(),
        ];
        readings.iter().filter_map(|read| read()).find(|value| wanted.admits(value)).or_else(usual).unwrap_or_default()
    }

    fn usual(&self, mut structured: Value, mut blocks: Vec<Value>) -> Value {
        if structured == Value::None {
            return match blocks.iter().map(|block| text(block).map(data)).collect::<Option<Vec<_>>>() {
                Some(mut items) if items.len() <= 1 => items.pop().unwrap_or_default(),
                Some(items) => Value::List(items),
                None => Value::List(blocks),
            };
        }
        let is_wrapper = self.wraps && matches!(&structured, Value::Dict(members) if members.len() == 1);
        let value = member(&mut structured, WRAPPED).filter(|_| is_wrapper).map(std::mem::take).unwrap_or(structured);
        // The text only repeats the structured content.
        blocks.retain(|block| text(block).is_none());
        if blocks.is_empty() {
            return value;
        }
        let mut key = String::from("content");
        while value.get(&key).is_some() {
            key.insert(0, '_');
        }
        let mut members = if let Value::Dict(members) = value { members } else { vec![(WRAPPED.into(), value)] };
        members.push((key.into(), Value::List(blocks)));
        Value::Dict(members)
    }
}

/// A text's value if it is a JSON object or array, and else the text.
fn data(text: &str) -> Value {
    let parsed = text.trim_start().starts_with(['{', '[']).then(|| Value::from_json(text.as_bytes()).ok());
    parsed.flatten().unwrap_or_else(|| text.into())
}

/// The schema within a wrapper, as opposed to a type of the server's own that has one such field. FastMCP marks its
/// wrapper, the Python SDK names it after the function, and the others add nothing to it.
fn unwrapped(name: &str, output: &Value) -> Option<Value> {
    let Value::Dict(properties) = output.get("properties")? else { return None };
    let is_wrapper = match output.get("title").and_then(Value::as_str) {
        _ if output.get("x-fastmcp-wrap-result") == Some(&Value::Bool(true)) => true,
        Some(title) => title
            .strip_suffix("Output")
            .is_some_and(|it| it == name || !it.starts_with(char::is_uppercase) && !it.is_empty()),
        None => output.get("additionalProperties").is_none() && output.get("required").is_some(),
    };
    let inner = output.get("properties")?.get(WRAPPED).filter(|_| is_wrapper && properties.len() == 1)?;
    let members = if let Value::Dict(members) = inner { &members[..] } else { &[] };
    let definitions =
        ["$defs", "definitions"].into_iter().filter_map(|key| Some((key.into(), output.get(key)?.clone())));
    Some(Value::Dict(members.iter().cloned().chain(definitions).collect()))
}
