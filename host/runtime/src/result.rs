//! How a run ended, as its caller sees it. Serialised, a [`RunResult`] is the documented result object.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_config::{Limits, format_size};
use pysolate_jobs::{LogicalCall, PhysicalCall, Report};
use pysolate_vfs::{Change, CommitError, Exceeded};
use serde::{Serialize, Serializer};
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use crate::guest::Uncaught;
use crate::journal::{End, MAX_RECORDED};
use crate::wasi::{Files, MAX_OPEN_FILES};
use crate::{DatasetReport, Error, PreparedObject, Recording, ScoutReport};

const STOPPED: u8 = 124;
const NOT_RUN: u8 = 125;
const INTERRUPTED: u8 = 130;
const ABORTED: u8 = 134;
/// The Host cannot tell these causes apart.
const ABORT: &str =
    "the interpreter aborted, as it does if a program calls os.abort() or waits for a lock that is never released";
/// The longest text, in characters, that a guest can put in an error.
const MAX_ERROR_TEXT: usize = 10_000;

/// Everything that a run produced.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunResult {
    /// How it ended.
    pub status: Status,
    /// The program's exit status, or 124 if time or output ran out, 125 if it never ran or its commit failed, and
    /// 130 if cancelled.
    pub exit_code: u8,
    /// Its standard output. In JSON, bytes that are not UTF-8 become U+FFFD.
    #[serde(serialize_with = "as_text")]
    pub stdout: Vec<u8>,
    /// Its standard error.
    #[serde(serialize_with = "as_text")]
    pub stderr: Vec<u8>,
    /// The value of a last expression statement: as data where it has a JSON form, and else as its `repr`.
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

/// A limit that a run reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LimitReached {
    /// Its key under `[limits]`.
    pub name: &'static str,
    /// What happened, and the flag that raises the limit.
    pub message: String,
}

impl LimitReached {
    fn new(name: &'static str, cause: String) -> Self {
        let prefix = if matches!(name, "timeout" | "memory") { "--" } else { "--max-" };
        Self { name, message: format!("{cause}; raise it with {prefix}{name}") }
    }

    fn of_size(name: &'static str, what: &str, limit: u64) -> Self {
        Self::new(name, format!("{what} passed the {name} limit of {}", format_size(limit)))
    }

    pub(crate) fn time(limits: &Limits) -> Self {
        Self::new("timeout", format!("the run passed the time limit of {:?}", limits.timeout))
    }

    pub(crate) fn stalled(limits: &Limits) -> Self {
        Self::new("timeout", format!("the source was too slow to arrive for the time limit of {:?}", limits.timeout))
    }

    pub(crate) fn output(limits: &Limits) -> Self {
        Self::of_size("output", "what the program printed", limits.output)
    }

    pub(crate) fn source(limits: &Limits) -> Self {
        Self::of_size("source", "the program's text", limits.source)
    }

    fn memory(limits: &Limits) -> Self {
        Self::of_size("memory", "the program", limits.memory)
    }

    fn files(exceeded: Exceeded, limits: &Limits) -> Self {
        match exceeded {
            Exceeded::Bytes => Self::of_size("disk", "what the program stored", limits.disk),
            Exceeded::Entries => {
                Self::new("files", format!("the program passed the limit of {} new files", limits.files))
            }
            _ => Self { name: "open", message: format!("a run can have {MAX_OPEN_FILES} files open; close some") },
        }
    }
}

/// How a run's own work ended.
pub(crate) enum Ending {
    Exited {
        status: u8,
        value: Option<String>,
        error: Option<ProgramError>,
        out_of_memory: bool,
    },
    Stopped(LimitReached),
    Cancelled,
    /// A reload took one of its mounts away.
    Unmounted,
    BrokenStream(io::Error),
}

/// What is left of a run, however it ended.
pub(crate) struct Remains<'a> {
    pub output: [Vec<u8>; 2],
    pub files: &'a Files,
    pub report: Report,
    pub elapsed: Duration,
}

