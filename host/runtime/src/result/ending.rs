//! Makes a run's result from the way that it ended.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_jobs::Report;
use pysolate_vfs::CommitError;
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use super::{Limit, ProgramError, RunResult, Status, Stop};
use crate::Error;
use crate::guest::Uncaught;
use crate::run::Settings;
use crate::wasi::Files;

const STOPPED: u8 = 124;
const NOT_RUN: u8 = 125;
const INTERRUPTED: u8 = 130;
const ABORTED: u8 = 134;
const ABORT: &str = "the interpreter aborted, as it does if a program calls os.abort()";
/// The longest text, in characters, that a guest can put in an error.
const MAX_ERROR_TEXT: usize = 10_000;

/// How a run's own work ended.
pub(crate) enum Ending {
    Exited {
        status: u8,
        value: Option<Vec<u8>>,
        error: Option<ProgramError>,
        out_of_memory: bool,
    },
    Stopped(Limit),
    StoppedAtCall(Stop),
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
    fn of_guest(Uncaught { kind, message, line }: Uncaught) -> Self {
        let [kind, message] = [kind, message].map(|text| text.chars().take(MAX_ERROR_TEXT).collect());
        Self { kind, message, line, reported: true }
    }
}

impl Ending {
    /// Whether it was ended from outside.
    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Stopped(_) | Self::StoppedAtCall(_) | Self::Cancelled | Self::Unmounted)
    }

    pub fn of_guest(returned: wasmtime::Result<(u8, Option<Vec<u8>>, Option<Uncaught>)>, out_of_memory: bool) -> Self {
        let trap = match returned {
            Ok((status, value, error)) => {
                return Self::Exited { status, value, error: error.map(ProgramError::of_guest), out_of_memory };
            }
            Err(trap) => match trap.downcast() {
                Ok(stop) => return Self::StoppedAtCall(stop),
                Err(trap) => trap,
            },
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
    pub(crate) fn new(ending: Ending, remains: Remains<'_>, settings: &Settings) -> Self {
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
            wrote_files: files.wrote_to_host(),
            scout: None,
            recording: None,
        };
        match ending {
            Ending::Exited { status: 0, value, .. } => result.set_value(value),
            Ending::Exited { status, error, out_of_memory, .. } => {
                let exit =
                    || ProgramError { reported: true, ..ProgramError::of_host("SystemExit", status.to_string()) };
                let mut error = error.unwrap_or_else(exit);
                let limit = match error.kind.as_str() {
                    "MemoryError" if out_of_memory => Some(Limit::Memory),
                    "OSError" | "OperationalError" => files.exceeded().map(Limit::Files),
                    // Libraries wrap the error in their own, as `shutil.copytree` does.
                    _ if error.message.contains("No space left on device") => files.exceeded().map(Limit::Files),
                    _ => None,
                };
                result.limit = limit.map(|limit| limit.describe(settings));
                if let (Some(limit), "") = (&result.limit, error.message.as_str()) {
                    error.message.clone_from(&limit.message);
                }
                result.fail(Status::Error, status, error);
            }
            Ending::Stopped(limit) => result.stop(limit, None, settings),
            Ending::StoppedAtCall(Stop { limit, line }) => {
                result.stop(limit, Some(line).filter(|line| *line > 0), settings)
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

    fn stop(&mut self, limit: Limit, line: Option<u32>, settings: &Settings) {
        let code = if matches!(limit, Limit::Source) { NOT_RUN } else { STOPPED };
        let limit = limit.describe(settings);
        self.fail(Status::Limit, code, ProgramError { line, ..ProgramError::of_host("LimitExceeded", &limit.message) });
        self.limit = Some(limit);
    }

    fn set_value(&mut self, encoded: Option<Vec<u8>>) {
        match encoded.as_deref().map(Value::decode_final).transpose() {
            Ok(value) => self.value = value.unwrap_or_default(),
            Err(error) => {
                let message = format!("the program's value cannot be read: {error}");
                self.fail(Status::Error, ABORTED, ProgramError::of_host("GuestCrash", message));
            }
        }
    }
}
