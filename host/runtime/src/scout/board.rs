//! The calls that the scout expects, in program order, and the candidates started for them.
//!
//! A call is known by its tool, its arguments and how many equal calls come before it in the run, so passes and the
//! real run agree on it however far each has come.

use std::collections::{HashMap, HashSet, VecDeque};

use pysolate_abi::ToolId;
use pysolate_jobs::{Hint, JobId, Jobs};

/// A tool's guesses stop once this many more of them have gone stale than have been used.
const STALE_ALLOWANCE: u64 = 4;

/// A tool, and the digest of its arguments.
pub(super) type Key = (ToolId, [u8; 32]);

/// The run's `nth` call with a key.
pub(super) struct Want {
    pub hint: Hint,
    pub nth: usize,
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
    wants: VecDeque<Want>,
    ever_wanted: HashSet<(Key, usize)>,
    started: HashMap<JobId, (Key, usize)>,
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
    fn id(&self) -> (Key, usize) {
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

    /// Notes a call of the real run, and says whether a pass foresaw it.
    pub fn called(&mut self, key: Key, place: usize, job: JobId) -> bool {
        let id = (key, self.places(key).len());
        self.called.entry(key).or_default().push(place);
        if self.started.remove(&job).is_some() {
            self.tallies.entry(key.0).or_default().used += 1;
        }
        // The wants before it are ones that the real run has gone past.
        if let Some(index) = self.wants.iter().take(self.budget).position(|want| want.id() == id) {
            self.wants.drain(..=index);
        }
        self.ever_wanted.contains(&id)
    }

    /// Starts a call, unless it has been made or has a candidate.
    pub fn start(&mut self, want: &Want, jobs: &Jobs) {
        let ((key, nth), hint) = (want.id(), &want.hint);
        let Some(ahead) = nth.checked_sub(self.places(key).len()) else { return };
        let Tally { used, stale } = self.tallies.get(&hint.tool).copied().unwrap_or_default();
        if jobs.candidate(hint.tool, &hint.args, ahead).is_some() || !hint.same_path && stale > STALE_ALLOWANCE + used {
            return;
        }
        let Some(job) = jobs.prepare(hint.clone()) else { return };
        self.started.insert(job, (key, nth));
        self.hints += 1;
    }

    /// Starts what the window and the budget allow.
    pub fn feed(&mut self, jobs: &Jobs) {
        let wants = std::mem::take(&mut self.wants);
        wants.iter().take(self.window).for_each(|want| self.start(want, jobs));
        self.wants = wants;
    }

    /// Takes a pass's findings, and says whether it found a new call. `blind` is absent if the pass was cut short.
    pub fn post(&mut self, Findings { wants, counts }: Findings, blind: Option<bool>, jobs: &Jobs) -> bool {
        if blind.is_some() {
            let unasked = |_: &JobId, (key, nth): &mut (Key, usize)| counts.get(key).is_none_or(|count| *nth >= *count);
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
