//! What a run's caller is told of a limit. The cause is the library's, and the mend is in the front end's own terms.

use pysolate_config::format_size;
use pysolate_vfs::Exceeded;
use serde::Serialize;

use crate::run::Settings;
use crate::wasi::MAX_OPEN_FILES;

/// A limit that a run reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitReached {
    /// Its key under `[limits]`, or `open` for the fixed limit on open files.
    pub name: &'static str,
    /// What happened, and how to raise the limit, in the terms of [`Run::limit_names`](crate::Run::limit_names).
    pub message: String,
}

/// The ways to reach one.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Time,
    SlowSource,
    Source,
    Output,
    Memory,
    Calls,
    Value,
    Files(Exceeded),
}

impl Limit {
    pub(super) fn describe(self, Settings { limits, limit_names, .. }: &Settings) -> LimitReached {
        let size = |name, what, limit| (name, format!("{what} passed the {name} limit of {}", format_size(limit)));
        let time = |what| ("timeout", format!("{what} the time limit of {:?}", limits.timeout));
        let count = |name, what, limit| (name, format!("the program passed the limit of {limit} {what}"));
        let (name, cause) = match self {
            Self::Time => time("the run passed"),
            Self::SlowSource => time("the source was too slow to arrive for"),
            Self::Source => size("source", "the program's text", limits.source),
            Self::Output => size("output", "what the program printed", limits.output),
            Self::Memory => size("memory", "the program", limits.memory),
            Self::Calls => count("calls", "calls", limits.calls),
            Self::Value => size("result", "the program's value, which is left out,", limits.result),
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
