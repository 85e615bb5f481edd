//! How long a tool takes, and whether its provider has begun to queue.

use std::time::Duration;

/// A smaller rise than this is the Host's own jitter.
const NOISE: Duration = Duration::from_millis(2);

/// The room for guesses grows by this much with each answer, and halves instead once answers begin to slow.
const GUESSES_PER_ANSWER: f64 = 0.125;

/// Moving averages of a tool's calls.
#[derive(Default)]
pub(crate) struct Latency {
    recent: Option<Duration>,
    /// Of the first call, and of those that were sent alone.
    unloaded: Option<Duration>,
    guesses: f64,
}

impl Latency {
    pub fn recent(&self) -> Option<Duration> {
        self.recent
    }

    pub fn observe(&mut self, took: Duration, alone: bool) {
        let fold = |average: Option<Duration>, weight| average.map_or(took, |it| (it * (weight - 1) + took) / weight);
        self.recent = Some(fold(self.recent, 4));
        if alone || self.unloaded.is_none_or(|unloaded| took < unloaded / 2) {
            self.unloaded = Some(fold(self.unloaded, 8));
        }
        self.guesses = if self.is_slower_by(8) { self.guesses / 2.0 } else { self.guesses + GUESSES_PER_ANSWER };
    }

    /// How many guesses the provider has shown that it has room for.
    pub fn room_for_guesses(&self) -> usize {
        self.guesses as usize
    }

    /// Whether calls take half as long again as they do without load.
    pub fn is_congested(&self) -> bool {
        self.is_slower_by(2)
    }

    /// By one part in this many.
    fn is_slower_by(&self, parts: u32) -> bool {
        self.recent.zip(self.unloaded).is_some_and(|(recent, unloaded)| recent > unloaded + unloaded / parts + NOISE)
    }
}
