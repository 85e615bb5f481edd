//! One guest's access to a journal: the real run writes it, and a scout or a replay plays it back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, ToolDef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::{CallEntry, CallOutcome, FileEntry, Journal, MAX_RECORDED, MAX_SCOUTED, Version};
use crate::lock;

const MAX_SPELLING: usize = 200;
const MAX_SPELLED_PATH: usize = 64 * pysolate_vfs::MAX_PATH;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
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
    mode: Mode,
    heads: Mutex<Heads>,
    /// A scout has been given something that the real run has not.
    unreplayed: AtomicBool,
    halt: OnceLock<Halt>,
    halted: Notify,
}

/// How much of each track has been played.
#[derive(Default)]
struct Heads {
    wall_clock: usize,
    monotonic_clock: usize,
    random: usize,
    stdin: usize,
    files: usize,
    calls: usize,
    wakes: usize,
    /// The last reading of the monotonic clock, and the sleeps that have been skipped since.
    monotonic_now: u64,
}

impl Tape {
    fn new(journal: Arc<Mutex<Journal>>, mode: Mode) -> Arc<Self> {
        let (heads, unreplayed, halt, halted) = Default::default();
        Arc::new(Self { journal, mode, heads, unreplayed, halt, halted })
    }

    pub fn writing(for_recording: bool) -> Arc<Self> {
        Self::new(Arc::default(), if for_recording { Mode::Record } else { Mode::Note })
    }

    pub fn replaying(journal: Journal) -> Arc<Self> {
        Self::new(Arc::new(journal.into()), Mode::Replay)
    }

    /// A scout's view of the journal that this tape is writing.
    pub fn for_scout(&self) -> Arc<Self> {
        Self::new(self.journal.clone(), Mode::Scout)
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }

    pub fn is_playing(&self) -> bool {
        matches!(self.mode, Mode::Scout | Mode::Replay)
    }

    pub fn keeps_files(&self) -> bool {
        matches!(self.mode, Mode::Record | Mode::Replay)
    }

    pub fn replays_version_one(&self) -> bool {
        self.mode == Mode::Replay && self.journal().version == Version::One
    }

    pub fn went_live(&self) -> bool {
        self.unreplayed.load(Ordering::Relaxed)
    }

    pub fn halt(&self) -> Option<&Halt> {
        self.halt.get()
    }

    pub async fn halted(&self) {
        self.halted.notified().await;
    }

    fn stop(&self, exhausted: bool, message: String) -> wasmtime::Error {
        let halt = self.halt.get_or_init(|| Halt { exhausted, message });
        self.halted.notify_one();
        wasmtime::Error::msg(halt.message.clone())
    }

    fn keep<T>(&self, track: fn(&mut Journal) -> &mut Vec<T>, extra_bytes: usize, entry: T) -> Option<usize> {
        let journal = &mut *self.journal();
        journal.has_room(self.mode.room(), size_of::<T>() + extra_bytes).then(|| {
            track(journal).push(entry);
            track(journal).len() - 1
        })
    }

    /// The next entry of a track. Only a scout gets none.
    fn play<T: Clone>(&self, track: fn(&Journal) -> &[T], head: &mut usize, what: &str) -> wasmtime::Result<Option<T>> {
        let entry = track(&self.journal()).get(*head).cloned();
        *head += 1;
        match entry {
            None if self.mode == Mode::Replay => {
                Err(self.stop(true, format!("the program {what} more often than the recorded run did")))
            }
            None => {
                self.unreplayed.store(true, Ordering::Relaxed);
                Ok(None)
            }
            entry => Ok(entry),
        }
    }

    pub fn wall_clock(&self, live: u64) -> wasmtime::Result<u64> {
        if !self.is_playing() {
            self.keep(|journal| &mut journal.wall_clock, 0, live);
            return Ok(live);
        }
        let head = &mut lock(&self.heads).wall_clock;
        Ok(self.play(|journal| &journal.wall_clock, head, "reads the time")?.unwrap_or(live))
    }

