//! The Host's side of one pass: it answers the scout's calls from what is known, and turns the rest into hints.
//!
//! Invariant: the scout is as hostile as any guest. Each hint is checked against its tool's signature and contract
//! here, and against the grant and the budgets by the job table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Contract, Effect, Temporal, Toolset};
use pysolate_jobs::{Hint, JobId, Origin};
use pysolate_vfs::Access;
use tokio::time::Instant;

use super::board::{Findings, Key, Want};
use super::{Lookout, Mission};
use crate::journal::{CallOutcome, Tape};
use crate::lock;
use crate::source::after;

/// A pass ends once it has found this many calls ahead of the real run, or arguments of this size.
const MAX_AHEAD: usize = 2048;
const MAX_AHEAD_BYTES: usize = 1 << 20;

pub(crate) struct Pass {
    lookout: Arc<Lookout>,
    pub tape: Arc<Tape>,
    pub max_argument_bytes: u64,
    max_calls: u64,
    /// A time by which the run has ended. Absent if it can write to the Host's files, which ends any lease.
    deadline: Option<Instant>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    findings: Findings,
    calls: usize,
    calls_ahead: usize,
    bytes_ahead: usize,
    /// It has been given something other than the real run's own results.
    left_the_journal: bool,
    /// It has been given something that the real run may not get.
    guessing: bool,
    /// The tools of the effects that it has gone past, which have not happened yet.
    effects: Vec<ToolId>,
    sleeps: u64,
    /// How many sleeps came before the first call with each key.
    first_asked: HashMap<Key, u64>,
    /// Why the Host ended it: because it had seen enough, or for a fault.
    halt: Option<Result<(), &'static str>>,
}

impl Pass {
    /// A pass that starts from files which the real run has already changed is guessing from the first.
    pub(super) fn new(lookout: Arc<Lookout>, mission: &Mission<'_>) -> Self {
        let (limits, guessing) = (mission.limits, mission.files.wrote_to_host());
        let writes = mission.tenant.mounts.iter().any(|mount| mount.access() == Access::ReadWrite);
        let deadline = (!writes).then(|| after(limits.timeout));
        let (tape, progress) = (lookout.tape.for_scout(), Progress { guessing, ..Progress::default() }.into());
        Self { lookout, tape, max_argument_bytes: limits.arguments, max_calls: limits.calls, deadline, progress }
    }

    pub fn tools(&self) -> &Toolset {
        self.lookout.jobs.broker().tools()
    }

    pub(super) fn take_findings(&self) -> Findings {
        std::mem::take(&mut lock(&self.progress).findings)
    }

    pub(super) fn halt(&self) -> Option<Result<(), &'static str>> {
        lock(&self.progress).halt
    }

    /// A call's outcome, if there is one yet. An error ends the pass.
    pub fn ask(
        &self,
        tool: ToolId,
        args: Arguments,
        line: u32,
        same_path: bool,
    ) -> wasmtime::Result<Option<CallOutcome>> {
        let progress = &mut *lock(&self.progress);
        let answer = self.answer(progress, Hint { tool, args, same_path, origin: Origin::Scout, line });
        progress.left_the_journal |= !matches!(answer, Ok(Some(_)));
        answer.map_err(|halt| {
            progress.halt = Some(halt);
            wasmtime::Error::msg("the pass is over")
        })
    }

    fn answer(&self, progress: &mut Progress, mut hint: Hint) -> Result<Option<CallOutcome>, Result<(), &'static str>> {
        let Lookout { jobs, board, .. } = &*self.lookout;
        let (key, contract) = ((hint.tool, hint.args.digest()), &self.tools()[hint.tool].contract);
        if progress.calls as u64 >= self.max_calls
            || progress.calls_ahead >= MAX_AHEAD
            || progress.bytes_ahead > MAX_AHEAD_BYTES
        {
            return Err(Ok(()));
        }
        let count = progress.findings.counts.entry(key).or_default();
        let (nth, index) = (*count, progress.calls);
        (*count, progress.calls) = (nth + 1, index + 1);

        let is_repeat = *progress.first_asked.entry(key).or_insert(progress.sleeps) < progress.sleeps;

        let board = &mut *lock(board);
        let (made, place) = (board.places(key).len(), board.places(key).get(nth).copied().flatten());
        let (recorded, outcome) = {
            let calls = &self.tape.journal().calls;
            (calls.len(), place.and_then(|place| calls[place].outcome.clone()))
        };
        // It has strayed from the real run, as when a set of objects is ordered by their addresses.
        progress.guessing |= !progress.left_the_journal && index < recorded && place != Some(index);
        if outcome.is_some() {
            return Ok(outcome);
        }
        // Only an answer that is requested after the sleep will do.
        let awaits_sleep =
            is_repeat && matches!(contract.temporal, Temporal::Leased(_)) && progress.sleeps > jobs.sleeps();
        let blocked = awaits_sleep || self.follows_effect(progress, contract);
        self.go_past(progress, hint.tool);
        let Some(ahead) = nth.checked_sub(made) else { return Ok(None) };

        progress.calls_ahead += 1;
        hint.same_path &= !progress.guessing && !self.tape.went_live();
        if let Some(job) = jobs.candidate(hint.tool, &hint.args, ahead).filter(|_| !blocked) {
            if hint.same_path {
                jobs.confirm(job);
            }
            if let Some(delivery) = jobs.early_result(job) {
                progress.left_the_journal = true;
                progress.guessing |= contract.temporal != Temporal::Immutable && !self.outlasts_run(job);
                return Ok(Some(Ok(delivery.encoded.clone())));
            }
        }
        if !blocked && contract.allows(hint.same_path) {
            progress.bytes_ahead += hint.args.size();
            let want = Want { hint, nth };
            if progress.findings.wants.len() < board.blind_window() {
                board.start(&want, jobs);
            }
            progress.findings.wants.push(want);
        }
        Ok(None)
    }

    /// Whether a leased result will still be good whenever the real run asks for it.
    fn outlasts_run(&self, job: JobId) -> bool {
        self.deadline.is_some_and(|deadline| self.lookout.jobs.is_leased_until(job, deadline))
    }

    pub fn slept(&self) {
        lock(&self.progress).sleeps += 1;
    }

    /// The program may call a tool here, with arguments that the scout does not know.
    pub fn miss(&self, tool: ToolId) {
        self.go_past(&mut lock(&self.progress), tool);
    }

    fn go_past(&self, progress: &mut Progress, tool: ToolId) {
        let is_effect = self.tools().get(tool).is_some_and(|tool| tool.contract.effect != Effect::SilentRead);
        if is_effect && !progress.effects.contains(&tool) {
            progress.effects.push(tool);
        }
    }

    /// Whether a read made now would be stale by the time that the real run gets to it.
    fn follows_effect(&self, progress: &Progress, contract: &Contract) -> bool {
        contract.effect == Effect::SilentRead
            && contract.temporal != Temporal::Immutable
            && progress.effects.iter().any(|tool| self.tools()[*tool].contract.footprint.overlaps(&contract.footprint))
    }
}
