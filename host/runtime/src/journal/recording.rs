//! A whole run, kept so that it can be repeated with no tool, file or clock.

use std::time::Duration;

use pysolate_abi::Value;
use pysolate_config::Limits;
use pysolate_contract::{Param, Tool, ToolDef};
use pysolate_jobs::MAX_OPEN_CALLS;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::Package;
use crate::guest::Launch;
use crate::run::Settings;

/// Everything that one run was given and produced. It holds the program's data, and no configured secret.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(crate) start: Start,
    pub(crate) journal: Journal,
    pub(crate) end: End,
}

/// What a run was given before it began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Start {
    /// Which guest ran it. In a file, this is a record of its own.
    #[serde(skip)]
    pub package: Option<Package>,
    pub source: Vec<u8>,
    pub filename: String,
    pub args: Vec<String>,
    pub directory: String,
    /// Encoded.
    pub inputs: Vec<u8>,
    pub sinks: Vec<(u32, u32)>,
    pub tools: Vec<ToolSignature>,
    /// The limits that a program can observe.
    pub memory: u64,
    pub calls: u64,
    pub arguments: u64,
    pub result: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ToolSignature {
    pub name: String,
    pub description: String,
    /// Each name and key, and whether it is required.
    pub params: Vec<(String, String, bool)>,
    /// Encoded, as is the next.
    pub schema: Option<Vec<u8>>,
    pub returns: Option<Vec<u8>>,
}

impl ToolSignature {
    fn of(tool: &ToolDef) -> Self {
        Self {
            name: tool.name.to_string(),
            description: tool.description.clone(),
            params: tool.params.iter().map(|it| (it.name.to_string(), it.key.to_string(), it.required)).collect(),
            schema: tool.schema.as_ref().and_then(|schema| schema.as_value().encode().ok()),
            returns: tool.returns.as_ref().and_then(|schema| schema.encode().ok()),
        }
    }

    /// A tool that a program cannot tell from the recorded one.
    pub fn define(&self, tool: impl Tool) -> ToolDef {
        let decode = |encoded: &Option<Vec<u8>>| Value::decode(encoded.as_ref()?).ok();
        let mut definition = ToolDef::new(&self.name, &[], tool);
        definition.description.clone_from(&self.description);
        definition.returns = decode(&self.returns);
        definition.contract.concurrency = MAX_OPEN_CALLS;
        for (name, key, required) in &self.params {
            let mut param = Param::new(key, *required);
            param.name = name.as_str().into();
            definition.params.push(param);
        }
        decode(&self.schema).into_iter().fold(definition, ToolDef::checked_by)
    }
}

/// How a run ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct End {
    /// A limit or a cancellation ended it, at a point that the journal does not fix.
    pub stopped: bool,
    pub cancelled: bool,
    pub exit_code: u8,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Encoded.
    pub value: Vec<u8>,
    /// The name and message of the limit that it reached.
    pub limit: Option<(String, String)>,
    pub elapsed: Duration,
}

impl Start {
    pub fn new(launch: &Launch<'_>, sinks: &[(u32, u32)], settings: &Settings) -> Self {
        let tools = settings.tenant.broker.tools().iter().map(ToolSignature::of);
        let Limits { memory, calls, arguments, result, .. } = settings.limits;
        Self {
            package: launch.image.package,
            source: launch.source.to_vec(),
            filename: launch.filename.to_owned(),
            args: settings.args.clone(),
            directory: launch.directory.to_owned(),
            inputs: launch.inputs.to_vec(),
            sinks: sinks.to_vec(),
            tools: tools.collect(),
            memory,
            calls,
            arguments,
            result,
        }
    }
}
