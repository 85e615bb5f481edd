//! What a run's caller is told of a limit. The cause is the library's, and the mend is in the front end's own terms.

use std::sync::Arc;

use pysolate_config::format_size;
use pysolate_vfs::Exceeded;
use serde::Serialize;

use crate::run::Settings;
use crate::wasi::MAX_OPEN_FILES;

/// A limit that a run reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitReached {
    /// Its key under `[limits]`, `open` for the fixed limit on open files, or `tool` for one of a tool's own.
    pub name: &'static str,
    /// What happened, and how to raise the limit, in the terms of [`Run::limit_names`](crate::Run::limit_names).
    pub message: String,
}

/// The ways to reach one.
#[derive(Clone, Debug)]
pub(crate) enum Limit {
    Time,
    SlowSource,
    Source,
    Output,
    Memory,
    Calls,
    /// These two hold the tool's name.
    Arguments(Arc<str>),
    Result(Arc<str>),
    /// This holds the tool's message.
    Tool(String),
    Value,
    Files(Exceeded),
}

/// Ends a guest at a tool call. An exception there could pass for the tool's answer, and the run would look right.
#[derive(Debug, thiserror::Error)]
#[error("a limit stopped the run")]
pub(crate) struct Stop {
    pub limit: Limit,
    pub line: u32,
}

impl Limit {
    pub(super) fn describe(self, Settings { limits, limit_names, .. }: &Settings) -> LimitReached {
        let size =
            |name, what: &str, limit| (name, format!("{what} passed the {name} limit of {}", format_size(limit)));
        let time = |what| ("timeout", format!("{what} the time limit of {:?}", limits.timeout));
        let count = |name, what, limit| (name, format!("the program passed the limit of {limit} {what}"));
        let (name, cause) = match self {
            Self::Time => time("the run passed"),
            Self::SlowSource => time("the source was too slow to arrive for"),
            Self::Source => size("source", "the program's text", limits.source),
            Self::Output => size("output", "what the program printed", limits.output),
            Self::Memory => size("memory", "the program", limits.memory),
            Self::Calls => count("calls", "calls", limits.calls),
            Self::Arguments(tool) => size("arguments", &format!("the arguments for {tool}"), limits.arguments),
            Self::Result(tool) => size("result", &format!("the result of {tool}"), limits.result),
            Self::Tool(message) => return LimitReached { name: "tool", message },
            Self::Value => size("result", "the program's value", limits.result),
            Self::Files(Exceeded::Bytes) => size("disk", "what the program stored", limits.disk),
            Self::Files(Exceeded::Entries) => count("files", "new files", limits.files),
            Self::Files(_) => {
                let message = format!("a run can have {MAX_OPEN_FILES} files open; close some");
                return LimitReached { name: "open", message };
            }
        };
        LimitReached { name, message: format!("{cause}; raise it with {}", limit_names(name)) }
    }
}
