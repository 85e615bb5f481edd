//! The effects and sleeps that a run has had, so that it reads its own writes, and gets news when it asks again.

use std::collections::HashMap;

use pysolate_contract::{Arguments, Footprint, PartMap, Parts, ToolDef};

use crate::share::Key;

#[derive(Debug, Default)]
pub(crate) struct Effects {
    parts: PartMap<PartEffects>,
    pub last_file_write: u64,
    last_sleep: u64,
    pub sleeps: u64,
    /// Where in the order each leased call was first made.
    first_asked: HashMap<Key, u64>,
}

#[derive(Debug, Default)]
struct PartEffects {
    /// Effects in flight, and those whose outcome will never be known: they may still land.
    unsettled: u64,
    last_finished: u64,
    line: u32,
}

/// A read reflects the run's effects only if it was sent after this point in the order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Barrier {
    pub order: u64,
    /// That of the write, or 0.
    pub line: u32,
}

impl Effects {
    pub fn begin(&mut self, parts: &Parts<'_>, line: u32) {
        self.parts.update(parts, |part| (part.unsettled, part.line) = (part.unsettled + 1, line));
    }

    /// Records that an effect is known to be over, whether it succeeded or not.
    pub fn settle(&mut self, parts: &Parts<'_>, order: u64) {
        self.parts.update(parts, |it| (it.unsettled, it.last_finished) = (it.unsettled.saturating_sub(1), order));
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

    /// Without arguments, it holds for any call of the tool.
    pub fn barrier(&self, tool: &ToolDef, args: Option<&Arguments>) -> Barrier {
        let is_apart = matches!(&tool.contract.footprint, Footprint::Only(names) if names.is_empty());
        let files = Barrier { order: if is_apart { 0 } else { self.last_file_write }, line: 0 };
        if self.parts.is_empty() {
            return files;
        }
        let barrier = |it: &PartEffects| Barrier {
            order: if it.unsettled > 0 { u64::MAX } else { it.last_finished },
            line: it.line,
        };
        self.parts.overlapping(&tool.touches(args)).map(barrier).fold(files, Barrier::max)
    }
}
