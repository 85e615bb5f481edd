//! Why a guest is ended from outside.

use std::sync::Arc;

use pysolate_vfs::Exceeded;

/// A way to reach a limit.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "most are named for their keys in `Limits`")]
pub enum Limit {
    Time,
    SlowSource,
    Source,
    Output,
    Memory,
    Calls,
    /// This and the next hold the tool's name.
    Arguments(Arc<str>),
    Result(Arc<str>),
    /// A limit of a tool's own, with its message.
    Tool(String),
    Value,
    Approval(Arc<str>),
    Files(Exceeded),
}

/// Ends a guest at once. An exception could be caught, or pass for a tool's answer, and the run would look right.
#[derive(Debug, thiserror::Error)]
#[error("a limit stopped the run")]
pub struct Stop {
    /// What was reached.
    pub limit: Limit,
    /// The line of the tool call that reached it, or 0.
    pub line: u32,
}

impl From<Limit> for Stop {
    fn from(limit: Limit) -> Self {
        Self { limit, line: 0 }
    }
}
