//! Answers a pass's calls from what is known, and turns the rest into hints.
//!
//! Invariant: the scout is as hostile as any guest. Each hint is checked against its tool's contract here, and against
//! the grant and the budgets by the job table.

use std::collections::HashMap;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Effect, Temporal, ToolDef};
use pysolate_jobs::{Hint, JobId, Origin, Reason, ReasonKind};
use pysolate_sandbox::{Footing, Host, Limit, Outcome, Stop};

use super::board::{Board, CallId, Findings, Key, Want};
use super::pages::{Listing, ListingId, Page};
use super::pass::Pass;
use super::writes::{PassedWrites, Verdict};

/// A pass ends once it has found this many calls ahead of the real run, or arguments of this size.
const MAX_AHEAD: usize = 2048;
const MAX_AHEAD_BYTES: usize = 1 << 20;
/// One that has missed a call will have to be repeated, so it ends at this many, or at thrice the budget if more.
const MAX_AHEAD_OF_MISS: usize = 192;
/// A run with fewer calls is quick to repeat from its first line.
const MIN_BEHIND: usize = 256;
const MAX_BOOKMARK: usize = 4096;

#[derive(Default)]
pub(super) struct Progress {
    pub findings: Findings,
    /// Where the next pass may take up the loops that the real run is in.
    pub bookmark: Option<Vec<u8>>,
    /// How many of the real run's calls it has left out.
    pub jumped: usize,
    /// It has been given something that the real run may not get.
    pub guessing: bool,
    /// It has gone by a guessed result or without past rounds, so a call that it does not make may yet be made.
    pub is_provisional: bool,
    calls: usize,
    calls_ahead: usize,
    bytes_ahead: usize,
    has_missed: bool,
    previous: Option<CallId>,
    /// It has been given something other than the real run's own results.
    left_the_journal: bool,
    writes: PassedWrites,
    listings: HashMap<ListingId, Listing>,
    /// Whether the last call is a page that the program is expected to ask for.
    expected: Option<bool>,
    sleeps: u64,
    /// How many sleeps came before the first call with each key.
    first_asked: HashMap<Key, u64>,
}

impl Progress {
    pub fn new(guessing: bool) -> Self {
        Self { guessing, ..Self::default() }
    }
}

impl Pass {
    fn tool(&self, id: ToolId) -> &ToolDef {
        &self.run.tools()[id]
    }

    fn check_limits(&self, progress: &Progress) -> Result<(), Stop> {
        let limits = &self.run.options.limits;
        let after_miss = (limits.speculative.min(MAX_AHEAD as u64) as usize * 3).clamp(MAX_AHEAD_OF_MISS, MAX_AHEAD);
        let is_within = (progress.calls as u64) < limits.calls
            && progress.calls_ahead < if progress.has_missed { after_miss } else { MAX_AHEAD }
            && progress.bytes_ahead <= MAX_AHEAD_BYTES;
        if is_within { Ok(()) } else { Err(Limit::Calls.into()) }
    }

    fn answer(&self, progress: &mut Progress, mut hint: Hint, footing: Footing) -> Option<Outcome> {
        let (board, tool) = (&mut *self.scout.board.lock(), self.tool(hint.tool));
        let key = (hint.tool, hint.args.digest());
        let jumped = || board.places(key).partition_point(|place| *place < progress.jumped);
        let count = progress.findings.counts.entry(key).or_insert_with(jumped);
        let (id, index) = ((key, *count), progress.calls);
        (*count, progress.calls) = (*count + 1, index + 1);
        let is_repeat = *progress.first_asked.entry(key).or_insert(progress.sleeps) < progress.sleeps;

        // It has strayed from the real run, as when a set of objects is ordered by their addresses.
        if !progress.left_the_journal && index < board.made() && board.places(key).get(id.1) != Some(&index) {
            (progress.guessing, progress.left_the_journal) = (true, true);
        }
        let recorded = board.ended(id).and_then(|place| self.tape.journal().calls.get(place)?.outcome.clone());
        if let Some(outcome) = recorded {
            self.turn_page(progress, &hint, outcome.as_deref().ok(), footing);
            return Some(outcome);
        }
        progress.left_the_journal = true;
        hint.same_path &= !progress.guessing && !self.tape.went_live();
        // Only an answer that is requested after the sleep will do.
        let awaits_sleep = is_repeat && tool.contract.lease().is_some() && progress.sleeps > self.run.jobs.sleeps();
        let ahead = id.1.checked_sub(board.places(key).len());
        let job = ahead.and_then(|ahead| self.run.jobs.candidate(hint.tool, &hint.args, ahead));
        let early = job.filter(|_| !awaits_sleep).and_then(|job| self.run.jobs.early_result(job));
        let guess = self.turn_page(progress, &hint, early.as_ref().map(|it| &*it.encoded), footing);

        progress.calls_ahead += usize::from(ahead.is_some());
        let mut stands = true;
        if ahead.is_some() && awaits_sleep {
            self.run.jobs.hold_back(hint.tool, &hint.args, ReasonKind::Sleep.into());
        } else if ahead.is_some() && progress.expected != Some(false) && tool.contract.starts_early() {
            stands = self.want(progress, board, &hint, id, job);
        }
        self.go_past(progress, tool, Some(&hint.args), hint.line, Some(id));
        // A result that a write will outdate still tells which way the program is likely to go.
        if let Some(job) = job.filter(|_| early.is_some()) {
            progress.guessing |= tool.contract.temporal != Temporal::Immutable && !(stands && self.outlasts_run(job));
            progress.is_provisional |= !stands;
        }
        (progress.guessing, progress.is_provisional) =
            (progress.guessing || guess.is_some(), progress.is_provisional || guess.is_some());
        early.map(|delivery| delivery.encoded.clone()).or(guess).map(Ok)
    }