impl ProgramError {
    fn of_host(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.into(), message: message.into(), line: None, reported: false }
    }

    fn of_guest(Uncaught { kind, message, line }: Uncaught) -> Self {
        let [kind, message] = [kind, message].map(|text| text.chars().take(MAX_ERROR_TEXT).collect());
        Self { kind, message, line, reported: true }
    }
}

impl Ending {
    pub fn of_guest(returned: wasmtime::Result<(u8, Option<String>, Option<Uncaught>)>, out_of_memory: bool) -> Self {
        let trap = match returned {
            Ok((status, value, error)) => {
                return Self::Exited { status, value, error: error.map(ProgramError::of_guest), out_of_memory };
            }
            Err(trap) => trap,
        };
        let (status, error) = match (trap.downcast_ref(), trap.downcast_ref()) {
            (Some(I32Exit(status)), _) => (*status as u8, None),
            // Freeing all that filled the memory can overflow the stack too.
            _ if out_of_memory => (1, Some(("MemoryError", String::new()))),
            (_, Some(Trap::StackOverflow)) => {
                (1, Some(("RecursionError", "the interpreter's stack overflowed".into())))
            }
            (_, Some(Trap::UnreachableCodeReached)) => (ABORTED, Some(("GuestCrash", ABORT.into()))),
            _ if matches!(trap.downcast_ref(), Some(ResourceTableError::Full)) => {
                (ABORTED, Some(("GuestCrash", "the program has too many files and devices open; close some".into())))
            }
            _ => (ABORTED, Some(("GuestCrash", format!("the interpreter crashed: {}", trap.root_cause())))),
        };
        let error = error.map(|(kind, message): (_, String)| ProgramError::of_host(kind, message));
        Self::Exited { status, value: None, error, out_of_memory }
    }
}

impl RunResult {
    /// The recording that [`Run::record`](crate::Run::record) asked for.
    pub fn recording(&self) -> Result<&Recording, Error> {
        let problem = match self.recording.as_deref() {
            Some(recording) if !recording.journal.full => return Ok(recording),
            Some(_) => {
                format!("the run read more than the {} that one holds; read less", format_size(MAX_RECORDED as u64))
            }
            None => "none was made, as it was not asked for or the program never started".into(),
        };
        Err(Error::Recording(problem))
    }

    pub(crate) fn as_recorded_end(&self) -> End {
        End {
            stopped: matches!(self.status, Status::Limit | Status::Cancelled),
            cancelled: self.status == Status::Cancelled,
            exit_code: self.exit_code,
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
            value: self.value.encode().unwrap_or_default(),
            limit: self.limit.as_ref().map(|limit| (limit.name.to_owned(), limit.message.clone())),
            elapsed: Duration::from_secs_f64(self.elapsed_ms / 1000.0),
        }
    }

    /// A replay does not meet the limits that its recorded run met, so it takes over what they did.
    pub(crate) fn end_as_recorded(&mut self, end: &End) {
        const NAMES: [&str; 8] = ["timeout", "output", "memory", "disk", "files", "open", "calls", "result"];
        let known = |(name, message): &(String, String)| {
            Some(LimitReached { name: NAMES.into_iter().find(|known| known == name)?, message: message.clone() })
        };
        self.limit = end.limit.as_ref().and_then(known);
        if end.cancelled {
            self.fail(
                Status::Cancelled,
                end.exit_code,
                ProgramError::of_host("Cancelled", "the recorded run was cancelled"),
            );
        } else if let (true, Some(limit)) = (end.stopped, &self.limit) {
            self.fail(Status::Limit, end.exit_code, ProgramError::of_host("LimitExceeded", &limit.message));
        }
    }

