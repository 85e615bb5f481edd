//! The scout: while the real guest waits on a tool, a throw-away guest runs the same source ahead of it, and hints.
//!
//! Invariant: its only output is hints, which become ordinary candidates. It has no tool, no output and no real
//! folder to write to, it runs only while the real guest cannot, and its time and memory are capped.

mod board;
mod load;
mod meter;
mod pace;
mod pass;

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use futures::future::poll_fn;
use pysolate_config::Limits;
use pysolate_jobs::{JobId, Jobs};
use pysolate_vfs::Mount;
use serde::Serialize;

use self::board::Board;
pub(crate) use self::board::Key;
use self::load::Seat;
pub(crate) use self::meter::Meter;
use self::pace::Pace;
pub(crate) use self::pass::Pass;
use crate::guest::{self, Launch, Role};
use crate::journal::Tape;
use crate::lock;
use crate::prepared::{Arrays, View};
use crate::tenant::Tenant;
use crate::wasi::{self, Audience, Files, Output};

/// Results that were asked for together arrive together, so a pass waits this long for the rest of them.
const DEBOUNCE: Duration = Duration::from_millis(1);
/// A pass that waits for a seat looks again at least this often.
const MAX_PATIENCE: Duration = Duration::from_millis(32);
const MAX_MEMORY: u64 = 128 << 20;
const MAX_DISK: u64 = 64 << 20;
/// After this many passes have been stopped, the run goes on without a scout.
const MAX_STOPS: u32 = 2;

/// What a run's scout did.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScoutReport {
    /// How often it ran the program.
    pub passes: u32,
    /// How many calls it started.
    pub hints: u64,
    /// How many of those it cancelled, because a later pass no longer made them.
    pub stale: u64,
    /// The processor time that it took.
    pub cpu_ms: f64,
    /// Why a pass was last stopped.
    pub stopped: Option<&'static str>,
}

/// What the real run and its scout share.
pub(crate) struct Lookout {
    jobs: Arc<Jobs>,
    /// The real run's.
    tape: Arc<Tape>,
    board: Mutex<Board>,
    pace: Mutex<Pace>,
    report: Mutex<ScoutReport>,
}

/// What a scout is made from.
pub(crate) struct Mission<'a> {
    pub tenant: &'a Tenant,
    pub limits: &'a Limits,
    pub launch: &'a Launch<'a>,
    /// The real run's.
    pub files: &'a Files,
    pub real_cpu: &'a Meter,
}

impl Lookout {
    pub fn new(jobs: Arc<Jobs>, tape: Arc<Tape>, limits: &Limits) -> Self {
        Self {
            jobs,
            tape,
            board: Board::new(limits.speculative).into(),
            pace: Mutex::default(),
            report: Mutex::default(),
        }
    }

    /// The real run has made a call, which is at `place` in the journal.
    pub fn called(&self, key: Key, place: Option<usize>, job: JobId, line: u32) {
        let foreseen = lock(&self.board).called(key, place, job);
        lock(&self.pace).called(key.0, line, foreseen, self.jobs.broker().latency(key.0));
    }

    /// The real run has to wait for its call.
    pub fn blocked(&self) {
        lock(&self.pace).blocked();
    }

    /// The real run has its call's outcome, which may have freed budget.
    pub fn returned(&self) {
        lock(&self.pace).returned();
        lock(&self.board).feed(&self.jobs);
    }

    /// A candidate has finished.
    pub fn landed(&self) {
        lock(&self.pace).landed();
    }

    /// Nothing, if no scout was started.
    pub fn report(&self) -> Option<ScoutReport> {
        let board = lock(&self.board);
        Some(ScoutReport { hints: board.hints, stale: board.stale, ..lock(&self.report).clone() })
            .filter(|it| it.passes > 0)
    }

