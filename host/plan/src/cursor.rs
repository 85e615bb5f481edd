//! Follows one run through its plan, and decides what to start, confirm and cancel as results arrive.
//!
//! Invariant: it only suggests. It reads the plan and never changes it, and its caller supplies the time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Effect, Temporal, Toolset};

use crate::ahead::WritesAhead;
use crate::evaluate::{Eval, Evaluator};
use crate::ops::Held;
use crate::plan::{Plan, Site, SiteId, Start};

/// How many sites ahead of the program are looked at.
const WINDOW: usize = 256;
/// How often one site's call may start early, counting restarts after it went stale.
const MAX_ATTEMPTS: u8 = 2;
/// Once so many of a tool's calls have been declined in one look ahead, the rest wait for the next.
const MAX_DECLINED: u8 = 4;
/// The bytes of results that one run keeps for their projections.
const MAX_RETAINED: usize = 32 << 20;

/// The table of jobs, as the cursor needs it.
pub trait Dispatch {
    /// Names a candidate.
    type Job: Copy + PartialEq;

    /// Starts a call early, unless its contract or a budget declines.
    fn prepare(&self, tool: ToolId, args: Arguments, same_path: bool, line: u32) -> Option<Self::Job>;
    /// Readies a connection.
    fn warm(&self, tool: ToolId);
    /// Says that a guessed call is now sure to be reached.
    fn confirm(&self, job: Self::Job);
    /// Cancels a candidate.
    fn discard(&self, job: Self::Job);
    /// Cancels a candidate that can no longer be adopted, and says whether it did.
    fn discard_if_stale(&self, job: Self::Job) -> bool;
    /// A candidate's result and its size in memory, once it has one. One over `room` need not be decoded.
    fn early_result(&self, job: Self::Job, room: usize) -> Option<(Arc<Value>, usize)>;
    /// How long the tool's calls have been taking.
    fn latency(&self, tool: ToolId) -> Option<Duration>;
}

/// Which optimisations a cursor applies.
#[derive(Clone, Copy, Debug)]
pub struct Strategy {
    /// Start calls that may not be reached, where their contract allows.
    pub speculate: bool,
    /// Delay a leased call so that its lease still holds at the call site.
    pub just_in_time: bool,
}

/// Why a call whose arguments were known was not started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It might not have been reached, and may not be guessed.
    Guess,
    /// A write on this line came before it.
    Write(u32),
}

/// One run's position in a plan.
pub struct Cursor<J> {
    tools: Arc<Toolset>,
    strategy: Strategy,
    evaluator: Evaluator,
    /// The first site whose call may not have returned. The program is never behind it.
    position: usize,
    /// Whether the program is inside that site's call.
    calling: bool,
    /// The tools and lines of calls that could have come from more than one site, since the last that could not. The
    /// program may have passed any such site, so none of them starts, and none is credited with a result.
    ambiguous: HashSet<(ToolId, u32)>,
    /// When the program last started, made a call or came back from one. Nothing before the seal.
    last_seen: Option<Duration>,
    sites: HashMap<usize, Progress<J>>,
    holds: HashMap<usize, Hold>,
    retained: usize,
}

struct Progress<J> {
    started: Option<Started<J>>,
    attempts: u8,
}

struct Started<J> {
    job: J,
    values: Vec<Held>,
    digest: [u8; 32],
    at: Duration,
    same_path: bool,
}

/// What a pass has seen of the sites before the one that it is looking at.
struct Scan {
    now: Duration,
    /// When the program is expected to get here.
    eta: Duration,
    /// Nothing that takes time lies between the program and here.
    imminent: bool,
    /// The run may have ended by here.
    may_end: bool,
    writes: WritesAhead,
    declined: HashMap<ToolId, u8>,
    wake: Option<Duration>,
}

impl<J: Copy + PartialEq> Cursor<J> {
    /// A cursor at the start of a program.
    pub fn new(tools: Arc<Toolset>, strategy: Strategy, inputs: Arc<Value>) -> Self {
        let (position, calling, ambiguous, last_seen, sites, holds, retained) = Default::default();
        let evaluator = Evaluator::new(inputs);
        Self { tools, strategy, evaluator, position, calling, ambiguous, last_seen, sites, holds, retained }
    }

