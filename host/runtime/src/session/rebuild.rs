//! Brings a guest of another build to a state, by repeating its cells from their journals.
//!
//! Invariant: as in any replay, no tool is called and no file is touched. A cell that does anything else than it did
//! ends the rebuild, and the state stays as it was.

use std::sync::Arc;

use pysolate_contract::{Problem, format_size};
use pysolate_state::{Interpreter, MAX_HISTORY, Memory};
use tokio::time::timeout_at;

use crate::context::after;
use crate::error::Error;
use crate::options::{Cell, Options, Plm};
use crate::package::Package;
use crate::recording::Recording;
use crate::run::{Run, Source};
use crate::state::State;

/// A whole rebuild may take this many times the limit on one cell.
const TIMEOUTS: u32 = 20;

/// The memory that `state` has in the guest of `target`.
pub(super) async fn rebuild(options: &Options, state: &State, target: Option<Package>) -> Result<Arc<Memory>, Error> {
    let fault = |number: u64, Problem { cause, fix, .. }| {
        Error::Session(
            (format!("another guest made it, and its cell {number} cannot be repeated: {cause}"), fix).into(),
        )
    };
    let go_back = "go on with the release of Pysolate and the packages that it had, or start a new session";
    if let Some(number) = state.0.history.lost_at {
        let cause = format!("the session had read more than the {} that it records", format_size(MAX_HISTORY as u64));
        return Err(fault(number, (cause, go_back).into()));
    }
    let patience = options.limits.timeout.saturating_mul(TIMEOUTS);
    let (deadline, mut rebuilt, mut tools) = (after(patience), State::default(), Vec::new());
    for (number, record) in (1..).zip(state.0.history.records()) {
        let mut recording = Recording::from_bytes(&record.map_err(Error::Session)?)
            .map_err(|_| fault(number, ("its record is damaged", go_back).into()))?;
        match &recording.start.cell {
            Some(cell) if cell.has_same_tools => recording.start.tools.clone_from(&tools),
            _ => tools.clone_from(&recording.start.tools),
        }
        let mut run = Run::new(options.tenant.clone(), Source::Whole(recording.start.source.clone()));
        run.options.cell = Some(Cell { target: Some(target), ..Cell::new(rebuilt) });
        let run = run.limits(options.limits.clone()).limit_names(options.limit_names).plm(Plm::Off).replay(recording);
        let late = |_| {
            let fix = format!("raise {}", (options.limit_names)("timeout"));
            fault(number, (format!("the cells up to it take more than {patience:?}"), fix).into())
        };
        rebuilt = match timeout_at(deadline, run).await.map_err(late)? {
            Ok(result) => result.attachment().cloned().ok_or_else(|| fault(number, ("it crashed", go_back).into()))?,
            Err(Error::Mismatch(cause)) => return Err(fault(number, (cause, go_back).into())),
            Err(error) => return Err(error),
        };
    }
    match &rebuilt.0.interpreter {
        Some(Interpreter::Live(memory)) if rebuilt.cells() == state.cells() => Ok(memory.clone()),
        _ => Err(fault(rebuilt.cells() + 1, ("its record is missing", go_back).into())),
    }
}
