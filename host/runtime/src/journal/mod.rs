//! Everything that reaches a program from outside: tool results, input, clocks, randomness and, in a recording, files.
//!
//! The guest is deterministic otherwise. So whoever plays a journal back repeats the run: a scout as far as the real
//! run has come, and a replay to its end.

mod recording;
mod replay;
mod tape;

pub(crate) use pysolate_recording::{CallEntry, CallOutcome, End, FileEntry, Journal, Start, Version};

pub use self::recording::Recording;
pub(crate) use self::recording::start_of;
pub(crate) use self::replay::Replay;
pub(crate) use self::tape::Tape;

/// A recording holds at most this much, and a journal that only a scout reads at most the second.
const MAX_RECORDED: usize = 256 << 20;
const MAX_SCOUTED: usize = 32 << 20;
