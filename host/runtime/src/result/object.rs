//! The result object. Its JSON, its OpenAPI and MCP schemas and the Python package's types all come from here.

use std::any::Any;
use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_jobs::{LogicalCall, Pending, PhysicalCall, SentEffect};
use pysolate_prepared::PreparedObject;
use pysolate_vfs::{Change, FileEntry};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::output::Output;

/// Everything that a run produced.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Result")]
#[non_exhaustive]
pub struct RunResult {
    /// Its id, which its spans and a service's log have too. Each resumption of a cell has its own.
    pub id: String,
    /// How it ended.
    pub status: Status,
    /// The program's exit status, or 124 if a limit stopped it, 125 if it never ran or its commit failed,
    /// 130 if cancelled, and 75 if suspended.
    pub exit_code: u8,
    /// Its standard output. In JSON, bytes that are not UTF-8 become U+FFFD.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub stdout: Vec<u8>,
    /// Its standard error.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub stderr: Vec<u8>,
    /// What it showed with `display`, in order.
    pub outputs: Vec<Output>,
    /// The value of a last expression statement, as plain data. A part that has no such form is its `repr`.
    pub value: Value,
    /// The tool whose result ended the run, and is its value.
    pub ended_by: Option<String>,
    /// What a suspended cell waits for.
    pub pending: Vec<Pending>,
    /// The effects of the session's earlier cells that were cut off before they had a result.
    pub interrupted: Vec<SentEffect>,
    /// Why the status is neither `ok` nor `suspended`.
    pub error: Option<ProgramError>,
    /// The limit that ended the run, or that its program failed on.
    pub limit: Option<LimitReached>,
    /// From the first source byte to the end of the run.
    pub elapsed_ms: f64,
    /// The logical calls, in order. While a cell is suspended, these leave out those that an earlier result had whole.
    pub calls: Vec<LogicalCall>,
    /// Every request that reached a tool.
    pub physical: Vec<PhysicalCall>,
    /// The arrays that were to be read ahead of `np.load`.
    pub objects: Vec<PreparedObject>,
    /// How its family's array reached it, if it is a member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<DatasetReport>,
    /// What the program changed in its overlay mounts.
    pub changes: Vec<Change>,
    /// Whether all of those changes were made in the real folders.
    pub committed: bool,
    /// Whether it was a cell, and its session goes on from what it did.
    pub kept: bool,
    /// The files that a cell made or changed, if they are still there.
    pub files: Vec<FileEntry>,
    /// Whether the program changed anything in an `rw` mount.
    #[serde(skip)]
    pub wrote_files: bool,
    /// What its scout did, if it started one.
    pub scout: Option<ScoutReport>,
    /// What extensions have left for their own methods to find, with one value of each type.
    #[serde(skip)]
    pub(crate) attachments: Vec<Arc<dyn Any + Send + Sync>>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// The program exited with status 0.
    #[default]
    Ok,
    /// It raised, crashed, or exited with another status.
    Error,
    /// A limit stopped it.
    Limit,
    /// It was cancelled, or its source broke off.
    Cancelled,
    /// It is a cell, and waits for answers to what is `pending`.
    Suspended,
}

/// What ended a run that was not `ok`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProgramError {
    /// The exception's class, or else `LimitExceeded`, `Cancelled`, `BrokenStream`, `GuestCrash`,
    /// `CommitConflict`, `CommitFailed`, `SessionNotStored` or `Interrupted`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its text.
    pub message: String,
    /// The innermost line of the program that it passed through.
    pub line: Option<u32>,
    /// Whether the program's own output already tells of it.
    #[serde(skip)]
    pub reported: bool,
}

/// A limit that a run reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LimitReached {
    /// Its key under `[limits]`, `open` for the fixed limit on open files, or `tool` for one of a tool's own.
    pub name: &'static str,
    /// What happened, and how to raise the limit.
    pub message: String,
}

/// What a run's scout did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ScoutReport {
    /// How often it ran the program.
    pub passes: u32,
    /// How many calls it started.
    pub hints: u64,
    /// How many of those it cancelled, because a later pass no longer made them.
    pub stale: u64,
    /// The processor time that it took.
    pub cpu_ms: f64,
    /// Why a pass was last stopped.
    pub stopped: Option<&'static str>,
}

/// How a family's array reached a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DatasetReport {
    /// Whether any of its pages were shared.
    pub sharing: Sharing,
    /// What was copied before the program started.
    pub bytes_copied: u64,
    /// What was shared until the program wrote to it.
    pub bytes_shared: u64,
}

/// How a member gets its family's array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Sharing {
    /// It shares the family's physical pages, and gets its own copy of each that it writes to.
    CopyOnWrite,
    /// It gets its own copy of all of them.
    Copy,
}

impl ProgramError {
    pub(crate) fn of_host(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), line: None, reported: false }
    }
}

impl RunResult {
    pub(crate) fn attachment<T: Any>(&self) -> Option<&T> {
        self.attachments.iter().find_map(|attachment| attachment.downcast_ref())
    }

    pub(crate) fn detach<T: Any>(&mut self) {
        self.attachments.retain(|attachment| !attachment.is::<T>());
    }

    /// Whether it was ended from outside.
    pub(crate) fn is_stopped(&self) -> bool {
        matches!(self.status, Status::Limit | Status::Cancelled)
    }

    pub(crate) fn fail(&mut self, status: Status, exit_code: u8, error: ProgramError) {
        (self.status, self.exit_code, self.error) = (status, exit_code, Some(error));
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
