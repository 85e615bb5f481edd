//! The calls that the scout expects, in program order, and the candidates started for them.
//!
//! A call is known by its tool, its arguments and how many equal calls come before it in the run, so passes and the
//! real run agree on it however far each has come.

use std::collections::{HashMap, HashSet, VecDeque};

use pysolate_abi::ToolId;
use pysolate_jobs::{Hint, JobId, Jobs};

/// A tool's guesses stop once this many more of them have gone stale than have been used.
const STALE_ALLOWANCE: u64 = 4;
/// Wants that wait for a write are looked past, up to so many times the window.
const MAX_WINDOWS: usize = 4;

/// A tool, and the digest of its arguments.
pub(super) type Key = (ToolId, [u8; 32]);
/// The run's nth call with a key.
pub(super) type CallId = (Key, usize);

pub(super) struct Want {
    pub hint: Hint,
    pub nth: usize,
    /// The write that must have ended before it starts.
    pub after: Option<CallId>,
    /// It holds only until the run's next write.
    pub is_bet: bool,
}

#[derive(Default)]
pub(super) struct Findings {
    /// The calls that have no result yet.
    pub wants: Vec<Want>,
    /// How often the pass made each call, from the start of the program.
    pub counts: HashMap<Key, usize>,
}

#[derive(Default)]
pub(super) struct Board {
    /// For each key, the real run's calls, by their places in the journal.
    called: HashMap<Key, Vec<usize>>,
    /// The places of those that have no outcome yet.
    open: Vec<usize>,
    pub reads: usize,
    writes: usize,
    pub writes_by_tool: HashMap<ToolId, usize>,
    wants: VecDeque<Want>,
    ever_wanted: HashSet<CallId>,
    started: HashMap<JobId, CallId>,
    tallies: HashMap<ToolId, Tally>,
    budget: usize,
    /// How many of the first wants may be started.
    window: usize,
    pub hints: u64,
    pub stale: u64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    used: u64,
    stale: u64,
}

impl Want {
    fn id(&self) -> CallId {
        ((self.hint.tool, self.hint.args.digest()), self.nth)
    }
}

impl Board {
    pub fn new(budget: u64) -> Self {
        Self { budget: usize::try_from(budget).unwrap_or(usize::MAX), ..Self::default() }
    }

    /// While there may be calls that no pass has seen, half of the budget is left for those.
    pub fn blind_window(&self) -> usize {
        self.budget.div_ceil(2)
    }

    /// The real run's calls with a key, by their places in the journal.
    pub fn places(&self, key: Key) -> &[usize] {
        self.called.get(&key).map_or(&[], Vec::as_slice)
    }

    /// How many calls the real run has made.
    pub fn made(&self) -> usize {
        self.reads + self.writes
    }

    /// How many of its first calls have their outcomes.
    pub fn behind(&self) -> usize {
        self.open.first().copied().unwrap_or(self.made())
    }

    /// The place of a call that has its outcome.
    pub fn ended(&self, (key, nth): CallId) -> Option<usize> {
        self.places(key).get(nth).copied().filter(|place| !self.open.contains(place))
    }

    /// Notes a call of the real run, and says whether a pass foresaw it.
    pub fn called(&mut self, key: Key, place: usize, job: JobId, is_write: bool) -> bool {
        let id = (key, self.places(key).len());
        self.called.entry(key).or_default().push(place);
        self.open.push(place);
        *if is_write { &mut self.writes } else { &mut self.reads } += 1;
        if self.started.remove(&job).is_some() {
            self.tallies.entry(key.0).or_default().used += 1;
        }
        // The wants before it are ones that the real run has gone past.
        if let Some(index) = self.wants.iter().take(self.budget).position(|want| want.id() == id) {
            self.wants.drain(..=index);
        }
        if is_write {
            *self.writes_by_tool.entry(key.0).or_default() += 1;
            self.wants.retain(|want| !want.is_bet);
        }
        self.ever_wanted.contains(&id)
    }

    pub fn returned(&mut self, place: usize) {
        self.open.retain(|other| *other != place);
    }

    fn is_due(&self, want: &Want) -> bool {
        want.after.is_none_or(|write| self.ended(write).is_some())
    }

    /// Starts a call that is due, unless it has been made or has a candidate that the run's writes have left good.
    pub fn start(&mut self, want: &Want, jobs: &Jobs) {
        let ((key, nth), hint) = (want.id(), &want.hint);
        let Some(ahead) = nth.checked_sub(self.places(key).len()).filter(|_| self.is_due(want)) else { return };
        let Tally { used, stale } = self.tallies.get(&hint.tool).copied().unwrap_or_default();
        if !hint.same_path && stale > STALE_ALLOWANCE + used {
            return;
        }
        while let Some(job) = jobs.candidate(hint.tool, &hint.args, ahead) {
            if self.writes == 0 || !jobs.is_outdated(job) || !jobs.discard_if_stale(job) {
                return;
            }
            self.started.remove(&job);
        }
        let Some(job) = jobs.prepare(hint.clone()) else { return };
        self.started.insert(job, (key, nth));
        self.hints += 1;
    }

    /// Starts what the window and the budget allow.
    pub fn feed(&mut self, jobs: &Jobs) {
        let (wants, mut room) = (std::mem::take(&mut self.wants), self.window);
        for want in wants.iter().take(room.saturating_mul(MAX_WINDOWS)) {
            if room > 0 && self.is_due(want) {
                room -= 1;
                self.start(want, jobs);
            }
        }
        self.wants = wants;
    }

    /// Takes a pass's findings, and says whether it found a new call. `blind` is absent if the pass was cut short.
    pub fn post(&mut self, Findings { wants, counts }: Findings, blind: Option<bool>, jobs: &Jobs) -> bool {
        if blind.is_some() {
            let unasked = |_: &JobId, (key, nth): &mut CallId| counts.get(key).is_none_or(|count| *nth >= *count);
            let mut stale: Vec<_> = self.started.extract_if(unasked).collect();
            stale.retain(|(job, _)| jobs.discard_hinted(*job));
            self.stale += stale.len() as u64;
            stale.into_iter().for_each(|(_, ((tool, _), _))| self.tallies.entry(tool).or_default().stale += 1);
        }
        let known = self.ever_wanted.len();
        self.ever_wanted.extend(wants.iter().map(Want::id));
        self.wants = wants.into_iter().filter(|want| want.nth >= self.places(want.id().0).len()).collect();
        self.window = if blind == Some(false) { self.budget } else { self.blind_window() };
        self.feed(jobs);
        self.ever_wanted.len() > known
    }
}
