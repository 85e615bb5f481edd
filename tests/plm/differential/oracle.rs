//! Runs a case in every mode, and checks each against `Plm::Off` and against the tools' own logs.

use std::fmt;

use futures::StreamExt;
use pysolate::tool::{Effect, Share, Speculation, Temporal};
use pysolate::{Fate, Origin, Plm, RunResult, Served, Status, Value, WorkKind};

use super::case::{Case, Event, Spec};
use super::world::{Request, State, World};
use crate::plm::observed;

#[derive(Clone, Copy, Debug)]
enum Source {
    Whole,
    Streamed,
}

const MODES: [(Plm, Source); 4] = [
    (Plm::Static, Source::Whole),
    (Plm::Static, Source::Streamed),
    (Plm::Full, Source::Whole),
    (Plm::Full, Source::Streamed),
];

pub enum Violation {
    /// The program could tell.
    Differs(String),
    /// A tool could tell.
    BrokenPromise(String),
}

/// What the runs have exercised.
#[derive(Debug, Default)]
pub struct Tally {
    pub runs: usize,
    pub succeeded: usize,
    pub adoptable: usize,
    pub adopted: usize,
    pub stale: usize,
    pub failed: usize,
    pub revoked: usize,
    pub staged: usize,
}

struct Trace {
    result: RunResult,
    world: State,
}

pub async fn check(case: &Case, tally: &mut Tally) -> Result<(), Violation> {
    let off = run(case, (Plm::Off, Source::Whole)).await;
    assert!(off.result.error.as_ref().is_none_or(|error| error.kind != "SyntaxError"), "{case}");
    for mode in MODES {
        let trace = run(case, mode).await;
        let [expected, got] = [&off, &trace].map(|it| format!("{}{:?}", observed(&it.result), it.world.effects));
        if expected != got {
            return Err(Violation::Differs(format!("{mode:?} gave\n{got}\nwhere Off gave\n{expected}")));
        }
        let kept = case.tools.iter().try_for_each(|tool| {
            promises_to(tool, case, &off, &trace).map_err(|problem| format!("{}: {problem}", tool.name))
        });
        kept.and_then(|()| budgets(case, &trace))
            .map_err(|problem| Violation::BrokenPromise(format!("{mode:?}: {problem}")))?;
        tally.add(case, &trace.result);
    }
    Ok(())
}

async fn run(case: &Case, (plm, source): (Plm, Source)) -> Trace {
    let (world, runtime) = World::start(case);
    let run = match source {
        Source::Whole => runtime.run(case.source.as_str()),
        Source::Streamed => {
            runtime.stream(futures::stream::iter(case.chunks.clone()).then(|(pause, chunk)| async move {
                if !pause.is_zero() {
                    tokio::time::sleep(pause).await;
                }
                Ok(chunk)
            }))
        }
    };
    let result = run.plm(plm).inputs(inputs()).await.expect("the run starts");
    let world = std::mem::take(&mut *world.state());
    Trace { result, world }
}

pub fn inputs() -> Value {
    Value::from_json(br#"{"id": 1, "name": "k0", "ok": true, "tags": ["k2", "k1"]}"#).unwrap()
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn promises_to(tool: &Spec, case: &Case, off: &Trace, trace: &Trace) -> Result<(), String> {
    let contract = &tool.contract;
    let (plain, seen) = (off.requests(tool), trace.requests(tool));
    let reported = trace.result.physical.iter().filter(|work| *work.tool == *tool.name).map(|work| work.kind);
    require(reported.eq(seen.iter().map(|request| request.kind)), || format!("the report does not list {seen:?}"))?;
    let (now, most) = trace.world.load.get(tool.name).copied().unwrap_or_default();
    require(now == 0, || "a request outlived the run".into())?;
    require(most <= contract.concurrency, || format!("{most} requests at once"))?;

    let stages = contract.effect == Effect::PrepareCommit && contract.speculation != Speculation::Never;
    if !contract.reads_early() && !stages {
        let mut work = trace.result.physical.iter().filter(|work| *work.tool == *tool.name);
        require(work.all(|work| work.origin == Origin::Demand), || "it was called early".into())?;
        return require(contract.share != Share::None || seen == plain, || format!("{seen:?} is not {plain:?}"));
    }

    // To a planner, a call that the Host itself refuses is the program failing first, even if it is caught.
    let revoked = trace.world.happened.iter().any(|event| matches!(event, Event::Revoke(_)));
    let refused = revoked || off.result.calls.len() as u64 == case.limits.calls;
    if contract.speculation != Speculation::SamePath || off.result.status != Status::Ok || refused {
        return Ok(());
    }
    let renewed = trace.world.happened.contains(&Event::Grant(tool.name));
    for request in seen.iter().filter(|request| matches!(request.kind, WorkKind::Call | WorkKind::Stage)) {
        require(plain.iter().any(|it| it.key == request.key), || format!("Off never sends {request:?}"))?;
        if contract.temporal == Temporal::Immutable && request.succeeded && !renewed {
            let [allowed, sent] = [&plain, &seen].map(|log| log.iter().filter(|it| *it == request).count());
            let failed = plain.iter().filter(|it| it.key == request.key && !it.succeeded).count();
            require(sent <= allowed + failed, || format!("{request:?} was sent {sent} times, not {allowed}"))?;
        }
    }
    Ok(())
}

fn budgets(case: &Case, Trace { result, world }: &Trace) -> Result<(), String> {
    let early = result.physical.iter().filter(|work| work.origin != Origin::Demand && work.kind != WorkKind::Snapshot);
    let wasted = early.filter(|work| work.fate.is_waste()).count() as u64;
    require(wasted <= case.limits.speculative, || format!("{wasted} early calls were wasted"))?;
    require(result.calls.len() as u64 <= case.limits.calls, || "too many calls".into())?;
    require(world.staged == 0, || "a staged effect outlived the run".into())
}

impl Trace {
    fn requests(&self, tool: &Spec) -> Vec<&Request> {
        self.world.requests.iter().filter(|request| request.tool == tool.name).collect()
    }
}

impl Tally {
    fn add(&mut self, case: &Case, result: &RunResult) {
        let lasts = |name: &str| case.tools.iter().any(|tool| tool.name == name && tool.contract.reads_early());
        let count = |fate| result.physical.iter().filter(|work| work.fate == fate).count();
        self.runs += 1;
        self.succeeded += usize::from(result.status == Status::Ok);
        self.adoptable += result.calls.iter().filter(|call| lasts(&call.tool)).count();
        self.adopted += result.calls.iter().filter(|call| lasts(&call.tool) && call.served == Served::Adopted).count();
        self.stale += count(Fate::Stale);
        self.failed += count(Fate::Failed);
        self.revoked += count(Fate::Revoked);
        self.staged += result.physical.iter().filter(|it| it.kind == WorkKind::Stage && it.fate.is_waste()).count();
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Differs(text) | Self::BrokenPromise(text)) = self;
        f.write_str(text)
    }
}
