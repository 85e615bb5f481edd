//! The effects and sleeps that a run has had, so that it reads its own writes, and gets news when it asks again.

use std::collections::HashMap;

use pysolate_abi::ToolId;
use pysolate_contract::{Footprint, Toolset};

use crate::share::Key;

#[derive(Debug, Default)]
pub(crate) struct Effects {
    tools: HashMap<ToolId, ToolEffects>,
    pub last_file_write: u64,
    last_sleep: u64,
    pub sleeps: u64,
    /// Where in the order each leased call was first made.
    first_asked: HashMap<Key, u64>,
}

#[derive(Debug, Default)]
struct ToolEffects {
    /// Effects in flight, and those whose outcome will never be known: they may still land.
    unsettled: u64,
    last_finished: u64,
}

impl Effects {
    pub fn begin(&mut self, tool: ToolId) {
        self.tools.entry(tool).or_default().unsettled += 1;
    }

    /// Records that an effect is known to be over, whether it succeeded or not.
    pub fn settle(&mut self, tool: ToolId, order: u64) {
        let effects = self.tools.entry(tool).or_default();
        effects.unsettled = effects.unsettled.saturating_sub(1);
        effects.last_finished = order;
    }

    pub fn wrote_file(&mut self, order: u64) {
        self.last_file_write = order;
    }

    pub fn asked(&mut self, key: Key, order: u64) {
        self.first_asked.entry(key).or_insert(order);
    }

    pub fn slept(&mut self, order: u64) {
        (self.last_sleep, self.sleeps) = (order, self.sleeps + 1);
    }

    /// A call that repeats one from before a sleep is asking what changed, so its request must come after this point.
    pub fn repeat_barrier(&self, key: Key) -> u64 {
        if self.first_asked.get(&key).is_some_and(|first| *first < self.last_sleep) { self.last_sleep } else { 0 }
    }

    /// A read of `footprint` reflects the run's effects only if it was sent after this point in the order.
    pub fn barrier(&self, footprint: &Footprint, tools: &Toolset) -> u64 {
        let files = if footprint.overlaps(&Footprint::Everything) { self.last_file_write } else { 0 };
        let overlapping = self.tools.iter().filter(|(tool, _)| tools[**tool].contract.footprint.overlaps(footprint));
        let points =
            overlapping.map(|(_, effects)| if effects.unsettled > 0 { u64::MAX } else { effects.last_finished });
        points.fold(files, u64::max)
    }
}