    pub fn monotonic_clock(&self, live: u64) -> wasmtime::Result<u64> {
        const LIVE_STEP: u64 = 10_000;
        if !self.is_playing() {
            self.keep(|journal| &mut journal.monotonic_clock, 0, live);
            return Ok(live);
        }
        let heads = &mut *lock(&self.heads);
        let played = self.play(|journal| &journal.monotonic_clock, &mut heads.monotonic_clock, "reads the clock")?;
        heads.monotonic_now = played.unwrap_or(heads.monotonic_now.saturating_add(LIVE_STEP));
        Ok(heads.monotonic_now)
    }

    pub fn processor_time(&self, live: u64) -> wasmtime::Result<u64> {
        if !self.is_playing() {
            return self.monotonic_clock(live);
        }
        let head = &mut lock(&self.heads).monotonic_clock;
        Ok(self.play(|journal| &journal.monotonic_clock, head, "reads the clock")?.unwrap_or(live))
    }

    /// Whether the program has its own module of a standard one's name. The answer has no place in the order, so
    /// that an edit may add or move an import.
    pub fn has_module(&self, name: &str, live: impl FnOnce() -> bool) -> bool {
        let recorded = || self.journal().own_modules.iter().any(|own| own == name);
        let found = if self.mode == Mode::Replay { recorded() } else { live() };
        if found && self.mode == Mode::Record && !recorded() {
            self.keep(|journal| &mut journal.own_modules, name.len(), name.to_owned());
        }
        found
    }

    /// Playback does not sleep. Its clock jumps to the time that `wake` gives for the present.
    pub fn skip_sleep(&self, wake: impl FnOnce(u64) -> u64) {
        let now = &mut lock(&self.heads).monotonic_now;
        *now = wake(*now).max(*now);
    }

    pub fn random(&self, live: Vec<u8>) -> wasmtime::Result<Vec<u8>> {
        if !self.is_playing() {
            self.keep(|journal| &mut journal.random, live.len(), live.clone());
            return Ok(live);
        }
        match self.play(|journal| &journal.random, &mut lock(&self.heads).random, "draws random bytes")? {
            Some(bytes) if bytes.len() != live.len() => {
                let (now, then) = (live.len(), bytes.len());
                Err(self
                    .stop(false, format!("the program draws {now} random bytes where the recorded run drew {then}")))
            }
            played => Ok(played.unwrap_or(live)),
        }
    }

    pub fn keep_stdin(&self, bytes: &[u8]) {
        self.keep(|journal| &mut journal.stdin, bytes.len(), bytes.to_vec());
    }

    /// Not even a scout can go on without input.
    pub fn play_stdin(&self) -> wasmtime::Result<Vec<u8>> {
        let played = self.play(|journal| &journal.stdin, &mut lock(&self.heads).stdin, "reads its input")?;
        played.ok_or_else(|| self.stop(true, "the real run has not read this far".into()))
    }

    /// A file operation's answer. Only a recording keeps these: a scout has files of its own.
    pub fn file<T: Serialize + DeserializeOwned>(
        &self,
        request: [&str; 2],
        live: impl FnOnce() -> T,
    ) -> wasmtime::Result<T> {
        // A guest's path may be as long as its memory. The file system refuses any that this cuts.
        let [verb, path] = request;
        let spell = || format!("{verb} {}", &path[..path.floor_char_boundary(MAX_SPELLED_PATH)]).trim_end().to_owned();
        match self.mode {
            Mode::Note | Mode::Scout => Ok(live()),
            Mode::Record => {
                let answer = live();
                let entry = FileEntry { request: spell(), answer: postcard::to_stdvec(&answer)? };
                self.keep(|journal| &mut journal.files, entry.request.len() + entry.answer.len(), entry);
                Ok(answer)
            }
            Mode::Replay => {
                let what = format!("uses files (now {:?})", spell());
                let entry = self.play(|journal| &journal.files, &mut lock(&self.heads).files, &what)?;
                let FileEntry { request: then, mut answer } = entry.ok_or_else(|| self.stop(true, what))?;
                if self.replays_version_one() {
                    // The mode at the end of a `stat`. Any other answer has ended by then.
                    answer.push(0);
                }
                let answer = postcard::from_bytes(&answer).ok().filter(|_| then == spell());
                answer.ok_or_else(|| {
                    self.stop(false, format!("the program does {:?} where the recorded run did {then:?}", spell()))
                })
            }
        }
    }

