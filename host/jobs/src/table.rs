//! What one run's lock guards: its jobs, their candidates, and what they have used of its budgets.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::future::MaybeDone;
use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Failure};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::adopt::Site;
use crate::delivery::Delivery;
use crate::effects::Effects;
use crate::flight::Flight;
use crate::ledger::{Fate, Ledger};
use crate::question::Answer;
use crate::reason::Reason;
use crate::room::Claim;
use crate::share::Key;
use crate::state::{Event, JobState};
use crate::work::Work;

/// Reasons are kept for this many calls that have yet to be made.
const MAX_REASONS: usize = 4096;
/// Candidates given up before they were sent cost no call, so their number has its own bound, per unit of budget.
const ATTEMPTS_PER_EARLY_CALL: u64 = 16;

/// A run's budgets and switches.
#[derive(Clone, Debug)]
pub struct Policy {
    /// How many logical calls it may make.
    pub calls: u64,
    /// How many early calls may be unadopted at once. Wasted ones are never refunded.
    pub speculative: u64,
    /// The largest encoded result.
    pub result_bytes: u64,
    /// Whether anything may start early.
    pub early: bool,
    /// Whether equal calls share work where their contract allows.
    pub sharing: bool,
    /// Whether demand goes ahead of early work, in place of first come, first served.
    pub promotion: bool,
    /// Whether the tools give recorded outcomes, whose messages are complete.
    pub replay: bool,
    /// Whether it is a cell, which can be suspended.
    pub suspends: bool,
    /// How long its hook may take over one call.
    pub approval_timeout: Duration,
}

/// Names a job within its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId(pub(crate) usize);

pub(crate) type Outcome = Result<Arc<Delivery>, Failure>;

#[derive(Default)]
pub(crate) struct Table {
    pub jobs: Vec<Job>,
    /// The candidates for each call, oldest first: the first stands for the next such call, and so on.
    pub queues: HashMap<Key, VecDeque<JobId>>,
    pub ledger: Ledger,
    pub effects: Effects,
    /// The snapshot that each [`Site::world`] is bound to, and the point in the order at which it was asked for.
    pub snapshots: HashMap<String, (String, u64)>,
    pub unadopted: u64,
    pub attempts: u64,
    /// Why calls that were foreseen have no candidate.
    pub reasons: HashMap<Key, Reason>,
    /// The point in the order at which the last silent read was made.
    pub last_read: u64,
    pub open_calls: usize,
    pub warmed: u64,
    /// The program will make no more calls.
    pub is_ending: bool,
    /// In a run that can be suspended, the open calls, by their entries in the ledger.
    pub progress: BTreeMap<usize, Progress>,
    /// Present while a resumed cell repeats what it did before.
    pub repetition: Option<Repetition>,
}

/// How far an open call has come.
pub(crate) enum Progress {
    Begun,
    Awaiting(Arc<Work>),
    Ended(Outcome),
}

pub(crate) struct Repetition {
    /// Gives the outcome that the nth call had, unless that was still open.
    pub outcome: Box<dyn Fn(usize) -> Option<Answer> + Send>,
    /// The calls that were, each with its entry in the ledger.
    pub deferred: Vec<(JobId, usize, Arguments, oneshot::Sender<Outcome>)>,
}

pub(crate) struct Job {
    pub state: JobState,
    pub candidate: Option<Candidate>,
    pub call: Option<OpenCall>,
}

/// Work that a job may adopt.
pub(crate) struct Candidate {
    pub tool: ToolId,
    pub key: Key,
    pub args: Arguments,
    pub line: u32,
    pub flight: Flight,
    /// Its entries in the ledger. There are none if the flight had been sent when it was joined.
    pub records: Range<usize>,
    /// Whether another job made the flight.
    pub joined: bool,
    /// Whether other jobs can keep the flight going.
    pub shareable: bool,
    /// Whether it counts against the budget for early work.
    pub charged: bool,
    /// The scout started it, and nobody else counts on it.
    pub scouted: bool,
    pub claim: Arc<Claim>,
    pub watcher: Option<AbortHandle>,
}

pub(crate) struct OpenCall {
    pub record: usize,
    pub outcome: MaybeDone<oneshot::Receiver<Outcome>>,
}

impl Table {
    /// Moves a job on. A task may outlive its run's table for an instant, and then finds no job.
    pub fn step(&mut self, id: JobId, event: Event) {
        if let Some(job) = self.jobs.get_mut(id.0) {
            let next = job.state.after(event);
            debug_assert!(next.is_ok(), "{:?} after {event:?}", job.state);
            job.state = next.unwrap_or(job.state);
        }
    }

    pub fn set_fate(&mut self, records: Range<usize>, fate: Fate) {
        self.ledger.physical.get_mut(records).into_iter().flatten().for_each(|record| record.fate = fate);
    }

    /// The snapshot that a tool's calls are bound to, unless the run has written to its footprint since.
    pub fn bound_snapshot(&self, site: &Site<'_>) -> Option<String> {
        self.snapshots.get(site.world).filter(|(_, order)| *order > site.barrier).map(|(name, _)| name.clone())
    }

    /// Each candidate, oldest first.
    pub fn candidates(&self) -> Vec<(JobId, &Candidate)> {
        let with_candidate = |id: &JobId| Some((*id, self.jobs[id.0].candidate.as_ref()?));
        let mut all: Vec<_> = self.queues.values().flatten().filter_map(with_candidate).collect();
        all.sort_unstable_by_key(|(id, _)| id.0);
        all
    }

    pub fn has_room(&self, policy: &Policy) -> bool {
        self.repetition.is_none()
            && !self.is_ending
            && self.unadopted < policy.speculative
            && (self.ledger.calls.len() as u64) < policy.calls
            && self.attempts < policy.speculative.saturating_mul(ATTEMPTS_PER_EARLY_CALL).saturating_add(policy.calls)
    }

    pub fn note_reason(&mut self, key: Key, reason: Reason) {
        if self.reasons.len() < MAX_REASONS || self.reasons.contains_key(&key) {
            self.reasons.insert(key, reason);
        }
    }

    /// Makes the first of the scout's candidates for a call somebody else's.
    pub fn take_over(&mut self, key: Key) -> Option<JobId> {
        let mut queue = self.queues.get(&key)?.iter().copied();
        queue.find(|id| self.jobs[id.0].candidate.as_mut().is_some_and(|it| std::mem::take(&mut it.scouted)))
    }

    pub fn take_candidate(&mut self, id: JobId) -> Option<Candidate> {
        let candidate = self.jobs[id.0].candidate.take()?;
        candidate.claim.release();
        Some(candidate)
    }

    pub fn cancel(&mut self, id: JobId, fate: Option<Fate>) -> Option<Candidate> {
        if !self.jobs[id.0].state.is_preparing() {
            return None;
        }
        self.step(id, Event::Cancel);
        let mut candidate = self.take_candidate(id)?;
        self.queues.entry(candidate.key).or_default().retain(|other| *other != id);
        if let Some(fate) = fate {
            self.set_fate(candidate.records.clone(), fate);
        }
        if candidate.flight.is_unsent() && !candidate.shareable {
            self.unadopted -= candidate.refund();
        }
        Some(candidate)
    }
}

impl Candidate {
    /// What goes back to the budget for early work. It is given once.
    pub fn refund(&mut self) -> u64 {
        std::mem::take(&mut self.charged).into()
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        self.claim.release();
        if let Some(watcher) = &self.watcher {
            watcher.abort();
        }
    }
}
