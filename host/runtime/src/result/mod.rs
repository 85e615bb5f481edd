//! How a run ended, as its caller sees it.

mod ending;
mod limit;
mod object;

pub(crate) use self::ending::{Ending, NOT_RUN};
pub use self::object::{DatasetReport, LimitReached, ProgramError, RunResult, ScoutReport, Sharing, Status};
