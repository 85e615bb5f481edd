//! One of a server's tools, as programs see it.
//!
//! Invariant: names change only on the Python side. The server sees its own names, for tools and for parameters.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, Reply, Tool, ToolDef};

use super::session::ToolCall;
use super::shape::Shape;
use super::{Server, results};
use crate::common::json_object;
use crate::http::secrets::Secrets;

/// A tool that a server lists.
#[derive(Clone)]
pub struct Offer {
    server: Server,
    definition: Value,
    instructions: Option<Arc<str>>,
}

struct McpTool {
    server: Server,
    name: Arc<str>,
    /// Each header that repeats an argument, and the path to that.
    mirrored: Vec<(String, Vec<String>)>,
    as_task: bool,
    shape: Arc<Shape>,
    timeout: Duration,
}

impl Offer {
    pub(super) fn new(server: Server, definition: Value, instructions: Option<Arc<str>>) -> Self {
        Self { server, definition, instructions }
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
    /// `returns` is a JSON Schema, which chooses among the ways to read a result.
    pub fn define(&self, name: &str, timeout: Duration, returns: Option<Value>) -> ToolDef {
        let mut definition = self.definition.clone();
        self.server.secrets().redact(&mut definition).expect("JSON holds no bytes");
        let schema = definition.get("inputSchema").cloned().unwrap_or_default();
        let mirrored = mirrored(&schema);
        let as_task = definition.get("execution").and_then(|how| how.get("taskSupport")?.as_str()) == Some("required");
        let output = definition.get("outputSchema").filter(|schema| **schema != Value::None);
        let (shape, returns) = Shape::of(self.name(), output, returns);
        let (server, shape) = (self.server.clone(), shape.into());
        let tool = McpTool { server, name: self.name().into(), mirrored, as_task, shape, timeout };

        let mut tool = ToolDef::from_schema(name, schema, tool);
        let text = |key| definition.get(key).and_then(Value::as_str);
        tool.description = text("description").or(text("title")).unwrap_or_default().to_owned();
        (tool.returns, tool.instructions) = (returns, self.instructions.clone());
        tool.advice = separate_params(&mut tool);
        tool
    }
}

fn mirrored(schema: &Value) -> Vec<(String, Vec<String>)> {
    let Some(Value::Dict(properties)) = schema.get("properties") else { return Vec::new() };
    let within = |(name, schema): &(Value, Value)| {
        let own = schema.get("x-mcp-header").and_then(Value::as_str).map(|it| (format!("mcp-param-{it}"), Vec::new()));
        let name = name.as_str().unwrap_or_default().to_owned();
        own.into_iter().chain(mirrored(schema)).map(move |(header, path)| (header, [vec![name.clone()], path].concat()))
    };
    properties.iter().flat_map(within).collect()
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
        let (name, arguments) = (self.name.clone(), json_object(call.args.iter())?);
        let header = |(header, path): &(String, Vec<String>)| {
            let value = path[1..].iter().try_fold(call.args.get(&path[0])?, |value, key| value.get(key))?;
            let is_scalar = *value != Value::None && !value.is_container();
            Some((header.clone(), value.as_str().map(Into::into).or(value.to_json().ok()).filter(|_| is_scalar)?))
        };
        let mirrored = self.mirrored.iter().filter_map(header).collect();
        let request = ToolCall { name, arguments, mirrored, as_task: self.as_task };
        let (shape, limit, own) = (self.shape.clone(), call.max_result_bytes, call.secrets.clone());
        let deliver =
            move |outcome, secrets: &Arc<Secrets>| results::deliver(outcome, &shape, limit, &secrets.for_run(&own));
        self.server.for_run(&call.secrets)?.call(request, self.timeout, deliver).await.map(Reply::new)
    }

    fn provider(&self) -> Option<String> {
        Some(self.server.provider())
    }
}
