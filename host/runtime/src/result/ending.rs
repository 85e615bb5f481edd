//! Puts the way that a run ended in its result.

use std::io;

use pysolate_abi::Value;
use pysolate_sandbox::{Exit, Limit, Stop, Uncaught};

use super::limit::describe;
use super::object::{ProgramError, RunResult, Status};
use crate::options::Options;

/// The status by which Unix programs ask to be tried again later.
const SUSPENDED: u8 = 75;
const STOPPED: u8 = 124;
pub(crate) const NOT_RUN: u8 = 125;
const INTERRUPTED: u8 = 130;
const ABORTED: u8 = 134;
/// The longest text, in characters, that a guest can put in an error.
const MAX_ERROR_TEXT: usize = 10_000;

/// How a run's own work ended.
pub(crate) enum Ending {
    Exit(Exit),
    Cancelled,
    /// It can do no more without an answer from outside.
    Suspended,
    /// A reload took one of its mounts away.
    Unmounted,
    BrokenStream(io::Error),
}

impl From<Limit> for Ending {
    fn from(limit: Limit) -> Self {
        Self::Exit(Exit::Stopped(limit.into()))
    }
}

impl RunResult {
    pub(crate) fn end(&mut self, ending: Ending, options: &Options) {
        let cancelled = |message| (Status::Cancelled, INTERRUPTED, ProgramError::of_host("Cancelled", message));
        let (status, code, error) = match ending {
            Ending::Exit(Exit::Succeeded(value)) => match value.as_deref().map(Value::decode_final).transpose() {
                Ok(value) => return self.value = value.unwrap_or_default(),
                Err(error) => {
                    let message = format!("the program's value cannot be read: {error}");
                    (Status::Error, ABORTED, ProgramError::of_host("GuestCrash", message))
                }
            },
            Ending::Exit(Exit::Failed { status, error, crashed, limit }) => {
                let exit = || Uncaught { kind: "SystemExit".into(), message: status.to_string(), line: None };
                let Uncaught { kind, message, line } = error.unwrap_or_else(exit);
                self.limit = limit.map(|limit| describe(limit, options));
                let message = self.limit.as_ref().filter(|_| message.is_empty()).map_or(&message, |it| &it.message);
                let [kind, message] = [&kind, message].map(|text| text.chars().take(MAX_ERROR_TEXT).collect());
                (Status::Error, status, ProgramError { kind, message, line, reported: !crashed })
            }
            Ending::Exit(Exit::Stopped(Stop { limit, line })) => {
                let code = if matches!(limit, Limit::Source) { NOT_RUN } else { STOPPED };
                let error =
                    ProgramError::of_host("LimitExceeded", &self.limit.insert(describe(limit, options)).message);
                (Status::Limit, code, ProgramError { line: Some(line).filter(|line| *line > 0), ..error })
            }
            Ending::Suspended => return (self.status, self.exit_code) = (Status::Suspended, SUSPENDED),
            Ending::Cancelled => cancelled("the run was cancelled"),
            Ending::Unmounted => cancelled("the operator withdrew one of the run's folders; run the program again"),
            Ending::BrokenStream(error) => {
                let message = format!("the source broke off, so nothing ran: {error}; send it again");
                (Status::Cancelled, NOT_RUN, ProgramError::of_host("BrokenStream", message))
            }
        };
        self.fail(status, code, error);
    }
}
