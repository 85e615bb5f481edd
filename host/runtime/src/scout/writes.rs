//! The writes that a pass has gone by, which the real run has yet to make, and the reads that they hold back.

use std::collections::HashSet;

use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Speculation, ToolDef, Writes};

use super::board::{Board, CallId};

/// Before a run has shown how often it writes, a tool that may be guessed gets so many reads past a possible write.
const FIRST_BET: usize = 8;
/// Each such write that the run has made counts against that many of its reads.
const READS_PER_WRITE: usize = 3;

#[derive(Default)]
pub(super) struct PassedWrites {
    /// Those that the program reaches, by their positions in `listed`.
    reached: Writes,
    /// The line of each, and which call it is if its arguments are known.
    listed: Vec<(u32, Option<CallId>)>,
    /// Those in code that the pass skipped.
    possible: Writes,
    skipped: HashSet<ToolId>,
    bets: usize,
}

pub(super) enum Verdict {
    Free,
    /// It may start, and is wasted if a possible write is made.
    Bet,
    /// It must wait for the write at a line.
    Held(u32, Option<CallId>),
}

impl PassedWrites {
    pub fn reach(&mut self, tool: &ToolDef, args: Option<&Arguments>, line: u32, call: Option<CallId>) {
        self.reached.add(tool, args, self.listed.len());
        self.listed.push((line, call));
    }

    pub fn skip(&mut self, id: ToolId, tool: &ToolDef) {
        if self.skipped.insert(id) {
            self.possible.add(tool, None, 0);
        }
    }

    pub fn has_possible(&self) -> bool {
        !self.possible.is_empty()
    }

    pub fn judge(&mut self, tool: &ToolDef, args: &Arguments, board: &Board) -> Verdict {
        if let Some(write) = self.reached.awaited_by(tool, args) {
            return Verdict::Held(self.listed[write].0, self.listed[write].1);
        } else if self.possible.awaited_by(tool, args).is_none() {
            return Verdict::Free;
        }
        let made = board.writes_by_tool.iter().filter(|(tool, _)| self.skipped.contains(tool));
        let (reads, writes) = (board.reads, made.map(|(_, count)| count).sum::<usize>());
        let credit =
            if tool.contract.speculation == Speculation::Budgeted && writes == 0 { reads + FIRST_BET } else { reads };
        self.bets += 1;
        if self.bets * (1 + READS_PER_WRITE * writes) < credit { Verdict::Bet } else { Verdict::Held(0, None) }
    }
}