    /// Notes that the source is sealed, and the program about to start.
    pub fn seal(&mut self, now: Duration) {
        self.last_seen = Some(now);
    }

    /// Starts and cancels whatever is due, and says when to come back if nothing else happens first.
    pub fn advance(&mut self, plan: &Plan, now: Duration, jobs: &impl Dispatch<Job = J>) -> Option<Duration> {
        self.evaluator.next_pass();
        let tools = self.tools.clone();
        let (eta, imminent) = (self.last_seen.unwrap_or(now), self.last_seen.is_some());
        let (writes, declined) = Default::default();
        let mut scan = Scan { now, eta, imminent, writes, declined, wake: None, may_end: false };
        for (index, site) in plan.sites.iter().enumerate().skip(self.position).take(WINDOW) {
            let contract = &tools[site.tool].contract;
            let in_call = self.calling && index == self.position;
            let mut is_reached = true;
            if !in_call {
                scan.eta += site.sleep;
                scan.imminent &= !site.busy;
                let reach = self.evaluator.condition(plan, site.reach).truth();
                if let Some((false, rests_on)) = reach {
                    if self.is_confirmed(rests_on) {
                        self.abandon(index, jobs);
                    }
                    continue;
                }
                is_reached = reach.is_some();
                let sure = !scan.may_end && reach.is_some_and(|(_, rests_on)| self.is_confirmed(rests_on));
                self.visit(plan, index, sure, &mut scan, jobs);
            }
            let started = self.sites.get(&index).and_then(|progress| progress.started.as_ref());
            let sent = started.map_or(if in_call { scan.eta } else { scan.eta.max(now) }, |started| started.at);
            scan.eta = scan.eta.max(sent + jobs.latency(site.tool).unwrap_or_default());
            (scan.imminent, scan.may_end) = (false, scan.may_end || contract.ends_run);
            if contract.effect != Effect::SilentRead {
                scan.writes.pass(index, site, is_reached);
            }
        }
        scan.wake
    }

    /// Early results of sites that the program has passed were either confirmed or retracted.
    fn is_confirmed(&self, rests_on: Option<SiteId>) -> bool {
        rests_on.is_none_or(|site| site.0 < self.position)
    }

    fn visit(&mut self, plan: &Plan, index: usize, sure: bool, scan: &mut Scan, jobs: &impl Dispatch<Job = J>) {
        let site = &plan.sites[index];
        let guess = match site.start {
            Start::Early { guess } => guess && self.strategy.speculate,
            Start::Warm if sure && !scan.imminent && !self.sites.contains_key(&index) => {
                self.sites.insert(index, Progress { started: None, attempts: MAX_ATTEMPTS });
                return jobs.warm(site.tool);
            }
            _ => return,
        };
        if scan.declined.get(&site.tool).is_some_and(|count| *count >= MAX_DECLINED) && !self.sites.contains_key(&index)
        {
            return;
        }
        let Ok((values, rests_on)) = self.evaluator.values(plan, site.arguments()) else { return };
        let same_path = sure && self.is_confirmed(rests_on);
        if self.tend(plan, index, &values, same_path, jobs) {
            return;
        }
        let attempts = self.sites.get(&index).map_or(0, |progress| progress.attempts);
        let ahead = !self.ambiguous.contains(&(site.tool, site.line));
        if !same_path && !guess {
            self.holds.insert(index, Hold::Guess);
        } else if ahead && attempts < MAX_ATTEMPTS && self.is_due(site, scan, jobs) {
            if let Some(write) = self.awaited_write(plan, site, guess, scan) {
                self.holds.insert(index, Hold::Write(plan.sites[write].line));
                return;
            }
            let Some(args) = self.bind(site, &values) else { return };
            self.holds.remove(&index);
            let digest = args.digest();
            if let Some(job) = jobs.prepare(site.tool, args, same_path, site.line) {
                let started = Started { job, values, digest, at: scan.now, same_path };
                self.sites.insert(index, Progress { started: Some(started), attempts: attempts + 1 });
            } else {
                *scan.declined.entry(site.tool).or_default() += 1;
            }
        }
    }

