//! What the real run and its scout's passes share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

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
    dismissed: AtomicBool,
}

impl Scout {
    pub fn new(tape: Arc<Tape>, budget: u64) -> Self {
        let (pace, report, dismissed) = Default::default();
        Self { tape, board: Board::new(budget).into(), pace, report, dismissed }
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