    pub(crate) fn new(ending: Ending, remains: Remains<'_>, limits: &Limits) -> Self {
        let Remains { output: [stdout, stderr], files, report, elapsed } = remains;
        let mut result = Self {
            status: Status::Ok,
            exit_code: 0,
            stdout,
            stderr,
            value: Value::None,
            error: None,
            limit: None,
            elapsed_ms: elapsed.as_micros() as f64 / 1000.0,
            calls: report.calls,
            physical: report.physical,
            objects: Vec::new(),
            dataset: None,
            changes: files.changes(),
            committed: false,
            scout: None,
            recording: None,
        };
        match ending {
            Ending::Exited { status: 0, value, .. } => result.set_value(value, limits),
            Ending::Exited { status, error, out_of_memory, .. } => {
                let exit =
                    || ProgramError { reported: true, ..ProgramError::of_host("SystemExit", status.to_string()) };
                let mut error = error.unwrap_or_else(exit);
                result.limit = match error.kind.as_str() {
                    "MemoryError" if out_of_memory => Some(LimitReached::memory(limits)),
                    "ToolError" if report.out_of_calls => Some(LimitReached::new(
                        "calls",
                        format!("the program passed the limit of {} calls", limits.calls),
                    )),
                    "OSError" | "OperationalError" => files.exceeded().map(|it| LimitReached::files(it, limits)),
                    // Libraries wrap the error in their own, as `shutil.copytree` does.
                    _ if error.message.contains("No space left on device") => {
                        files.exceeded().map(|it| LimitReached::files(it, limits))
                    }
                    _ => None,
                };
                if let (Some(limit), "") = (&result.limit, error.message.as_str()) {
                    error.message.clone_from(&limit.message);
                }
                result.fail(Status::Error, status, error);
            }
            Ending::Stopped(limit) => {
                let code = if limit.name == "source" { NOT_RUN } else { STOPPED };
                result.fail(Status::Limit, code, ProgramError::of_host("LimitExceeded", &limit.message));
                result.limit = Some(limit);
            }
            Ending::Cancelled => {
                result.fail(
                    Status::Cancelled,
                    INTERRUPTED,
                    ProgramError::of_host("Cancelled", "the run was cancelled"),
                );
            }
            Ending::Unmounted => {
                let message = "the operator withdrew one of the run's folders; run the program again";
                result.fail(Status::Cancelled, INTERRUPTED, ProgramError::of_host("Cancelled", message));
            }
            Ending::BrokenStream(error) => {
                let message = format!("the source broke off, so nothing ran: {error}; send it again");
                result.fail(Status::Cancelled, NOT_RUN, ProgramError::of_host("BrokenStream", message));
            }
        }
        result
    }

    /// Commits the overlays of a run that ended `ok`. Once begun, that goes on even if the run is dropped.
    pub(crate) async fn commit(mut self, files: Arc<Files>) -> Result<Self, Error> {
        if self.status != Status::Ok {
            return Ok(self);
        }
        match tokio::task::spawn_blocking(move || files.commit()).await.map_err(Error::engine)? {
            Ok(()) => self.committed = true,
            Err(error) => {
                let kind =
                    if matches!(error, CommitError::Conflict { .. }) { "CommitConflict" } else { "CommitFailed" };
                self.fail(Status::Error, NOT_RUN, ProgramError::of_host(kind, error.to_string()));
            }
        }
        Ok(self)
    }

    fn fail(&mut self, status: Status, exit_code: u8, error: ProgramError) {
        (self.status, self.exit_code, self.error) = (status, exit_code, Some(error));
    }

    fn set_value(&mut self, json: Option<String>, limits: &Limits) {
        let Some(json) = json else { return };
        if json.len() as u64 > limits.result {
            self.limit =
                Some(LimitReached::of_size("result", "the program's value, which is left out,", limits.result));
        } else {
            self.value = Value::from_json(json.as_bytes()).unwrap_or_else(|_| json.into());
        }
    }
}

fn as_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