    fn awaited_write(&mut self, plan: &Plan, site: &Site, guess: bool, scan: &mut Scan) -> Option<usize> {
        let (tools, evaluator) = (&*self.tools, &mut self.evaluator);
        let mut scalar = |node| match evaluator.value(plan, node) {
            Eval::Known(held, _) => held.as_name(),
            _ => Value::None,
        };
        let args = (!scan.writes.is_empty()).then(|| site.bind_partly(&tools[site.tool], &mut scalar))??;
        scan.writes.awaited_by((plan, tools), (site, &args, guess), scalar)
    }

    /// Why the call at a site that the program has reached was not started.
    pub fn take_hold(&mut self, site: SiteId) -> Option<Hold> {
        self.holds.remove(&site.0)
    }

    /// How large a result of this site is worth decoding.
    pub fn room_for(&self, plan: &Plan, site: Option<SiteId>) -> usize {
        if site.is_some() && site <= plan.last_needed { MAX_RETAINED - self.retained } else { 0 }
    }

    /// Looks after a site's candidate, and says whether it still has one.
    fn tend(
        &mut self,
        plan: &Plan,
        index: usize,
        values: &[Held],
        same_path: bool,
        jobs: &impl Dispatch<Job = J>,
    ) -> bool {
        let room = self.room_for(plan, Some(SiteId(index)));
        let Some(started) = self.sites.get_mut(&index).and_then(|progress| progress.started.as_mut()) else {
            return false;
        };
        let same = started.values.iter().zip(values).all(|(old, new)| old.is(new) || old.value() == new.value());
        if !same || jobs.discard_if_stale(started.job) {
            self.abandon(index, jobs);
            return false;
        }
        started.values = values.to_vec();
        if same_path && !std::mem::replace(&mut started.same_path, true) {
            jobs.confirm(started.job);
        }
        let (id, site) = (SiteId(index), &plan.sites[index]);
        if self.evaluator.result(id).is_none()
            && let Some((value, size)) = jobs.early_result(started.job, room)
        {
            self.retained += size.min(room);
            // An immutable result is as good as adopted, unless a call that the plan cannot see takes it first.
            let contested = plan.escaped.contains(&site.tool) || plan.unordered_tools.contains(&site.tool);
            let immutable = self.tools[site.tool].contract.temporal == Temporal::Immutable;
            let certain = immutable && started.same_path && !contested;
            self.evaluator.set_result(id, Eval::Known(value.into(), (!certain).then_some(id)));
        }
        true
    }

    fn is_due(&self, site: &Site, scan: &mut Scan, jobs: &impl Dispatch<Job = J>) -> bool {
        let contract = &self.tools[site.tool].contract;
        if contract.effect == Effect::PrepareCommit {
            return !scan.imminent;
        }
        if contract.temporal == Temporal::Immutable {
            // Before its first call, the program has yet to be instantiated and compiled.
            return !scan.imminent || self.position == 0;
        }
        if scan.imminent {
            return false;
        }
        let (Temporal::Leased(lease), true) = (contract.temporal, self.strategy.just_in_time) else { return true };
        // Aim for the middle of the times from which the call both finishes and is still leased when it is wanted.
        let latency = jobs.latency(site.tool).unwrap_or_default();
        let lead = if latency < lease { latency + (lease - latency) / 2 } else { lease - lease / 4 };
        let due = scan.eta.saturating_sub(lead);
        if due > scan.now {
            scan.wake = Some(scan.wake.map_or(due, |wake| wake.min(due)));
        }
        due <= scan.now
    }

    fn bind(&mut self, site: &Site, values: &[Held]) -> Option<Arguments> {
        let copies = values.iter().map(|value| value.copy(&mut self.evaluator.fuel));
        let mut positional = copies.collect::<Option<Vec<_>>>()?;
        let keywords = positional.split_off(site.positional.len());
        let keywords = site.keywords.iter().map(|(name, _)| name.to_string()).zip(keywords).collect();
        self.tools[site.tool].bind(positional, keywords).ok()
    }

    fn abandon(&mut self, index: usize, jobs: &impl Dispatch<Job = J>) {
        if let Some(started) = self.sites.get_mut(&index).and_then(|progress| progress.started.take()) {
            jobs.discard(started.job);
            self.evaluator.retract(SiteId(index));
        }
    }