    /// Enters a call, and gives its place in the journal. A replay checks that it is the recorded one.
    pub fn begin_call(
        &self,
        id: ToolId,
        tool: &ToolDef,
        args: &Arguments,
        line: u32,
    ) -> wasmtime::Result<Option<usize>> {
        let (tool_id, digest) = (id.0, args.digest());
        if self.mode != Mode::Replay {
            let spelling = if self.mode == Mode::Record { spell_call(tool, args) } else { String::new() };
            let extra = spelling.len();
            return Ok(self.keep(
                |journal| &mut journal.calls,
                extra,
                CallEntry { tool: tool_id, digest, spelling, outcome: None },
            ));
        }
        let head = &mut lock(&self.heads).calls;
        *head += 1;
        let now = || format!("call {head} is {} at line {line}", spell_call(tool, args));
        match self.journal().calls.get(*head - 1) {
            Some(then) if (then.tool, then.digest) != (tool_id, digest) => {
                Err(self.stop(false, format!("{}, but the recorded one is {}", now(), then.spelling)))
            }
            Some(_) => Ok(Some(*head - 1)),
            None => Err(self.stop(true, format!("{}, but the recording has no answer for it", now()))),
        }
    }

    /// Halts a replay at a call that the recorded run was still waiting for when it ended.
    pub fn expect_outcome(&self, place: usize) -> wasmtime::Result<()> {
        let call = &self.journal().calls[place];
        if self.mode == Mode::Replay && call.outcome.is_none() {
            let message = format!("call {} is {}, but the recording has no answer for it", place + 1, call.spelling);
            return Err(self.stop(true, message));
        }
        Ok(())
    }

    pub fn keep_wake(&self, first: Option<u32>) {
        self.keep(|journal| &mut journal.wakes, 0, first);
    }

    /// Which of `count` concurrent calls ended first, or that none did within `timeout`.
    pub fn play_wake(&self, count: usize, timeout: Option<Duration>) -> wasmtime::Result<Option<u32>> {
        let played = self.play(|journal| &journal.wakes, &mut lock(&self.heads).wakes, "waits for its threads")?;
        match (played.unwrap_or(Some(0)), timeout) {
            (Some(first), _) if (first as usize) < count => Ok(Some(first)),
            (None, Some(_)) => Ok(None),
            _ => Err(self.stop(false, "the program waits for other calls than the recorded run did".into())),
        }
    }

    pub fn end_call(&self, place: usize, outcome: Result<&[u8], &[u8]>) {
        let journal = &mut *self.journal();
        let (Ok(bytes) | Err(bytes)) = outcome;
        if !self.is_playing() && journal.has_room(self.mode.room(), bytes.len()) {
            let outcome: CallOutcome = outcome.map(<[u8]>::to_vec).map_err(<[u8]>::to_vec);
            journal.calls[place].outcome = Some(outcome);
        }
    }

    /// The first recorded call that a replay has not made.
    pub fn unmade_call(&self) -> Option<(usize, String)> {
        let made = lock(&self.heads).calls;
        self.journal().calls.get(made).map(|call| (made + 1, call.spelling.clone()))
    }
}

impl Mode {
    fn room(self) -> usize {
        if self == Self::Record { MAX_RECORDED } else { MAX_SCOUTED }
    }
}

fn spell_call(tool: &ToolDef, args: &Arguments) -> String {
    let arguments = args.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ");
    let shown: String = arguments.chars().take(MAX_SPELLING).collect();
    format!("{}({shown}{})", tool.name, if shown.len() < arguments.len() { "…" } else { "" })
}
