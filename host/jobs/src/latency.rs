//! How long a tool takes, and whether its provider has begun to queue.

use std::time::Duration;

/// A smaller rise than this is the Host's own jitter.
const NOISE: Duration = Duration::from_millis(5);

/// Moving averages of a tool's calls.
#[derive(Default)]
pub(crate) struct Latency {
    recent: Option<Duration>,
    /// Of the first call, and of those that ended while no more than one program was waiting.
    unloaded: Option<Duration>,
}

impl Latency {
    pub fn recent(&self) -> Option<Duration> {
        self.recent
    }

    pub fn observe(&mut self, took: Duration, uncontended: bool) {
        let fold = |average: Option<Duration>, weight| average.map_or(took, |it| (it * (weight - 1) + took) / weight);
        self.recent = Some(fold(self.recent, 4));
        if uncontended || self.unloaded.is_none_or(|unloaded| took < unloaded / 2) {
            self.unloaded = Some(fold(self.unloaded, 8));
        }
    }

    /// Whether calls take half as long again as they do without load.
    pub fn is_congested(&self) -> bool {
        self.recent.zip(self.unloaded).is_some_and(|(recent, unloaded)| recent > unloaded * 3 / 2 + NOISE)
    }
}
