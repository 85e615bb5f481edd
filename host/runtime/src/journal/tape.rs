//! One guest's access to a journal: the real run writes it, and a scout or a replay plays it back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use pysolate_recording::Journal;
use pysolate_sandbox::{Limit, Stop};
use tokio::sync::Notify;

/// A recording holds at most this much, and a journal that only a scout reads at most the second.
pub(crate) const MAX_RECORDED: usize = 256 << 20;
const MAX_NOTED: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Writes what a scout needs.
    Note,
    /// Writes everything.
    Record,
    /// Plays back what there is, and then goes on live.
    Scout,
    /// Plays back, and halts where the journal has no answer.
    Replay,
}

/// Why playback cannot go on.
#[derive(Clone, Debug)]
pub(crate) struct Halt {
    /// The journal has no more entries of a kind, as opposed to a different one.
    pub exhausted: bool,
    pub message: String,
}

pub(crate) struct Tape {
    journal: Arc<Mutex<Journal>>,
    pub mode: Mode,
    pub(super) heads: Mutex<Heads>,
    /// A scout has been given something that the real run has not.
    unreplayed: AtomicBool,
    /// It plays back as in a replay, until a resumed cell is where it was suspended.
    catching_up: AtomicBool,
    pub halt: OnceLock<Halt>,
    halted: Notify,
}

/// How much of each track has been played.
#[derive(Default)]
pub(super) struct Heads {
    pub wall_clock: usize,
    pub monotonic_clock: usize,
    pub random: usize,
    pub stdin: usize,
    pub files: usize,
    pub wakes: usize,
    /// The last reading of the monotonic clock, and the sleeps that have been skipped since.
    pub monotonic_now: u64,
}

impl Tape {
    pub fn new(journal: Arc<Mutex<Journal>>, mode: Mode) -> Arc<Self> {
        let (heads, unreplayed, catching_up, halt, halted) = Default::default();
        Arc::new(Self { journal, mode, heads, unreplayed, catching_up, halt, halted })
    }

    /// A scout's view of the journal that this tape is writing.
    pub fn for_scout(&self) -> Arc<Self> {
        Self::new(self.journal.clone(), Mode::Scout)
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock()
    }

    pub fn is_playing(&self) -> bool {
        self.mode == Mode::Scout || self.is_repeating()
    }

    /// Whether the program must do just what the journal says.
    pub fn is_repeating(&self) -> bool {
        self.mode == Mode::Replay || self.is_catching_up()
    }

    pub fn is_catching_up(&self) -> bool {
        self.catching_up.load(Ordering::Relaxed)
    }

    /// Gives a tape that records the journal of a suspended cell, which it first plays back.
    pub fn resume(&self, journal: Journal) {
        *self.journal() = journal;
        self.catching_up.store(true, Ordering::Relaxed);
    }

    /// Ends that playback, if all has been played.
    pub fn catch_up(&self, calls: usize) -> Result<(), Stop> {
        let played = {
            let Heads { wall_clock, monotonic_clock, random, stdin, files, wakes, .. } = *self.heads.lock();
            [wall_clock, monotonic_clock, random, stdin, files, calls, wakes]
        };
        if !self.journal().mark().lengths.starts_with(&played) {
            return Err(self.stop(false, "the program comes to its question sooner than it did".into()));
        }
        self.catching_up.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Describes the first one that playback has not come to.
    pub fn unplayed_file_operation(&self) -> Option<String> {
        let played = self.heads.lock().files;
        self.journal().files.get(played).map(|entry| format!("the program never does {:.200?}", entry.request))
    }

    pub fn went_live(&self) -> bool {
        self.unreplayed.load(Ordering::Relaxed)
    }

    /// Completes when playback cannot go on. Its guest is then as one that has run out of time.
    pub async fn halted(&self) -> Stop {
        self.halted.notified().await;
        Limit::Time.into()
    }

    pub fn stop(&self, exhausted: bool, message: String) -> Stop {
        self.halt.get_or_init(|| Halt { exhausted, message });
        self.halted.notify_one();
        Limit::Time.into()
    }

    pub(super) fn room(&self) -> usize {
        if self.mode == Mode::Record { MAX_RECORDED } else { MAX_NOTED }
    }

    pub(super) fn keep<T>(&self, track: fn(&mut Journal) -> &mut Vec<T>, extra_bytes: usize, entry: T) {
        let journal = &mut *self.journal();
        if journal.has_room(self.room(), size_of::<T>() + extra_bytes) {
            track(journal).push(entry);
        }
    }

    /// The next entry of a track. Only a scout gets none.
    pub(super) fn play<T: Clone>(
        &self,
        track: fn(&Journal) -> &[T],
        head: &mut usize,
        what: &str,
    ) -> Result<Option<T>, Stop> {
        let entry = track(&self.journal()).get(*head).cloned();
        *head += 1;
        match entry {
            None if self.is_repeating() => {
                Err(self.stop(true, format!("the program {what} more often than the recorded run did")))
            }
            None => {
                self.unreplayed.store(true, Ordering::Relaxed);
                Ok(None)
            }
            entry => Ok(entry),
        }
    }
}
