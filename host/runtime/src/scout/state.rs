//! What the real run and its scout's passes share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use pysolate_sandbox::{Program, Usage};

use super::board::Board;
use super::pace::Pace;
use crate::journal::{Mode, Tape};
use crate::result::ScoutReport;

pub(super) struct Scout {
    /// The real run's.
    pub tape: Arc<Tape>,
    pub board: Mutex<Board>,
    pub pace: Mutex<Pace>,
    pub report: Mutex<ScoutReport>,
    /// The rewritten program, once a pass has made it.
    pub code: Mutex<Option<Program>>,
    /// What all its passes have used.
    pub usage: Arc<Usage>,
    /// How many of those were stopped.
    pub stops: AtomicU32,
    /// A pass is under way, or about to begin.
    pub is_searching: AtomicBool,
    dismissed: AtomicBool,
}

impl Scout {
    pub fn new(tape: Arc<Tape>, budget: u64) -> Self {
        let (pace, report, code, usage, stops, is_searching, dismissed) = Default::default();
        Self { tape, board: Board::new(budget).into(), pace, report, code, usage, stops, is_searching, dismissed }
    }

    /// The program needs no scout, so no more is noted for one.
    pub fn dismiss(&self) {
        self.dismissed.store(true, Relaxed);
        self.tape.journal().full |= self.tape.mode == Mode::Note;
    }

    pub fn is_needed(&self) -> bool {
        !self.dismissed.load(Relaxed)
    }
}
