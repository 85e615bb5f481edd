//! A tape as its guest's environment.

use std::task::{Poll, ready};
use std::time::Duration;

use pysolate_recording::{FileEntry, Version};
use pysolate_sandbox::{Clock, Environment, Stop};

use super::tape::{Mode, Tape};

/// How far each reading moves a scout's monotonic clock, once it is past the real run's.
const LIVE_STEP: u64 = 10_000;

impl Environment for Tape {
    /// Processor time is on the monotonic clock's track.
    fn clock(&self, clock: Clock, live: u64) -> Result<u64, Stop> {
        let heads = &mut *self.heads.lock();
        let played = match (self.is_playing(), clock) {
            (false, Clock::Wall) => return Ok(live).inspect(|_| self.keep(|it| &mut it.wall_clock, 0, live)),
            (false, _) => return Ok(live).inspect(|_| self.keep(|it| &mut it.monotonic_clock, 0, live)),
            (true, Clock::Wall) => self.play(|it| &it.wall_clock, &mut heads.wall_clock, "reads the time")?,
            (true, _) => self.play(|it| &it.monotonic_clock, &mut heads.monotonic_clock, "reads the clock")?,
        };
        if clock != Clock::Monotonic {
            return Ok(played.unwrap_or(live));
        }
        heads.monotonic_now = played.unwrap_or(heads.monotonic_now.saturating_add(LIVE_STEP));
        Ok(heads.monotonic_now)
    }

    /// Playback does not sleep. Its clock jumps.
    fn skips_sleep(&self, wake: &dyn Fn(u64) -> u64) -> bool {
        let now = &mut self.heads.lock().monotonic_now;
        *now = wake(*now).max(*now);
        self.is_playing()
    }

    fn random(&self, live: Vec<u8>) -> Result<Vec<u8>, Stop> {
        if !self.is_playing() {
            self.keep(|journal| &mut journal.random, live.len(), live.clone());
            return Ok(live);
        }
        match self.play(|journal| &journal.random, &mut self.heads.lock().random, "draws random bytes")? {
            Some(bytes) if bytes.len() != live.len() => {
                let (now, then) = (live.len(), bytes.len());
                Err(self
                    .stop(false, format!("the program draws {now} random bytes where the recorded run drew {then}")))
            }
            played => Ok(played.unwrap_or(live)),
        }
    }

    /// Not even a scout can go on without input. It waits until its halt ends it.
    fn input(&self, live: &mut dyn FnMut() -> Poll<Vec<u8>>) -> Poll<Vec<u8>> {
        if !self.is_playing() {
            let bytes = ready!(live());
            self.keep(|journal| &mut journal.stdin, bytes.len(), bytes.clone());
            return Poll::Ready(bytes);
        }
        let played = self.play(|journal| &journal.stdin, &mut self.heads.lock().stdin, "reads its input");
        let played =
            played.and_then(|it| it.ok_or_else(|| self.stop(true, "the real run has not read this far".into())));
        played.map_or(Poll::Pending, Poll::Ready)
    }

    fn wake(&self, count: usize, timeout: Option<Duration>) -> Option<Result<Option<u32>, Stop>> {
        let is_the_last = self.is_catching_up() && self.heads.lock().wakes == self.journal().wakes.len();
        (self.is_playing() && !is_the_last).then(|| {
            let played = self.play(|journal| &journal.wakes, &mut self.heads.lock().wakes, "waits for its threads")?;
            match (played.unwrap_or(Some(0)), timeout) {
                (Some(first), _) if (first as usize) < count => Ok(Some(first)),
                (None, Some(_)) => Ok(None),
                _ => Err(self.stop(false, "the program waits for other calls than the recorded run did".into())),
            }
        })
    }

    fn woke(&self, first: Option<u32>) {
        self.keep(|journal| &mut journal.wakes, 0, first);
    }

    /// A scout has files of its own.
    fn watches_files(&self) -> bool {
        matches!(self.mode, Mode::Record | Mode::Replay)
    }

    fn file(&self, request: String, live: &mut dyn FnMut() -> Vec<u8>) -> Result<Vec<u8>, Stop> {
        if !self.is_playing() {
            let answer = live();
            let size = request.len() + answer.len();
            self.keep(|journal| &mut journal.files, size, FileEntry { request, answer: answer.clone() });
            return Ok(answer);
        }
        let what = format!("uses files (now {request:?})");
        let entry = self.play(|journal| &journal.files, &mut self.heads.lock().files, &what)?;
        let FileEntry { request: then, mut answer } = entry.ok_or_else(|| self.stop(true, what))?;
        if then != request {
            return Err(self.stop(false, format!("the program does {request:?} where the recorded run did {then:?}")));
        }
        // Version 1 lacks the mode at the end of a `stat`. Any other answer has ended by then.
        answer.extend((self.journal().version == Version::One).then_some(0));
        Ok(answer)
    }

    /// The answer has no place in the order, so that an edit may add or move an import.
    fn has_module(&self, name: &str, live: &dyn Fn() -> bool) -> bool {
        let recorded = || self.journal().own_modules.iter().any(|own| own == name);
        let found = if self.is_repeating() { recorded() } else { live() };
        if found && self.mode == Mode::Record && !recorded() {
            self.keep(|journal| &mut journal.own_modules, name.len(), name.to_owned());
        }
        found
    }
}