    /// Moves to the site of a call that the program is making, if the plan can tell which it is. The sites that the
    /// program went past are cancelled, so this comes before the call takes a candidate.
    pub fn reach(
        &mut self,
        plan: &Plan,
        call: (ToolId, u32, &Arguments),
        jobs: &impl Dispatch<Job = J>,
    ) -> Option<SiteId> {
        self.evaluator.next_pass();
        let (index, proven) = self.locate(plan, call)?;
        for passed in self.position..index {
            self.abandon(passed, jobs);
            self.sites.remove(&passed);
        }
        let digest = self.sites.get(&index).and_then(|progress| Some(progress.started.as_ref()?.digest));
        if digest != Some(call.2.digest()) {
            self.abandon(index, jobs);
        }
        if proven {
            self.ambiguous.clear();
            self.evaluator.learn(plan, plan.sites[index].reach, true);
        }
        (self.position, self.calling) = (index, true);
        Some(SiteId(index))
    }

    /// The first site that a call can be, and whether it can be no other.
    fn locate(&mut self, plan: &Plan, (tool, line, args): (ToolId, u32, &Arguments)) -> Option<(usize, bool)> {
        let on_line = plan.by_line.get(&(tool, line))?;
        let ahead = &on_line[on_line.partition_point(|site| site.0 < self.position)..];
        let hidden = self.calling || plan.escaped.contains(&tool) && plan.opaque_lines.contains(&line);
        let repeats_from = if hidden { Some(SiteId(0)) } else { plan.unordered.get(&(tool, line)).copied() };
        let lagging = self.ambiguous.contains(&(tool, line));

        let mut possible = ahead.iter().take(WINDOW).filter_map(|&id| Some((id, self.could_be(plan, id, args)?)));
        let first = possible.next();
        let found = first.filter(|(id, _)| repeats_from.is_none_or(|from| *id < from)).map(|(id, sure)| {
            // A site that is sure to be reached comes before all the rest.
            let proven =
                sure && !lagging || repeats_from.is_none() && ahead.len() <= WINDOW && possible.next().is_none();
            (id.0, proven)
        });
        if first.is_some() || ahead.len() > WINDOW {
            self.ambiguous.insert((tool, line));
        }
        found
    }

    /// If a call with these arguments could come from a site, whether the program is sure to reach that site.
    fn could_be(&mut self, plan: &Plan, id: SiteId, args: &Arguments) -> Option<bool> {
        let site = &plan.sites[id.0];
        let reach = self.evaluator.condition(plan, site.reach).truth().filter(|(_, on)| self.is_confirmed(*on));
        if site.start == Start::BadArguments || matches!(reach, Some((false, _))) {
            return None;
        }
        let known = self.evaluator.values(plan, site.arguments()).ok().filter(|(_, on)| self.is_confirmed(*on));
        let expected = known.and_then(|(values, _)| self.bind(site, &values));
        expected.is_none_or(|expected| expected.digest() == args.digest()).then_some(reach.is_some())
    }

    /// Notes which job a call took. Equal calls take candidates oldest first, so it may have been another site's.
    pub fn took(&mut self, site: Option<SiteId>, job: J, now: Duration) {
        self.last_seen = Some(now);
        let holds = |progress: &Progress<J>| progress.started.as_ref().is_some_and(|started| started.job == job);
        let Some((&holder, _)) = self.sites.iter().find(|(_, progress)| holds(progress)) else { return };
        if Some(SiteId(holder)) != site {
            let own = site.and_then(|site| self.sites.get_mut(&site.0)?.started.take());
            self.sites.entry(holder).and_modify(|progress| progress.started = own);
            self.evaluator.retract(SiteId(holder));
        }
    }

    /// Notes that a call returned this value, of this size in memory, or raised.
    pub fn returned(&mut self, site: Option<SiteId>, result: Option<(Arc<Value>, usize)>, now: Duration) {
        self.last_seen = Some(now);
        let Some(site) = site else { return };
        let result = match result {
            _ if !self.ambiguous.is_empty() => Eval::Unknown,
            Some((_, size)) if size > MAX_RETAINED - self.retained => Eval::Unknown,
            Some((value, size)) => {
                self.retained += size;
                Eval::Known(value.into(), None)
            }
            None => Eval::Raises,
        };
        self.evaluator.set_result(site, result);
        self.sites.remove(&site.0);
        (self.position, self.calling) = (site.0 + 1, false);
    }
}
