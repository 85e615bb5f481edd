//! Starts, watches and cancels candidates: the work that comes before a call.

use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Effect, Temporal, weight_of};
use tokio::time::Instant;
use tracing::Instrument;

use crate::flight::{Delivery, Flight};
use crate::jobs::Jobs;
use crate::ledger::{Fate, Origin};
use crate::run::Run;
use crate::share::Key;
use crate::state::{Event, JobState};
use crate::table::{Candidate, EARLY_RESULTS_HELD, Job, JobId, Table};

const WARM_TIMEOUT: Duration = Duration::from_secs(10);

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

impl Jobs {
    /// Starts a call's silent part, if its contract, its grant and the run's budgets allow.
    /// Anyone but the scout takes over a candidate that the scout started for the same call.
    pub fn prepare(&self, hint: Hint) -> Option<JobId> {
        let Run { broker, policy, .. } = &*self.run;
        let contract = &broker.tools().get(hint.tool)?.contract;
        if !contract.allows(hint.same_path) || !broker.accepts_early_work(hint.tool) {
            return None;
        }
        let mut table = self.run.table.lock();
        let (mut call, scouted) = (self.run.call(hint.args), hint.origin == Origin::Scout);
        let key = Key::new(broker.lane(hint.tool), &call);
        if !scouted && let Some(id) = table.take_over(key) {
            return Some(id);
        }
        let site = self.run.site(&table, hint.tool, key);
        if site.dooms_early_reads() || !table.has_room(policy, weight_of(&call.args) as u64) {
            return None;
        }

        call.snapshot = table.bound_snapshot(&site);
        let priority = self.run.priority(hint.same_path);
        let mut candidate = self.run.launch(&mut table, &site, hint.tool, call, priority, hint.origin, hint.line);
        (candidate.charged, candidate.scouted) = (!candidate.joined, scouted);
        Some(self.enqueue(&mut table, candidate))
    }

    /// Starts a candidate's flight, and puts it last among those for its call.
    pub(crate) fn enqueue(&self, table: &mut Table, mut candidate: Candidate) -> JobId {
        let (id, run, flight) = (JobId(table.jobs.len()), self.run.clone(), candidate.flight.clone());
        candidate.watcher = Some(self.spawn(async move { run.watch(id, flight).await }.in_current_span()));
        candidate.held_bytes = weight_of(&candidate.args) as u64;
        table.attempts += 1;
        table.unadopted += u64::from(candidate.charged);
        table.held_bytes += candidate.held_bytes;
        table.queues.entry(candidate.key).or_default().push_back(id);
        table.jobs.push(Job { state: JobState::Created, candidate: Some(candidate), call: None });
        table.step(id, Event::Prepare);
        id
    }

    /// Readies a connection for a read whose result cannot be fetched early.
    pub fn warm(&self, tool: ToolId) {
        let definition = &self.run.broker.tools()[tool];
        let mut table = self.run.table.lock();
        let allowed = definition.contract.effect == Effect::SilentRead
            && !definition.contract.stays_in_place()
            && table.repetition.is_none()
            && self.run.broker.accepts_early_work(tool);
        if allowed && table.warmed < self.run.policy.speculative {
            table.warmed += 1;
            let tool = self.run.broker.lane(tool).handler();
            self.spawn(async move { tokio::time::timeout(WARM_TIMEOUT, tool.warm()).await.unwrap_or_default() });
        }
    }

    /// Raises a guessed candidate's priority, now that its call is sure to be reached.
    pub fn confirm(&self, id: JobId) {
        if let Some(candidate) = &self.run.table.lock().jobs[id.0].candidate {
            candidate.flight.promote(self.run.priority(true));
        }
    }

    /// Cancels a candidate, unless a call has claimed it.
    pub fn discard(&self, id: JobId) {
        let _dropped_after_the_lock = self.run.table.lock().cancel(id, None);
    }

    /// Cancels a candidate that is still the scout's alone, and says whether it did.
    pub fn discard_hinted(&self, id: JobId) -> bool {
        let scouted = self.run.table.lock().jobs[id.0].candidate.as_ref().is_some_and(|candidate| candidate.scouted);
        if scouted {
            self.discard(id);
        }
        scouted
    }

    /// The candidate that a call would take, if `ahead` equal calls were made before it.
    pub fn candidate(&self, tool: ToolId, args: &Arguments, ahead: usize) -> Option<JobId> {
        let key = Key::new(self.run.broker.lane(tool), &self.run.call(args.clone()));
        self.run.table.lock().queues.get(&key)?.get(ahead).copied()
    }

    /// Cancels a candidate that a call made now could not adopt, and says whether it did.
    pub fn discard_if_stale(&self, id: JobId) -> bool {
        let _dropped_after_the_lock;
        let mut table = self.run.table.lock();
        let Some(Candidate { tool, key, flight, .. }) = &table.jobs[id.0].candidate else { return false };
        let Err(fate) = self.run.site(&table, *tool, *key).screen(flight) else { return false };
        _dropped_after_the_lock = table.cancel(id, Some(fate));
        true
    }

    /// Whether a candidate is leased, and a call made at `time` could adopt it if the run has no effect meanwhile.
    pub fn is_leased_until(&self, id: JobId, time: Instant) -> bool {
        let table = self.run.table.lock();
        let Some(Candidate { tool, key, flight, .. }) = &table.jobs[id.0].candidate else { return false };
        let mut site = self.run.site(&table, *tool, *key);
        site.moment.at = time;
        matches!(site.contract.temporal, Temporal::Leased(_)) && site.screen(flight).is_ok()
    }

    /// A candidate's result, once it has one. It is a guess until a call adopts it.
    pub fn early_result(&self, id: JobId) -> Option<Arc<Delivery>> {
        self.run.table.lock().jobs[id.0].candidate.as_ref()?.flight.landed()?.delivery().cloned()
    }

    /// Waits until a candidate has finished since the last such wait.
    pub async fn landed(&self) {
        self.run.landed.notified().await;
    }
}

impl Run {
    /// Drives a candidate's flight, and notes how it ends.
    async fn watch(&self, id: JobId, flight: Flight) {
        let landing = flight.land().await;
        let mut table = self.table.lock();
        let Some(candidate) = table.jobs.get_mut(id.0).and_then(|job| job.candidate.as_mut()) else { return };
        let size = landing.delivery().map_or(0, |delivery| delivery.weight as u64);
        candidate.held_bytes += size;
        let (tool, key, records) = (candidate.tool, candidate.key, candidate.records.clone());
        let refund = if flight.was_shed() { candidate.refund() } else { 0 };
        table.unadopted -= refund;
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
        self.moved.notify_one();
    }
}