    /// Notes a call that may be a listing's next page, and gives a guess at its result if there is a good one.
    fn turn_page(&self, progress: &mut Progress, hint: &Hint, result: Option<&[u8]>, at: Footing) -> Option<Vec<u8>> {
        let tool = self.tool(hint.tool);
        progress.expected = None;
        let page = Page::of(tool, &hint.args).filter(|_| tool.contract.reads_early())?;
        let listing = progress.listings.entry(page.listing).or_default();
        listing.add(&page, result);
        result.is_none().then_some(())?;
        let earlier = self.scout.earlier.of(&self.run, tool);
        let is_guess = at.past_exit && listing.has_gap();
        progress.expected = is_guess.then(|| listing.expects_last(page.listing, at.stops_at_short, &earlier));
        let is_empty = tool.contract.allows(false) && listing.ends_empty(&earlier);
        is_empty.then(|| Value::List(Vec::new()).encode().ok())?
    }

    /// Asks for a call to be started when its writes allow, and says whether its present candidate will stay good.
    fn want(&self, progress: &mut Progress, board: &mut Board, hint: &Hint, id: CallId, job: Option<JobId>) -> bool {
        let (jobs, tool) = (&self.run.jobs, self.tool(hint.tool));
        let hold_back = |reason| jobs.hold_back(hint.tool, &hint.args, reason);
        let verdict = progress.writes.judge(tool, &hint.args, board);
        let stands = matches!(verdict, Verdict::Free) && job.is_none_or(|job| !jobs.is_outdated(job));
        let (after, is_bet) = match verdict {
            Verdict::Free | Verdict::Bet => (None, matches!(verdict, Verdict::Bet)),
            Verdict::Held(line, write) => {
                hold_back(Reason::write(line));
                // One that comes straight after its write would gain nothing.
                let Some(write) = write.filter(|_| write != progress.previous) else { return false };
                (Some(write), progress.writes.has_possible())
            }
        };
        job.filter(|_| hint.same_path).into_iter().for_each(|job| jobs.confirm(job));
        if !tool.contract.allows(hint.same_path) {
            hold_back(ReasonKind::SamePath.into());
        } else if !stands || job.is_none_or(|job| jobs.early_result(job).is_none()) {
            progress.bytes_ahead += hint.args.size();
            let want = Want { hint: hint.clone(), nth: id.1, after, is_bet };
            if progress.findings.wants.len() < board.blind_window() {
                board.start(&want, jobs);
            }
            progress.findings.wants.push(want);
        }
        stands
    }

    /// Whether a leased result will still be good whenever the real run asks for it.
    fn outlasts_run(&self, job: JobId) -> bool {
        self.deadline.is_some_and(|deadline| self.run.jobs.is_leased_until(job, deadline))
    }

    fn go_past(&self, it: &mut Progress, tool: &ToolDef, args: Option<&Arguments>, line: u32, id: Option<CallId>) {
        (it.previous, it.guessing) = (id, it.guessing || tool.contract.ends_run);
        if tool.contract.effect != Effect::SilentRead {
            it.writes.reach(tool, args, line, id);
        }
    }
}

impl Host for Pass {
    fn ask(&self, tool: ToolId, args: Arguments, line: u32, footing: Footing) -> Result<Option<Outcome>, Stop> {
        let progress = &mut *self.progress.lock();
        self.check_limits(progress)?;
        Ok(self.answer(progress, Hint { tool, args, same_path: footing.sure, origin: Origin::Scout, line }, footing))
    }

    fn expects(&self) -> Option<bool> {
        self.progress.lock().expected
    }

    fn reach(&self, tool: ToolId, args: Option<Arguments>, line: u32) -> Result<(), Stop> {
        let progress = &mut *self.progress.lock();
        self.check_limits(progress)?;
        progress.has_missed = true;
        progress.calls_ahead += usize::from(self.tool(tool).contract.effect != Effect::SilentRead);
        self.go_past(progress, self.tool(tool), args.as_ref(), line, None);
        Ok(())
    }

    fn miss(&self, tool: ToolId) {
        let progress = &mut *self.progress.lock();
        (progress.has_missed, progress.guessing) = (true, progress.guessing || self.tool(tool).contract.ends_run);
        progress.writes.skip(tool, self.tool(tool));
    }

    fn bookmark(&self) -> (u32, Option<Vec<u8>>) {
        let behind = self.scout.board.lock().behind();
        let bookmark = self.scout.bookmark.lock();
        if behind < MIN_BEHIND || bookmark.is_given_up() { (0, None) } else { (behind as u32, bookmark.mark.clone()) }
    }

    fn leave_bookmark(&self, mark: Vec<u8>) {
        let progress = &mut *self.progress.lock();
        progress.bookmark = Some(mark).filter(|mark| mark.len() <= MAX_BOOKMARK && !progress.left_the_journal);
    }

    fn jump(&self, calls: u32) {
        let (progress, calls) = (&mut *self.progress.lock(), calls as usize);
        if progress.calls <= calls && calls <= self.scout.board.lock().behind() && !progress.left_the_journal {
            (progress.calls, progress.jumped, progress.sleeps) = (calls, calls, self.run.jobs.sleeps());
            progress.findings.counts.clear();
            progress.is_provisional = true;
        } else {
            (progress.guessing, progress.left_the_journal) = (true, true);
        }
    }

    fn slept(&self) {
        self.progress.lock().sleeps += 1;
    }
}
