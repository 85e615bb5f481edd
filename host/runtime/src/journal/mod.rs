//! Everything that reaches a program from outside: tool results, input, clocks, randomness and, in a recording, files.
//!
//! The guest is deterministic otherwise. So whoever plays a journal back repeats the run: a scout as far as the real
//! run has come, and a replay to its end.

mod format;
mod recording;
mod replay;
mod tape;

use serde::{Deserialize, Serialize};

pub use self::recording::Recording;
pub(crate) use self::recording::{End, Start};
pub(crate) use self::replay::Replay;
pub(crate) use self::tape::Tape;

/// A recording holds at most this much, and a journal that only a scout reads at most the second.
pub(crate) const MAX_RECORDED: usize = 256 << 20;
const MAX_SCOUTED: usize = 32 << 20;

/// One track for each source, so that a scout that reads a clock once less still finds the same tool results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    /// In nanoseconds, as is the next.
    pub wall_clock: Vec<u64>,
    pub monotonic_clock: Vec<u64>,
    pub random: Vec<Vec<u8>>,
    /// Each read. An empty one is the end.
    pub stdin: Vec<Vec<u8>>,
    pub files: Vec<FileEntry>,
    pub calls: Vec<CallEntry>,
    /// For each wait on concurrent calls, the position of the one that ended it. None is a timeout.
    pub wakes: Vec<Option<u32>>,
    pub bytes: usize,
    /// It ran out of room, and has kept nothing since.
    pub full: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileEntry {
    /// The operation, and its path if it has one.
    pub request: String,
    pub answer: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallEntry {
    pub tool: u32,
    pub digest: [u8; 32],
    /// The call as a message would show it. Only a recording has it.
    pub spelling: String,
    /// Absent while the call is in flight.
    pub outcome: Option<CallOutcome>,
}

/// An encoded result, or an encoded `[message, detail]`.
pub(crate) type CallOutcome = Result<Vec<u8>, Vec<u8>>;
