//! One of a server's tools, as programs see it.
//!
//! Invariant: names change only on the Python side. The server sees its own names, for tools and for parameters.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, Reply, Tool, ToolDef};

use super::{Server, codec, results};
use crate::common::json_object;

/// A tool that a server lists.
#[derive(Clone, Debug)]
pub struct Offer {
    server: Server,
    definition: Value,
}

struct McpTool {
    server: Server,
    name: String,
    mirrored: bool,
    timeout: Duration,
}

impl Offer {
    pub(super) fn new(server: Server, definition: Value) -> Self {
        Self { server, definition }
    }

    /// The server's name for it.
    pub fn name(&self) -> &str {
        self.definition.get("name").and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether the server says that it changes nothing. That is a hint, and no contract.
    pub fn claims_read_only(&self) -> bool {
        self.definition.get("annotations").and_then(|hints| hints.get("readOnlyHint")) == Some(&Value::Bool(true))
    }

    /// The tool under a Python `name`, with no contract. The caller still owes it [`ToolDef::check`].
    ///
    /// The tool applies `timeout` itself, from when the request is sent, so that a restart does not count.
    pub fn define(&self, name: &str, timeout: Duration) -> ToolDef {
        let mut definition = self.definition.clone();
        self.server.secrets().redact(&mut definition);
        let schema = definition.get("inputSchema").cloned().unwrap_or_default();
        let mirrored = schema.to_string().contains(codec::MIRRORED);
        let tool = McpTool { server: self.server.clone(), name: self.name().to_owned(), mirrored, timeout };

        let mut tool = ToolDef::from_schema(name, schema, tool);
        let text = |key| definition.get(key).and_then(Value::as_str);
        tool.description = text("description").or(text("title")).unwrap_or_default().to_owned();
        tool.returns = definition.get("outputSchema").filter(|schema| **schema != Value::None).cloned();
        tool.advice = separate_params(&mut tool);
        tool
    }
}

/// Adds underscores to parameters that Python would take for another, and says which those are.
fn separate_params(tool: &mut ToolDef) -> Option<String> {
    let unchanged = tool.params.iter().filter(|param| param.name == param.key);
    let mut taken: HashSet<_> = unchanged.map(|param| param.name.clone()).collect();
    let mut notes = Vec::new();
    for param in tool.params.iter_mut().filter(|param| param.name != param.key) {
        let wanted = param.name.clone();
        while !taken.insert(param.name.clone()) {
            param.name = format!("{}_", param.name).into();
        }
        if param.name != wanted {
            notes.push(format!("The parameter {:?} is {}, because {wanted} is taken.", param.key, param.name));
        }
    }
    (!notes.is_empty()).then(|| notes.join(" "))
}

#[async_trait]
impl Tool for McpTool {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let request = codec::call(&self.name, json_object(call.args.iter())?, self.mirrored);
        let limit = call.max_result_bytes;
        let answer =
            self.server.call(request, self.timeout, move |outcome, secrets| results::deliver(outcome, limit, secrets));
        answer.await.map(Reply::new)
    }
}
