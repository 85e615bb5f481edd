//! The Host's side of one pass: it answers the scout's calls from what is known, and turns the rest into hints.
//!
//! Invariant: the scout is as hostile as any guest. Each hint is checked against its tool's contract here, and against
//! the grant and the budgets by the job table.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Contract, Effect, Temporal, Toolset};
use pysolate_jobs::{Hint, JobId, Origin};
use pysolate_sandbox::{Exit, Guest, Host, Limit, Outcome, Program, Setup, Stop, Vacancy};
use pysolate_vfs::{Access, Mount};
use tokio::time::Instant;

use super::board::{Findings, Key, Want};
use super::state::Scout;
use crate::context::{Context, after, files_of};
use crate::journal::Tape;

const MAX_MEMORY: u64 = 128 << 20;
const MAX_DISK: u64 = 64 << 20;
/// A pass ends once it has found this many calls ahead of the real run, or arguments of this size.
const MAX_AHEAD: usize = 2048;
const MAX_AHEAD_BYTES: usize = 1 << 20;

pub(super) struct Pass {
    scout: Arc<Scout>,
    run: Arc<Context>,
    tape: Arc<Tape>,
    /// A time by which the run has ended. Absent if it can wait for a person or its caller, or can write to the Host's
    /// files, which ends any lease.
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
}

impl Pass {
    /// A pass that starts from files which the real run has already changed is guessing from the first.
    pub fn new(scout: Arc<Scout>, run: Arc<Context>) -> Arc<Self> {
        let guessing = run.files.lock().host_writes() > 0;
        let writes = run.options.tenant.mounts.iter().any(|mount| mount.access() == Access::ReadWrite);
        let waits = run.options.may_suspend() || run.jobs.caller().approver.is_some();
        let deadline = (!writes && !waits).then(|| after(run.options.limits.timeout));
        let (tape, progress) = (scout.tape.for_scout(), Progress { guessing, ..Progress::default() }.into());
        Arc::new(Self { scout, run, tape, deadline, progress })
    }

    /// Runs the rewritten program, which the first pass makes. If that reaches its end, this says whether there may be
    /// calls that it could not see.
    pub async fn run(self: &Arc<Self>, vacancy: Vacancy) -> Result<Option<bool>, &'static str> {
        const UNSTARTED: &str = "its guest could not start";
        let ((launch, image), mut limits) =
            (self.run.launched.get().ok_or(UNSTARTED)?, self.run.options.limits.clone());
        let (memory, options) = (launch.memory(), launch.options(&self.run));
        let files = self.run.options.cell.as_ref().map(|cell| &cell.state.0.files);
        let inherited = files.iter().flat_map(|files| files.contents());
        limits.memory = limits.memory.min(MAX_MEMORY + memory.as_ref().map_or(0, |it| it.growth() as u64));
        limits.disk = limits.disk.min(MAX_DISK + inherited.map(|contents| contents.len() as u64).sum::<u64>());
        let mounts: Vec<_> = self.run.options.tenant.mounts.iter().map(Mount::shadowed).collect();
        let setup = Setup {
            host: self.clone(),
            environment: Some(self.tape.clone()),
            tools: self.run.tools().clone(),
            limits: &limits,
            files: Arc::new(files_of(files, &mounts, self.run.site.get(), &limits).map_err(|_| UNSTARTED)?.into()),
            stdin: None,
            dataset: launch.dataset.clone(),
            memory,
            clocks: self.run.clocks(),
            usage: self.scout.usage.clone(),
            scheduler: None,
            legacy: false,
        };
        let mut guest = Guest::start(vacancy, image, setup).await.map_err(|_| UNSTARTED)?;
        let rewritten = self.scout.code.lock().clone();
        let program = match rewritten {
            Some(program) => program,
            None => match guest.run("instrument", &launch.program, &options).await {
                Exit::Succeeded(Some(code)) => {
                    self.scout.code.lock().insert(Program { source: code.into(), ..launch.program.clone() }).clone()
                }
                _ => return Err("it could not rewrite the program"),
            },
        };
        let exit = tokio::select! {
            biased;
            exit = guest.run("scout", &program, &options) => exit,
            stop = self.tape.halted() => Exit::Stopped(stop),
        };
        match exit {
            _ if guest.ran_out_of_memory() => Err("it used up its memory"),
            Exit::Succeeded(blind) => Ok(Some(blind.is_some())),
            Exit::Stopped(_) => Ok(None),
            Exit::Failed { .. } => Err("it crashed"),
        }
    }

    pub fn take_findings(&self) -> Findings {
        std::mem::take(&mut self.progress.lock().findings)
    }

    fn tools(&self) -> &Toolset {
        self.run.tools()
    }

    fn answer(&self, progress: &mut Progress, mut hint: Hint) -> Result<Option<Outcome>, Stop> {
        let (jobs, board) = (&self.run.jobs, &self.scout.board);
        let (key, contract) = ((hint.tool, hint.args.digest()), &self.tools()[hint.tool].contract);
        if progress.calls as u64 >= self.run.options.limits.calls
            || progress.calls_ahead >= MAX_AHEAD
            || progress.bytes_ahead > MAX_AHEAD_BYTES
        {
            return Err(Limit::Calls.into());
        }
        let count = progress.findings.counts.entry(key).or_default();
        let (nth, index) = (*count, progress.calls);
        (*count, progress.calls) = (nth + 1, index + 1);

        let is_repeat = *progress.first_asked.entry(key).or_insert(progress.sleeps) < progress.sleeps;

        let board = &mut *board.lock();
        let (made, place) = (board.places(key).len(), board.places(key).get(nth).copied());
        let (recorded, outcome) = {
            let calls = &self.tape.journal().calls;
            (calls.len(), place.and_then(|place| calls.get(place)?.outcome.clone()))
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
        self.deadline.is_some_and(|deadline| self.run.jobs.is_leased_until(job, deadline))
    }

    fn go_past(&self, progress: &mut Progress, tool: ToolId) {
        let is_effect = self.tools()[tool].contract.effect != Effect::SilentRead;
        progress.guessing |= self.tools()[tool].contract.ends_run;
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

impl Host for Pass {
    fn ask(&self, tool: ToolId, args: Arguments, line: u32, same_path: bool) -> Result<Option<Outcome>, Stop> {
        let progress = &mut *self.progress.lock();
        let answer = self.answer(progress, Hint { tool, args, same_path, origin: Origin::Scout, line })?;
        progress.left_the_journal |= answer.is_none();
        Ok(answer)
    }

    fn miss(&self, tool: ToolId) {
        self.go_past(&mut self.progress.lock(), tool);
    }

    fn slept(&self) {
        self.progress.lock().sleeps += 1;
    }
}
