//! How a run ended, as its caller sees it.

mod ending;
mod limit;
mod object;
mod output;

pub(crate) use self::ending::{Ending, NOT_RUN};
pub use self::object::{DatasetReport, LimitReached, ProgramError, RunResult, ScoutReport, Sharing, Status};
pub use self::output::Output;
