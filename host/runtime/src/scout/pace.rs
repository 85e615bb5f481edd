//! Decides when another pass is worth its cost.
//!
//! Invariant: a run's scout takes processor time at most in proportion to the run's own time, calls and waits.

use std::collections::HashSet;
use std::time::Duration;

use pysolate_abi::ToolId;
use tokio::time::Instant;

/// Rewritten code takes about this many times as long as the program's own.
const SLOWDOWN: u32 = 4;
/// A pass may take this long beyond twice the time that it needs to catch up with the real run.
const PASS_ALLOWANCE: Duration = Duration::from_millis(500);
/// All passes together may take that too, and this much for each result.
const ALLOWANCE_PER_RESULT: Duration = Duration::from_micros(250);
/// They may also take one part in so many of the time that the real run has waited.
const WAIT_SHARE: u32 = 10;
/// Catching up may take this long beyond the time that the real run has spent waiting.
const CATCH_UP: Duration = Duration::from_millis(200);
/// After this many passes in a row that found nothing, each waits for twice as many results as the last.
const FREE_PASSES: u32 = 2;
/// A call that takes this long leaves time for a pass.
const SLOW: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Pace {
    /// Since when the real run has been waiting on a tool.
    blocked: Option<Instant>,
    waited: Duration,
    results: u32,
    /// How many results there were when the last pass began.
    seen: Option<u32>,
    fruitless: u32,
    /// The last pass saw every call to the end of the program, and the real run has made no other.
    settled: bool,
    /// A pass has found calls since a surprise last reset the back-off.
    productive: bool,
    lines: HashSet<u32>,
    /// The tool of the real run's last call.
    awaited: Option<ToolId>,
    /// That tool is not known to be quick.
    slow: bool,
}

impl Pace {
    pub fn cap(real_cpu: Duration) -> Duration {
        PASS_ALLOWANCE + real_cpu * 2 * SLOWDOWN
    }

    pub fn called(&mut self, tool: ToolId, line: u32, foreseen: bool, latency: Option<Duration>) {
        self.awaited = Some(tool);
        self.slow = latency.is_none_or(|latency| latency >= SLOW);
        let new_site = self.lines.insert(line);
        self.settled &= foreseen;
        if new_site || !foreseen && std::mem::take(&mut self.productive) {
            self.fruitless = 0;
        }
    }

    pub fn blocked(&mut self) {
        self.blocked = Some(Instant::now());
    }

    pub fn awaited(&self) -> Option<ToolId> {
        self.awaited
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    /// Whether a pass has no results to gather first, and no reason to see if the call ends at once.
    pub fn is_first_slow_wait(&self) -> bool {
        self.slow && self.seen.is_none() && self.results == 0
    }

    pub fn returned(&mut self) {
        self.waited += self.blocked.take().map_or(Duration::ZERO, |since| since.elapsed());
        self.landed();
    }

    pub fn landed(&mut self) {
        self.results = self.results.saturating_add(1);
    }

    pub fn is_due(&self, real_cpu: Duration, spent: Duration) -> bool {
        let needed = 1 << self.fruitless.saturating_sub(FREE_PASSES).min(20);
        self.is_blocked()
            && !self.settled
            && self.seen.is_none_or(|seen| self.results - seen >= needed)
            && real_cpu * SLOWDOWN <= CATCH_UP + self.waited
            && spent <= Self::cap(real_cpu) + ALLOWANCE_PER_RESULT * self.results + self.waited / WAIT_SHARE
    }

    pub fn begin_pass(&mut self) {
        self.seen = Some(self.results);
    }

    pub fn end_pass(&mut self, fruitful: bool, blind: bool) {
        self.fruitless = if fruitful { 0 } else { self.fruitless + 1 };
        self.productive |= fruitful;
        self.settled = !blind;
    }
}
