//! Starts, watches and cancels candidates: the work that comes before a call.

use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Effect, Temporal, weight_of};
use tokio::time::Instant;
use tracing::Instrument;

use crate::delivery::Delivery;
use crate::flight::Flight;
use crate::jobs::Jobs;
use crate::ledger::{Fate, Origin};
use crate::reason::{Reason, ReasonKind};
use crate::run::Run;
use crate::share::Key;
use crate::state::{Event, JobState};
use crate::table::{Candidate, Job, JobId, Table};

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
        if !contract.starts_early() {
            return None;
        }
        let (mut call, scouted) = (self.run.call(hint.args), hint.origin == Origin::Scout);
        let (lane, is_accepted) = (broker.lane(hint.tool), broker.accepts_early_work(hint.tool));
        let (key, mut table) = (Key::new(lane, &call), self.run.table.lock());
        let site = self.run.site(&table, hint.tool, Some((key, &call.args)));
        let fits = || self.run.room.fits(weight_of(&call.args) as u64 + lane.result_size());
        let obstacle = match () {
            () if !contract.allows(hint.same_path) => Some(ReasonKind::SamePath.into()),
            () if site.grant.revoked => Some(ReasonKind::Revoked.into()),
            () if !is_accepted => Some(ReasonKind::Overload.into()),
            () if !scouted && let Some(id) = table.take_over(key) => return Some(id),
            () if site.dooms_early_reads() => Some(Reason::write(site.write.line)),
            () => (!table.has_room(policy) || !fits()).then(|| ReasonKind::Budget.into()),
        };
        if let Some(reason) = obstacle {
            table.note_reason(key, reason);
            return None;
        }

        call.snapshot = table.bound_snapshot(&site);
        let priority = self.run.priority(hint.same_path);
        let mut candidate = self.run.launch(&mut table, &site, hint.tool, call, priority, hint.origin, hint.line);
        (candidate.charged, candidate.scouted) = (!candidate.joined, scouted);
        Some(self.enqueue(&mut table, candidate))
    }

    /// Declines all further hints.
    pub fn end_early_work(&self) {
        self.run.table.lock().is_ending = true;
    }

    /// Notes why a call that was foreseen is not being started, for the report.
    pub fn hold_back(&self, tool: ToolId, args: &Arguments, reason: Reason) {
        let key = Key::new(self.run.broker.lane(tool), &self.run.call(args.clone()));
        self.run.table.lock().note_reason(key, reason);
    }

    /// Starts a candidate's flight, and puts it last among those for its call.
    pub(crate) fn enqueue(&self, table: &mut Table, mut candidate: Candidate) -> JobId {
        let (id, run, flight) = (JobId(table.jobs.len()), self.run.clone(), candidate.flight.clone());
        let expected = self.run.broker.lane(candidate.tool).result_size();
        candidate.claim.hold(weight_of(&candidate.args) as u64, expected, !candidate.shareable);
        candidate.watcher = Some(self.spawn(async move { run.watch(id, flight).await }.in_current_span()));
        table.attempts += 1;
        table.unadopted += u64::from(candidate.charged);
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
        let Some(candidate) = &table.jobs[id.0].candidate else { return false };
        let site = self.run.site_of(&table, candidate);
        let Err(fate) = site.screen(&candidate.flight) else { return false };
        let (key, reason) = (candidate.key, site.reason(&candidate.flight, fate));
        table.note_reason(key, reason);
        _dropped_after_the_lock = table.cancel(id, Some(fate));
        true
    }

    /// Whether the run has written, since a candidate was sent, to what it reads.
    pub fn is_outdated(&self, id: JobId) -> bool {
        let table = self.run.table.lock();
        table.jobs[id.0].candidate.as_ref().is_some_and(|it| self.run.site_of(&table, it).has_outdated(&it.flight))
    }

    /// Whether a candidate is leased, and a call made at `time` could adopt it if the run has no effect meanwhile.
    pub fn is_leased_until(&self, id: JobId, time: Instant) -> bool {
        let table = self.run.table.lock();
        let Some(candidate @ Candidate { flight, .. }) = &table.jobs[id.0].candidate else { return false };
        let mut site = self.run.site_of(&table, candidate);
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
        candidate.claim.settle(landing.delivery().map_or(0, |delivery| delivery.size() as u64));
        let (tool, key, records) = (candidate.tool, candidate.key, candidate.records.clone());
        let refund = if flight.was_shed() { candidate.refund() } else { 0 };
        table.unadopted -= refund;
        table.step(id, if landing.result.is_ok() { Event::Finish } else { Event::Fail });
        if landing.result.is_err() {
            table.set_fate(records, Fate::Failed);
        }
        if let Some(shared) = self.shared(tool) {
            shared.keep(key, &flight);
        }
        self.landed.notify_one();
        self.moved.notify_one();
    }
}
