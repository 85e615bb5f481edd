//! How a run ended, as its caller sees it. Serialised, a [`RunResult`] is the documented result object.

mod ending;
mod limit;
mod shortage;

use pysolate_abi::Value;
use pysolate_jobs::{LogicalCall, PhysicalCall};
use pysolate_vfs::Change;
use serde::{Serialize, Serializer};

pub(crate) use self::ending::{Ending, Remains};
pub use self::limit::LimitReached;
pub(crate) use self::limit::{Limit, Stop};
pub(crate) use self::shortage::Shortages;
use crate::{DatasetReport, PreparedObject, Recording, ScoutReport};

/// Everything that a run produced.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunResult {
    /// How it ended.
    pub status: Status,
    /// The program's exit status, or 124 if a limit stopped it, 125 if it never ran or its commit failed, and
    /// 130 if cancelled.
    pub exit_code: u8,
    /// Its standard output. In JSON, bytes that are not UTF-8 become U+FFFD.
    #[serde(serialize_with = "as_text")]
    pub stdout: Vec<u8>,
    /// Its standard error.
    #[serde(serialize_with = "as_text")]
    pub stderr: Vec<u8>,
    /// The value of a last expression statement: as plain data. A part that has no such form is its `repr`.
    pub value: Value,
    /// Why the status is not `ok`.
    pub error: Option<ProgramError>,
    /// The limit that ended the run, or that its program failed on.
    pub limit: Option<LimitReached>,
    /// From the first source byte to the end of the run.
    pub elapsed_ms: f64,
    /// The logical calls, in order.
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
    /// Whether the program changed anything in an `rw` mount.
    #[serde(skip)]
    pub wrote_files: bool,
    /// What its scout did, if it started one.
    pub scout: Option<ScoutReport>,
    #[serde(skip)]
    pub(crate) recording: Option<Box<Recording>>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// The program exited with status 0.
    Ok,
    /// It raised, crashed, or exited with another status.
    Error,
    /// A limit stopped it.
    Limit,
    /// It was cancelled, or its source broke off.
    Cancelled,
}

/// What ended a run that was not `ok`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProgramError {
    /// The exception's class, or else `LimitExceeded`, `Cancelled`, `BrokenStream`, `GuestCrash`,
    /// `CommitConflict` or `CommitFailed`.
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

impl ProgramError {
    pub(crate) fn of_host(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), line: None, reported: false }
    }
}

impl RunResult {
    pub(crate) fn fail(&mut self, status: Status, exit_code: u8, error: ProgramError) {
        (self.status, self.exit_code, self.error) = (status, exit_code, Some(error));
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
