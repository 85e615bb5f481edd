//! What a journal has gained since some point, so that a suspended cell stores each entry once.
//!
//! Saved sessions store it by position, so a change to a field needs a new session format.

use serde::{Deserialize, Serialize};

use crate::journal::{CallEntry, CallOutcome, FileEntry, Journal};

/// A point in a journal.
#[derive(Default)]
pub struct Mark {
    /// Each track's length, in the order of an increment's fields.
    pub lengths: [usize; 8],
    /// The calls that had no outcome.
    open: Vec<usize>,
}

/// The entries after a mark.
#[derive(Serialize, Deserialize)]
pub struct Increment {
    wall_clock: Vec<u64>,
    monotonic_clock: Vec<u64>,
    random: Vec<Vec<u8>>,
    stdin: Vec<Vec<u8>>,
    files: Vec<FileEntry>,
    calls: Vec<CallEntry>,
    wakes: Vec<Option<u32>>,
    own_modules: Vec<String>,
    /// Those of earlier calls, by their positions.
    outcomes: Vec<(usize, CallOutcome)>,
}

impl Journal {
    /// Its present end.
    pub fn mark(&self) -> Mark {
        let Self { wall_clock, monotonic_clock, random, stdin, files, calls, wakes, own_modules, .. } = self;
        let lengths = [
            wall_clock.len(),
            monotonic_clock.len(),
            random.len(),
            stdin.len(),
            files.len(),
            calls.len(),
            wakes.len(),
            own_modules.len(),
        ];
        Mark { lengths, open: (0..calls.len()).filter(|at| calls[*at].outcome.is_none()).collect() }
    }

    /// What it has gained since it had this mark.
    pub fn since(&self, Mark { lengths, open }: &Mark) -> Increment {
        let [wall_clock, monotonic_clock, random, stdin, files, calls, wakes, own_modules] = *lengths;
        Increment {
            wall_clock: self.wall_clock[wall_clock..].into(),
            monotonic_clock: self.monotonic_clock[monotonic_clock..].into(),
            random: self.random[random..].into(),
            stdin: self.stdin[stdin..].into(),
            files: self.files[files..].into(),
            calls: self.calls[calls..].into(),
            wakes: self.wakes[wakes..].into(),
            own_modules: self.own_modules[own_modules..].into(),
            outcomes: open.iter().filter_map(|&at| Some((at, self.calls[at].outcome.clone()?))).collect(),
        }
    }

    /// Adds an increment.
    pub fn extend(&mut self, increment: Increment) {
        for (at, outcome) in increment.outcomes {
            self.calls.get_mut(at).into_iter().zip([outcome]).for_each(|(call, outcome)| call.outcome = Some(outcome));
        }
        self.wall_clock.extend(increment.wall_clock);
        self.monotonic_clock.extend(increment.monotonic_clock);
        self.random.extend(increment.random);
        self.stdin.extend(increment.stdin);
        self.files.extend(increment.files);
        self.calls.extend(increment.calls);
        self.wakes.extend(increment.wakes);
        self.own_modules.extend(increment.own_modules);
    }
}
