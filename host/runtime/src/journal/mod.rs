//! Everything that reaches a program from outside: tool results, input, clocks, randomness and, in a recording, files.
//!
//! The guest is deterministic otherwise. So whoever plays a journal back repeats the run: a scout as far as the real
//! run has come, and a replay to its end.

mod environment;
mod tape;

use std::sync::Arc;

use pysolate_contract::{Arguments, ToolDef};
use pysolate_jobs::{Delivery, JobId};
use pysolate_recording::CallEntry;
use pysolate_sandbox::Stop;

pub(crate) use self::tape::{MAX_RECORDED, Mode, Tape};
use crate::context::{Context, Launch};
use crate::extension::{Attached, Call, Extension};
use crate::run::Run;

const MAX_SPELLING: usize = 200;

/// The tape that the run's guest is to have: the one that an extension has already asked for, or else `new`.
pub(crate) fn request(run: &mut Run, new: impl FnOnce() -> Arc<Tape>) -> Arc<Tape> {
    let tape = run.take_request::<Option<Arc<Tape>>>().flatten().unwrap_or_else(new);
    run.request(|requested| *requested = Some(tape.clone()));
    tape
}

pub(crate) fn attach(run: &mut Run) -> Attached {
    Ok(run.take_request::<Option<Arc<Tape>>>().flatten().map(|tape| Box::new(tape) as _))
}

#[async_trait::async_trait]
impl Extension for Arc<Tape> {
    async fn accompany(&self, _: &Arc<Context>) -> Stop {
        self.halted().await
    }

    async fn sealed(&self, _: &Context, launch: &mut Launch) {
        launch.environment = Some(self.clone());
    }

    /// A replay checks that the call is the recorded one.
    fn linearized(&self, run: &Context, call: &Call, _: JobId) -> Result<(), Stop> {
        let (tool, digest, spell) =
            (call.tool.0, call.args.digest(), || spell_call(&run.tools()[call.tool], &call.args));
        if !self.is_repeating() {
            let spelling = if self.mode == Mode::Record { spell() } else { String::new() };
            let (size, entry) = (spelling.len(), CallEntry { tool, digest, spelling, outcome: None });
            self.keep(|journal| &mut journal.calls, size, entry);
            return Ok(());
        }
        let now = || format!("call {} is {} at line {}", call.index + 1, spell(), call.line);
        match self.journal().calls.get(call.index) {
            Some(then) if (then.tool, then.digest) == (tool, digest) => Ok(()),
            Some(then) => Err(self.stop(false, format!("{}, but the recorded one is {}", now(), then.spelling))),
            None => Err(self.stop(true, format!("{}, but the recording has no answer for it", now()))),
        }
    }

    /// Halts a replay at a call that the recorded run was still waiting for when it ended.
    fn materializing(&self, call: &Call) -> Result<(), Stop> {
        match self.journal().calls.get(call.index) {
            Some(CallEntry { spelling, outcome: None, .. }) if self.mode == Mode::Replay => {
                let number = call.index + 1;
                Err(self.stop(true, format!("call {number} is {spelling}, but the recording has no answer for it")))
            }
            _ => Ok(()),
        }
    }

    fn materialized(&self, _: &Context, call: &Call, outcome: Result<&Delivery, &[u8]>) {
        let (journal, outcome) = (&mut *self.journal(), outcome.map(|delivery| &*delivery.encoded));
        let (Ok(bytes) | Err(bytes)) = outcome;
        if !self.is_playing() && journal.has_room(self.room(), bytes.len()) {
            journal.calls[call.index].outcome = Some(outcome.map(<[u8]>::to_vec).map_err(<[u8]>::to_vec));
        }
    }
}

fn spell_call(tool: &ToolDef, args: &Arguments) -> String {
    let arguments = args.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ");
    let shown: String = arguments.chars().take(MAX_SPELLING).collect();
    format!("{}({shown}{})", tool.name, if shown.len() < arguments.len() { "…" } else { "" })
}
