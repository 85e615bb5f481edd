//! Runs one pass in a guest of its own.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_sandbox::{Exit, Guest, Program, Setup, Vacancy};
use pysolate_vfs::{Access, Mount};
use tokio::time::Instant;

use super::answers::Progress;
use super::state::Scout;
use crate::context::{Context, after, files_of};
use crate::journal::Tape;

const MAX_MEMORY: u64 = 128 << 20;
const MAX_DISK: u64 = 64 << 20;

pub(super) struct Pass {
    pub scout: Arc<Scout>,
    pub run: Arc<Context>,
    pub tape: Arc<Tape>,
    /// A time by which the run has ended. Absent if it can wait for a person or its caller, or can write to the Host's
    /// files, which ends any lease.
    pub deadline: Option<Instant>,
    pub progress: Mutex<Progress>,
}

impl Pass {
    /// A pass that starts from files which the real run has already changed is guessing from the first.
    pub fn new(scout: Arc<Scout>, run: Arc<Context>) -> Arc<Self> {
        let guessing = run.files.lock().host_writes() > 0;
        let writes = run.options.tenant.mounts.iter().any(|mount| mount.access() == Access::ReadWrite);
        let waits = run.options.may_suspend() || run.jobs.caller().approver.is_some();
        let deadline = (!writes && !waits).then(|| after(run.options.limits.timeout));
        let (tape, progress) = (scout.tape.for_scout(), Progress::new(guessing).into());
        Arc::new(Self { scout, run, tape, deadline, progress })
    }

    /// Runs the rewritten program, which the first pass makes. If that reaches its end by results that stand, this says
    /// whether there may be calls that it could not see.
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
        let ran_out_of_memory = guest.ran_out_of_memory();
        if matches!(exit, Exit::Succeeded(_)) {
            guest.retire();
        }
        match exit {
            _ if ran_out_of_memory => Err("it used up its memory"),
            Exit::Succeeded(blind) if !self.progress.lock().is_provisional => Ok(Some(blind.is_some())),
            Exit::Succeeded(_) | Exit::Stopped(_) => Ok(None),
            Exit::Failed { .. } => Err("it crashed"),
        }
    }
}
