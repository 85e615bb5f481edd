//! What a run was given before it began, and how it ended.

use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Param, Tool, ToolDef};
use serde::{Deserialize, Serialize};

/// What a run was given before it began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// The name of the guest's package, if it had one. In a file, this is a record of its own.
    #[serde(skip)]
    pub package: Option<String>,
    /// The folders of the pure-Python packages that it could import. Each is a record of its own.
    #[serde(skip)]
    pub site: Vec<String>,
    /// What else it had, if it was a cell. This too is a record of its own.
    #[serde(skip)]
    pub cell: Option<Cell>,
    /// The program.
    pub source: Vec<u8>,
    /// Its name in tracebacks.
    pub filename: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its working directory.
    pub directory: String,
    /// Its `inputs`, encoded.
    pub inputs: Vec<u8>,
    /// Each statement whose result is collected late, and how many statements later.
    pub sinks: Vec<(u32, u32)>,
    /// Its tools, in the order of their ids.
    pub tools: Vec<ToolSignature>,
    /// The limit on memory. This and the next three are those that a program can observe.
    pub memory: u64,
    /// The limit on calls.
    pub calls: u64,
    /// The limit on one call's arguments.
    pub arguments: u64,
    /// The limit on one result.
    pub result: u64,
}

/// What a cell of a session was given, beyond what any run is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    /// It had inputs of its own.
    pub has_inputs: bool,
    /// The value of its last expression was returned.
    pub returns: bool,
    /// That value was printed.
    pub echoes: bool,
    /// The saved session that it started from. A session's own history leaves this empty.
    pub state: Vec<u8>,
    /// It had the tools of the cell before it, which a history does not repeat.
    pub has_same_tools: bool,
}

/// All that a program can see of a tool without calling it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSignature {
    /// The tool's name.
    pub name: String,
    description: String,
    /// Each name and key, and whether it is required.
    params: Vec<(String, String, bool)>,
    /// Encoded, as is the next.
    schema: Option<Vec<u8>>,
    returns: Option<Vec<u8>>,
    /// How many of the last parameters are keyword-only. In a file, this is in a record of its own.
    #[serde(skip)]
    pub keyword_only: usize,
}

impl ToolSignature {
    /// The signature of `tool`.
    pub fn of(tool: &ToolDef) -> Self {
        Self {
            name: tool.name.to_string(),
            description: tool.description.clone(),
            params: tool.params.iter().map(|it| (it.name.to_string(), it.key.to_string(), it.required)).collect(),
            schema: tool.schema.as_ref().and_then(|schema| schema.as_value().encode().ok()),
            returns: tool.returns.as_ref().and_then(|schema| schema.encode().ok()),
            keyword_only: tool.params.iter().filter(|param| param.keyword_only).count(),
        }
    }

    /// Names the signatures of these tools.
    pub fn digest<'a>(tools: impl Iterator<Item = &'a ToolDef>) -> [u8; 32] {
        let all: Vec<_> = tools.map(Self::of).map(|tool| (tool.keyword_only, tool)).collect();
        blake3::hash(&postcard::to_stdvec(&all).expect("a signature is plain data of known length")).into()
    }

    /// A tool that a program cannot tell from the recorded one.
    pub fn define(&self, tool: Arc<dyn Tool>, concurrency: usize) -> ToolDef {
        let decode = |encoded: &Option<Vec<u8>>| Value::decode(encoded.as_ref()?).ok();
        let mut definition = ToolDef::client(&self.name, Value::None);
        (definition.tool, definition.schema) = (tool, None);
        definition.description.clone_from(&self.description);
        definition.returns = decode(&self.returns);
        definition.contract.concurrency = concurrency;
        for (name, key, required) in &self.params {
            let mut param = Param::new(key, *required);
            param.name = name.as_str().into();
            definition.params.push(param);
        }
        definition.params.iter_mut().rev().take(self.keyword_only).for_each(|param| param.keyword_only = true);
        decode(&self.schema).into_iter().fold(definition, ToolDef::checked_by)
    }
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    /// A limit or a cancellation ended it, at a point that the journal does not fix.
    pub stopped: bool,
    /// It was a cancellation.
    pub cancelled: bool,
    /// Its exit status.
    pub exit_code: u8,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// Its last expression's value, encoded.
    pub value: Vec<u8>,
    /// The name and message of the limit that it reached.
    pub limit: Option<(String, String)>,
    /// How long it took.
    pub elapsed: Duration,
}
