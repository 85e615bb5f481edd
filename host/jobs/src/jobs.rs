//! One run's table of jobs, and the four operations on it: prepare, discard, linearize and materialize.

use std::any::Any;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{maybe_done, poll_fn};
use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Call, Effect, Failure, Share, Speculation, Tally, Temporal, weight_of};
use tokio::sync::{Notify, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tracing::Instrument;
use tracing::field::Empty;

use crate::adopt::Site;
use crate::approval::Approver;
use crate::broker::Broker;
use crate::flight::{Delivery, Flight};
use crate::ledger::{Fate, Origin, Physical, Report, Served, WorkKind};
use crate::lock;
use crate::resolve::Resolver;
use crate::share::{Key, SharedFlights};
use crate::state::{Event, JobState};
use crate::table::{Candidate, EARLY_RESULTS_HELD, Job, OpenCall, Table};
use crate::work::Priority;

/// How many calls may be linearized and not yet materialized: 32 from threads, and the program's own.
pub const MAX_OPEN_CALLS: usize = 33;
const WARM_TIMEOUT: Duration = Duration::from_secs(10);

/// A run's budgets and switches.
#[derive(Clone, Debug)]
pub struct Policy {
    /// How many logical calls it may make.
    pub calls: u64,
    /// How many early calls may be unadopted at once. Wasted ones are never refunded.
    pub speculative: u64,
    /// The largest encoded result.
    pub result_bytes: u64,
    /// Whether equal calls share work where their contract allows.
    pub sharing: bool,
    /// Whether demand goes ahead of early work, in place of first come, first served.
    pub promotion: bool,
}

/// A suggestion that a call will be made.
#[derive(Clone, Debug)]
pub struct Hint {
    /// The tool.
    pub tool: ToolId,
    /// Its arguments.
    pub args: Arguments,
    /// Whether the call is reached with these arguments unless the program fails first.
    pub same_path: bool,
    /// Who suggests it.
    pub origin: Origin,
    /// The line of the call, for the report.
    pub line: u32,
}

/// Names a job within its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId(pub(crate) usize);

/// Why a call raises `ToolError`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// The run's budget of calls is spent.
    #[error("this run has used all {0} of its tool calls; make fewer, or raise --max-calls")]
    OutOfCalls(u64),
    /// Too many calls await `materialize`.
    #[error("{MAX_OPEN_CALLS} calls are waiting to be materialized; collect one first")]
    TooManyOpen,
    /// The job is not a call that awaits `materialize`.
    #[error("this run has no such call waiting")]
    NoSuchCall,
    /// The tool failed.
    #[error(transparent)]
    Failed(#[from] Failure),
}

pub(crate) type Outcome = Result<Arc<Delivery>, Failure>;

/// One run's calls. Dropping it stops all of their work.
pub struct Jobs {
    run: Arc<Run>,
    tasks: Mutex<JoinSet<()>>,
}

pub(crate) struct Run {
    pub broker: Arc<Broker>,
    pub policy: Policy,
    pub table: Mutex<Table>,
    pub approver: OnceLock<Approver>,
    shared: SharedFlights,
    landed: Notify,
    tally: Tally,
    context: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Jobs {
    /// An empty table.
    pub fn new(broker: Arc<Broker>, policy: Policy) -> Self {
        let (table, approver, shared, landed, tally, context) = Default::default();
        let run = Run { broker, policy, table, approver, shared, landed, tally, context };
        Self { run: Arc::new(run), tasks: Mutex::default() }
    }

    /// Has each call that is not a silent read approved first. A run has one such hook.
    pub fn ask_before_effects(&self, approver: Approver) {
        self.run.approver.get_or_init(|| approver);
    }

    /// Passes `context` to the tool with each call. A run has one.
    pub fn pass_to_tools(&self, context: Arc<dyn Any + Send + Sync>) {
        self.run.context.get_or_init(|| context);
    }

    /// The tenant's tools.
    pub fn broker(&self) -> &Broker {
        &self.run.broker
    }

    /// Starts a call's silent part, if its contract, its grant and the run's budgets allow.
    /// Anyone but the scout takes over a candidate that the scout started for the same call.
    pub fn prepare(&self, hint: Hint) -> Option<JobId> {
        let Run { broker, policy, .. } = &*self.run;
        let contract = &broker.tools().get(hint.tool)?.contract;
        if !contract.allows(hint.same_path) || !broker.accepts_early_work(hint.tool) {
            return None;
        }
        let mut table = lock(&self.run.table);
        let (mut call, scouted) = (self.run.call(hint.args), hint.origin == Origin::Scout);
        if !scouted && let Some(id) = table.take_over(Key::new(broker.lane(hint.tool), &call)) {
            return Some(id);
        }
        let site = self.run.site(&table, hint.tool);
        let doomed = site.barrier == u64::MAX && contract.reads_early() && contract.temporal != Temporal::Immutable;
        let held_bytes = weight_of(&call.args) as u64;
        if doomed || !table.has_room(policy, held_bytes) {
            return None;
        }

        call.snapshot = table.bound_snapshot(&site);
        let priority = self.run.priority(hint.same_path);
        let mut candidate = self.run.launch(&mut table, &site, hint.tool, call, priority, hint.origin, hint.line);
        let id = JobId(table.jobs.len());
        let (run, flight) = (self.run.clone(), candidate.flight.clone());
        candidate.watcher = Some(self.spawn(async move { run.watch(id, flight).await }.in_current_span()));
        candidate.charged = !candidate.joined;
        (candidate.held_bytes, candidate.scouted) = (held_bytes, scouted);
        table.attempts += 1;
        table.unadopted += u64::from(candidate.charged);
        table.held_bytes += held_bytes;
        table.queues.entry(candidate.key).or_default().push_back(id);
        table.jobs.push(Job { state: JobState::Created, candidate: Some(candidate), call: None });
        table.step(id, Event::Prepare);
        Some(id)
    }

    /// Readies a connection for a read whose result cannot be fetched early.
    pub fn warm(&self, tool: ToolId) {
        let definition = &self.run.broker.tools()[tool];
        let mut table = lock(&self.run.table);
        let allowed = definition.contract.effect == Effect::SilentRead
            && definition.contract.speculation != Speculation::Never
            && self.run.broker.accepts_early_work(tool);
        if allowed && table.warmed < self.run.policy.speculative {
            table.warmed += 1;
            let tool = self.run.broker.lane(tool).handler();
            self.spawn(async move { tokio::time::timeout(WARM_TIMEOUT, tool.warm()).await.unwrap_or_default() });
        }
    }

    /// Raises a guessed candidate's priority, now that its call is sure to be reached.
    pub fn confirm(&self, id: JobId) {
        if let Some(candidate) = &lock(&self.run.table).jobs[id.0].candidate {
            candidate.flight.promote(self.run.priority(true));
        }
    }

    /// Cancels a candidate, unless a call has claimed it.
    pub fn discard(&self, id: JobId) {
        let _dropped_after_the_lock = lock(&self.run.table).cancel(id, None);
    }

    /// Cancels a candidate that is still the scout's alone, and says whether it did.
    pub fn discard_hinted(&self, id: JobId) -> bool {
        let scouted = lock(&self.run.table).jobs[id.0].candidate.as_ref().is_some_and(|candidate| candidate.scouted);
        if scouted {
            self.discard(id);
        }
        scouted
    }

    /// The candidate that a call would take, if `ahead` equal calls were made before it.
    pub fn candidate(&self, tool: ToolId, args: &Arguments, ahead: usize) -> Option<JobId> {
        let key = Key::new(self.run.broker.lane(tool), &self.run.call(args.clone()));
        lock(&self.run.table).queues.get(&key)?.get(ahead).copied()
    }

    /// Cancels a candidate that a call made now could not adopt, and says whether it did.
    pub fn discard_if_stale(&self, id: JobId) -> bool {
        let _dropped_after_the_lock;
        let mut table = lock(&self.run.table);
        let Some(Candidate { tool, flight, .. }) = &table.jobs[id.0].candidate else { return false };
        let Err(fate) = self.run.site(&table, *tool).screen(flight) else { return false };
        _dropped_after_the_lock = table.cancel(id, Some(fate));
        true
    }

    /// Whether a candidate is leased, and a call made at `time` could adopt it if the run has no effect meanwhile.
    pub fn is_leased_until(&self, id: JobId, time: Instant) -> bool {
        let table = lock(&self.run.table);
        let Some(Candidate { tool, flight, .. }) = &table.jobs[id.0].candidate else { return false };
        let mut site = self.run.site(&table, *tool);
        site.moment.at = time;
        matches!(site.contract.temporal, Temporal::Leased(_)) && site.screen(flight).is_ok()
    }

    /// A candidate's result, once it has one. It is a guess until a call adopts it.
    pub fn early_result(&self, id: JobId) -> Option<Arc<Delivery>> {
        lock(&self.run.table).jobs[id.0].candidate.as_ref()?.flight.landed()?.delivery().cloned()
    }

    /// Waits until a candidate has finished since the last such wait.
    pub async fn landed(&self) {
        self.run.landed.notified().await;
    }

    /// Records a write to the Host's files, which may change what any tool reads.
    pub fn wrote_file(&self) {
        lock(&self.run.table).effects.wrote_file(self.run.broker.order.now().order);
    }

    /// Makes a logical call: it takes the oldest matching candidate to judge, or else starts the tool.
    pub fn linearize(&self, tool: ToolId, args: Arguments, line: u32) -> Result<JobId, Refusal> {
        let call = self.run.call(args);
        let (done, outcome) = oneshot::channel();
        let mut table = lock(&self.run.table);
        if table.ledger.calls.len() as u64 >= self.run.policy.calls {
            table.ledger.out_of_calls = true;
            return Err(Refusal::OutOfCalls(self.run.policy.calls));
        }
        if table.open_calls >= MAX_OPEN_CALLS {
            return Err(Refusal::TooManyOpen);
        }
        table.open_calls += 1;
        let record = table.ledger.call(tool, &call.args, line, Instant::now());
        let id = table
            .queues
            .get_mut(&Key::new(self.run.broker.lane(tool), &call))
            .and_then(VecDeque::pop_front)
            .unwrap_or_else(|| {
                table.jobs.push(Job { state: JobState::Created, candidate: None, call: None });
                JobId(table.jobs.len() - 1)
            });
        table.step(id, Event::Linearize);
        table.jobs[id.0].call = Some(OpenCall { record, outcome: maybe_done(outcome) });
        let candidate = table.take_candidate(id);
        drop(table);

        let resolver = Resolver { run: self.run.clone(), id, record, tool, line };
        // An answer that needs no waiting, such as a finished candidate's, skips the scheduler.
        let name = &*self.run.broker.tools()[tool].name;
        let span = tracing::info_span!("pysolate.call", tool = name, line, served = Empty, failed = Empty);
        let resolving = async move { drop(done.send(resolver.resolve(call, candidate).await)) };
        let mut resolving = Box::pin(resolving.instrument(span));
        if resolving.as_mut().now_or_never().is_none() {
            self.spawn(resolving);
        }
        Ok(id)
    }

    /// Waits until `materialize` would not wait for one of these, and gives its position.
    pub async fn any_outcome(&self, ids: &[Option<JobId>]) -> usize {
        poll_fn(|context| {
            let jobs = &mut lock(&self.run.table).jobs;
            let mut ready =
                |id: JobId| jobs[id.0].call.as_mut().is_none_or(|it| it.outcome.poll_unpin(context).is_ready());
            ids.iter().position(|id| id.is_none_or(&mut ready)).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Waits for a logical call's outcome. Each call has one.
    pub async fn materialize(&self, id: JobId) -> Result<Arc<Delivery>, Refusal> {
        let mut call = lock(&self.run.table).jobs[id.0].call.take().ok_or(Refusal::NoSuchCall)?;
        (&mut call.outcome).await;
        let outcome = Pin::new(&mut call.outcome).take_output().and_then(Result::ok).ok_or(Refusal::NoSuchCall)?;
        let mut table = lock(&self.run.table);
        table.open_calls -= 1;
        table.step(id, if outcome.is_ok() { Event::Return } else { Event::Raise });
        let record = &mut table.ledger.calls[call.record];
        record.end = Some(Instant::now());
        record.error = outcome.as_ref().err().map(|failure| failure.message.chars().take(500).collect());
        Ok(outcome?)
    }

    /// How the run's nth logical call was served, and the error that it raised, once it has been materialized.
    pub fn outcome_of(&self, index: usize) -> Option<(Served, Option<String>)> {
        lock(&self.run.table).ledger.calls.get(index).map(|call| (call.served, call.error.clone()))
    }

    /// Stops all work, waits until it has let go of its resources, and reports with times counted from `began`.
    pub async fn close(&self, began: Instant) -> Report {
        let mut tasks = std::mem::take(&mut *lock(&self.tasks));
        let mut table = std::mem::take(&mut *lock(&self.run.table));
        tasks.shutdown().await;
        for id in (0..table.jobs.len()).map(JobId) {
            table.cancel(id, None);
        }
        table.ledger.report(self.run.broker.tools(), began)
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut tasks = lock(&self.tasks);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task)
    }
}

impl Run {
    pub fn site(&self, table: &Table, tool: ToolId) -> Site<'_> {
        let definition = &self.broker.tools()[tool];
        let (contract, snapshot_group) = (&definition.contract, definition.tool.snapshot_group());
        let world = snapshot_group.unwrap_or(&definition.name);
        let barrier = table.effects.barrier(&contract.footprint, self.broker.tools());
        let (grant, edition) = (self.broker.lane(tool).grant(), self.broker.edition(tool));
        Site { contract, moment: self.broker.order.now(), grant, edition, barrier, world }
    }

    fn call(&self, args: Arguments) -> Call {
        let mut call = Call::new(args, self.policy.result_bytes);
        (call.tally, call.context) = (self.tally.clone(), self.context.get().cloned());
        call
    }

    fn priority(&self, same_path: bool) -> Priority {
        match (self.policy.promotion, same_path) {
            (false, _) => Priority::Unranked,
            (true, true) => Priority::SamePath,
            (true, false) => Priority::Guess,
        }
    }

    pub fn shared(&self, tool: ToolId) -> Option<&SharedFlights> {
        match self.broker.tools()[tool].contract.share {
            Share::Run if self.policy.sharing => Some(&self.shared),
            Share::Tenant if self.policy.sharing && self.broker.is_current(tool) => Some(&self.broker.shared),
            _ => None,
        }
    }

    /// Joins a shared flight that could be adopted at `site`, or else makes one and enters it in the ledger.
    #[expect(clippy::too_many_arguments, reason = "the table's guard and the site are borrowed apart from the call")]
    pub fn launch(
        &self,
        table: &mut Table,
        site: &Site<'_>,
        tool: ToolId,
        call: Call,
        priority: Priority,
        origin: Origin,
        line: u32,
    ) -> Candidate {
        let key = Key::new(self.broker.lane(tool), &call);
        let new = || Flight::new(&self.broker, tool, call, priority);
        let usable = |flight: &Flight| site.screen(flight).is_ok() && flight.landed().is_none_or(|l| l.result.is_ok());
        let (flight, is_new) = match self.shared(tool) {
            Some(shared) => shared.join_or(key, usable, new),
            None => (new(), true),
        };
        let first = table.ledger.physical.len();
        // A flight that is still queued may be sent after the run that made it has reported.
        if flight.work.sent.get().is_none() {
            let kind = WorkKind::silent_part(site.contract);
            let fate = if origin == Origin::Demand { Fate::Direct } else { Fate::Unused };
            let works =
                flight.snapshot_work.iter().map(|work| (work, WorkKind::Snapshot)).chain([(&flight.work, kind)]);
            let records = works.map(|(work, kind)| Physical { tool, work: work.clone(), origin, kind, line, fate });
            table.ledger.physical.extend(records);
        }
        flight.promote(priority);
        let records = first..table.ledger.physical.len();
        let shareable = self.shared(tool).is_some();
        Candidate {
            tool,
            key,
            flight,
            records,
            joined: !is_new,
            shareable,
            charged: false,
            scouted: false,
            held_bytes: 0,
            watcher: None,
        }
    }

    /// Drives a candidate's flight, and notes how it ends.
    async fn watch(&self, id: JobId, flight: Flight) {
        let landing = flight.land().await;
        let mut table = lock(&self.table);
        let Some(candidate) = table.jobs.get_mut(id.0).and_then(|job| job.candidate.as_mut()) else { return };
        let size = landing.delivery().map_or(0, |delivery| delivery.weight as u64);
        candidate.held_bytes += size;
        let (tool, key, records) = (candidate.tool, candidate.key, candidate.records.clone());
        table.held_bytes += size;
        table.step(id, if landing.result.is_ok() { Event::Finish } else { Event::Fail });
        if landing.result.is_err() {
            table.set_fate(records, Fate::Failed);
        }
        if table.held_bytes > self.policy.result_bytes.saturating_mul(EARLY_RESULTS_HELD) {
            table.cancel(id, None);
        }
        if let Some(shared) = self.shared(tool) {
            shared.keep(key, &flight);
        }
        self.landed.notify_one();
    }
}

impl Refusal {
    /// What the program finds in `ToolError.detail`.
    pub fn detail(&self) -> Value {
        match self {
            Self::Failed(failure) => failure.detail.clone(),
            _ => Value::None,
        }
    }
}
