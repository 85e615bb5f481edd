//! What the real run and its scout's passes share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use pysolate_sandbox::{Program, Usage};

use super::board::Board;
use super::listings::Earlier;
use super::pace::Pace;
use super::pages::{Listing, ListingId};
use crate::journal::{Mode, Tape};
use crate::result::ScoutReport;

/// After so many passes in a row have left rounds out and found nothing, all begin at the first line.
const MAX_LOST_PASSES: u32 = 3;

pub(super) struct Scout {
    /// The real run's.
    pub tape: Arc<Tape>,
    pub board: Mutex<Board>,
    pub pace: Mutex<Pace>,
    pub report: Mutex<ScoutReport>,
    /// The rewritten program, once a pass has made it.
    pub code: Mutex<Option<Program>>,
    pub bookmark: Mutex<Bookmark>,
    /// The real run's listings.
    pub listings: Mutex<HashMap<ListingId, Listing>>,
    pub earlier: Earlier,
    /// What all its passes have used.
    pub usage: Arc<Usage>,
    /// How many of those were stopped.
    pub stops: AtomicU32,
    /// A pass is under way, or about to begin.
    pub is_searching: AtomicBool,
    dismissed: AtomicBool,
}

/// What the last pass has said of the loops that the real run is in, so that the next can leave out their past rounds.
#[derive(Default)]
pub(super) struct Bookmark {
    pub mark: Option<Vec<u8>>,
    lost: u32,
}

impl Bookmark {
    pub fn is_given_up(&self) -> bool {
        self.lost >= MAX_LOST_PASSES
    }

    /// What the rounds computed may be needed, so a pass that found nothing without them is followed by a whole one.
    pub fn end_pass(&mut self, mark: Option<Vec<u8>>, has_jumped: bool, has_wants: bool) {
        self.mark = mark.filter(|_| has_wants || !has_jumped);
        if has_jumped {
            self.lost = if has_wants { 0 } else { self.lost + 1 };
        }
    }
}

impl Scout {
    pub fn new(tape: Arc<Tape>, budget: u64) -> Self {
        let (pace, report, code, bookmark, listings, earlier, usage, stops, is_searching, dismissed) =
            Default::default();
        let board = Board::new(budget).into();
        Self { tape, board, pace, report, code, bookmark, listings, earlier, usage, stops, is_searching, dismissed }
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