    /// Makes passes as they fall due, until it gives up.
    ///
    /// It registers no waker for the real run's progress, so it must be polled in the real guest's task, after it.
    pub async fn scout(self: &Arc<Self>, mission: Mission<'_>) {
        let (mut code, mut stops, spent) = (None, 0, &Meter::default());
        let mut patience = DEBOUNCE;
        while stops < MAX_STOPS {
            let due = || lock(&self.pace).is_due(mission.real_cpu.read(), spent.read());
            poll_fn(|_| if due() { Poll::Ready(()) } else { Poll::Pending }).await;
            if load::is_high() || !self.has_takers() {
                // It looks again at the next result.
                lock(&self.pace).begin_pass();
                continue;
            }
            if !lock(&self.pace).is_first_slow_wait() {
                tokio::time::sleep(DEBOUNCE).await;
            }
            // Results that are due at this very moment land first.
            tokio::task::yield_now().await;
            if self.tape.journal().full {
                return;
            } else if !due() {
                continue;
            } else if !load::has_free_seat() {
                tokio::time::sleep(patience).await;
                patience = MAX_PATIENCE.min(patience * 2);
                continue;
            }
            patience = DEBOUNCE;
            lock(&self.pace).begin_pass();
            let engine = &mission.tenant.engine.0;
            let Some(_vacancy) = engine.spare_vacancy() else { continue };

            lock(&self.report).passes += 1;
            let pass = Arc::new(Pass::new(self.clone(), &mission));
            let cap = spent.read() + Pace::cap(mission.real_cpu.read());
            let mut guest = pin!(spent.measure(self.guest(&mission, &pass, &mut code)));
            let mut seat = None;
            let ended = poll_fn(move |context| {
                if !lock(&self.pace).is_blocked() {
                    seat = None;
                    return Poll::Pending;
                }
                seat.get_or_insert_with(Seat::for_pass);
                let polled = guest.as_mut().poll(context);
                lock(&self.report).cpu_ms = spent.read().as_micros() as f64 / 1000.0;
                if polled.is_pending() && spent.read() > cap { Poll::Ready(Err("it used up its time")) } else { polled }
            })
            .await;
            if let Err(reason) = ended {
                lock(&self.report).stopped = Some(reason);
                stops += 1;
            }
            let blind = ended.unwrap_or(None);
            let fruitful = lock(&self.board).post(pass.take_findings(), blind, &self.jobs);
            lock(&self.pace).end_pass(fruitful, blind != Some(false));
        }
    }

    /// Whether a hint could start anything now for the tool that the real run is waiting for, if one ever could.
    fn has_takers(&self) -> bool {
        let broker = self.jobs.broker();
        let awaited = lock(&self.pace).awaited().filter(|tool| broker.tools()[*tool].contract.starts_early());
        awaited.is_none_or(|tool| broker.accepts_early_work(tool))
    }

    /// One pass. If it ran to the program's end, it says whether there may be calls that it could not see.
    async fn guest(
        &self,
        mission: &Mission<'_>,
        pass: &Arc<Pass>,
        code: &mut Option<Vec<u8>>,
    ) -> Result<Option<bool>, &'static str> {
        const UNSTARTED: &str = "its guest could not start";
        let Mission { tenant, launch, .. } = mission;
        let mut limits = mission.limits.clone();
        (limits.memory, limits.disk) = (limits.memory.min(MAX_MEMORY), limits.disk.min(MAX_DISK));
        let mounts: Vec<_> = tenant.mounts.iter().map(Mount::shadowed).collect();
        let files = Files::new(&mounts, &limits, self.jobs.clone(), None).map_err(|_| UNSTARTED)?;
        let context =
            wasi::context(None, &Arc::new(Output::new(u64::MAX, false, &Audience::default())), Some(&pass.tape));
        let guest = &launch.image.pre;
        let (role, arrays) = (Role::Scout(pass.clone()), Arrays::new(None, launch.dataset.map(View::for_scout)));
        let mut store = guest::store(
            guest.engine(),
            tenant.engine.0.stacks(),
            &limits,
            context,
            files.into(),
            Some(pass.tape.clone()),
            role,
            arrays,
        );
        let instance = guest.instantiate_async(&mut store).await.map_err(|_| UNSTARTED)?;

        let Launch { source, filename, argv, directory, inputs, tools, .. } = launch;
        let code = match code {
            Some(code) => code,
            None => {
                let rewritten = instance.call_instrument(&mut store, source, filename, tools).await;
                code.insert(rewritten.ok().flatten().ok_or("it could not rewrite the program")?)
            }
        };
        let ended = tokio::select! {
            biased;
            ended = instance.call_scout(&mut store, code, filename, argv, directory, inputs, tools) => ended.ok(),
            () = pass.tape.halted() => None,
        };
        match (ended, pass.halt()) {
            _ if store.data().memory.refused => Err("it used up its memory"),
            (_, Some(halt)) => halt.map(|()| None),
            (None, None) if pass.tape.halt().is_none() => Err("it crashed"),
            (blind, None) => Ok(blind),
        }
    }
}
