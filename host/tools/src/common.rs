//! What several capabilities have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Call, Contract, Failure, FailureKind, Problem, Tool, ToolDef};
use serde_json::{Value as Json, json};

/// About what an entry's keys and numbers take in a result.
pub(crate) const ENTRY_BYTES: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(30);
/// The most characters of an argument that an error repeats.
const MAX_QUOTED: usize = 200;

/// Why a table of the configuration cannot be used. It quotes no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct KeyError {
    /// The key at fault.
    pub key: &'static str,
    /// The cause and the fix.
    pub problem: Problem,
}

impl KeyError {
    pub(crate) fn new(key: &'static str, problem: impl Into<Problem>) -> Self {
        Self { key, problem: problem.into() }
    }
}

/// A tool as a model reads it.
pub(crate) struct Declaration {
    pub doc: String,
    /// The schema of each parameter, by name and in order.
    pub params: Json,
    /// How many of those, from the first, a call must pass.
    pub required: usize,
    pub returns: Json,
}

impl Declaration {
    pub fn define(self, namespace: &str, verb: &str, contract: Contract, tool: impl Tool) -> ToolDef {
        let value = |json: Json| Value::from_json(json.to_string().as_bytes()).expect("JSON was just written");
        let names = self.params.as_object().into_iter().flat_map(|params| params.keys());
        let required: Vec<_> = names.take(self.required).collect();
        let schema = json!({"type": "object", "properties": self.params, "required": required});
        let mut tool = ToolDef::from_schema(&format!("{namespace}.{verb}"), value(schema), tool).contract(contract);
        (tool.description, tool.returns, tool.timeout) = (self.doc, Some(value(self.returns)), Some(TIMEOUT));
        tool
    }
}

/// The schema of a dict that always has these keys.
pub(crate) fn record(title: &str, fields: Json) -> Json {
    let names: Vec<_> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"title": title, "type": "object", "properties": fields, "required": names})
}

/// A `str` argument. The schema has checked its type.
pub(crate) fn text<'a>(call: &'a Call, name: &str) -> Option<&'a str> {
    call.args.get(name).and_then(Value::as_str)
}

pub(crate) fn flag(call: &Call, name: &str, default: bool) -> bool {
    if let Some(Value::Bool(flag)) = call.args.get(name) { *flag } else { default }
}

/// The bytes of a `str` or `bytes`.
pub(crate) fn bytes(value: &Value) -> &[u8] {
    if let Value::Bytes(bytes) = value { bytes } else { value.as_str().unwrap_or_default().as_bytes() }
}

/// Arguments as the text of one JSON object.
pub(crate) fn json_object<'a>(arguments: impl Iterator<Item = (&'a str, &'a Value)>) -> Result<String, Failure> {
    let mut object = String::from("{");
    for (index, (name, value)) in arguments.enumerate() {
        let refuse = |error| Failure::definite(format!("the argument '{name}' is sent as JSON, and {error}"));
        let json = value.to_json().map_err(refuse)?;
        object.extend([if index == 0 { "" } else { "," }, &Value::from(name).to_string(), ":", &json]);
    }
    Ok(object + "}")
}

pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A final answer, with a `reason` in its detail that a program can branch on.
pub(crate) fn refusal(reason: &str, message: impl Into<String>) -> Failure {
    Failure::definite(message).with_detail(Value::dict([("reason", reason.into())]))
}

/// A file's text: UTF-8, or what its byte order mark says, with line endings as Python's `open` gives them.
pub(crate) fn decode(data: &[u8], path: &str) -> Result<String, Failure> {
    let (encoding, mark) = encoding_rs::Encoding::for_bom(data).unwrap_or((encoding_rs::UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&data[mark..]).ok_or_else(|| {
        refusal("not-text", format!("{} is not UTF-8 text; use read_bytes, and decode that", quoted(path)))
    })?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() })
}

/// Entries of a path, a name, a kind and a size, as dicts in the order of their paths.
pub(crate) fn listing(mut entries: Vec<(String, String, &str, i64)>) -> Value {
    entries.sort_unstable();
    let entry = |(path, name, kind, size): (String, String, &str, i64)| {
        Value::dict([("name", name.into()), ("path", path.into()), ("kind", kind.into()), ("size", size.into())])
    };
    entries.into_iter().map(entry).collect()
}

/// Stops a result that is built piece by piece, once it is too large or nobody waits for it.
pub(crate) struct Progress {
    used: u64,
    limit: u64,
    abandoned: Arc<AtomicBool>,
}

impl Progress {
    /// Counts more bytes of the result. Long work calls it often, with 0 if it has added nothing.
    pub fn add(&mut self, bytes: u64) -> Result<(), Failure> {
        self.used = self.used.saturating_add(bytes);
        if self.abandoned.load(Relaxed) {
            return Err(Failure::new(FailureKind::Transient, "the call was cancelled"));
        }
        if self.used > self.limit { Err(Failure::too_large(self.limit)) } else { Ok(()) }
    }
}

/// Does work that blocks on a thread of its own. Dropping the future tells the work, through its progress.
pub(crate) async fn blocking<T: Send + 'static>(
    limit: u64,
    work: impl FnOnce(&mut Progress) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    struct Abandon(Arc<AtomicBool>);
    impl Drop for Abandon {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let waiting = Abandon(Arc::default());
    let mut progress = Progress { used: 0, limit, abandoned: waiting.0.clone() };
    let outcome = tokio::task::spawn_blocking(move || progress.add(0).and_then(|()| work(&mut progress))).await;
    outcome.unwrap_or_else(|_| Err(Failure::new(FailureKind::Unknown, "the tool crashed")))
}
