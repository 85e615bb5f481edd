//! Generates one case: a program, its tools' contracts, its budgets, its chunks, and what the outside world does.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use pysolate::Limits;
use pysolate::tool::{
    Authority, Contract, Effect, FailureKind, FailurePolicy, Footprint, Share, Speculation, Temporal,
};

use super::program;

pub const READS: [&str; 4] = ["r0", "r1", "r2", "r3"];
/// It takes the number of a page, and gives a list.
pub const PAGES: &str = "get_page";
/// The parts of the world. `put` writes the first, and `post` the second.
const REGIONS: [&str; 2] = ["left", "right"];
/// Leases are no longer than this, unless their tool never sees the outside world's changes.
pub const SHORT_LEASE: Duration = Duration::from_millis(90);

pub struct Case {
    pub source: String,
    /// Each chunk, after a pause.
    pub chunks: Vec<(Duration, Vec<u8>)>,
    pub tools: Vec<Spec>,
    pub limits: Limits,
    /// What happens at each of the program's calls to `tick`. The Host cannot see it coming.
    pub history: Vec<Event>,
    pub broken_validator: bool,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: &'static str,
    pub contract: Contract,
    pub region: usize,
    /// Its footprint names its key, and it reads or writes only that.
    pub by_key: bool,
    pub latency: Duration,
    /// Every request fails in this way until this many ticks have passed. Were an outage to begin later, a result
    /// from before it could rightly be adopted, where `Off` would fail.
    pub outage: Option<(FailureKind, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Change,
    Revoke(&'static str),
    Grant(&'static str),
}

pub fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

impl Case {
    pub fn generate(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let source = program::generate(rng);
        let mut tools: Vec<_> = READS.iter().chain([&PAGES]).map(|name| read(rng, name)).collect();
        let mut total = Contract::read(pick(rng, &[Temporal::Immutable, Temporal::Versioned, Temporal::Current]));
        total.total = true;
        let mut staged = Contract::default();
        staged.effect = Effect::PrepareCommit;
        tools.extend([spec(rng, "total", total, 0), spec(rng, "put", Contract::default(), 0)]);
        tools.push(spec(rng, "post", staged, 1));
        let mut tick = Contract::default();
        tick.footprint = Footprint::Only(vec!["clock".into()]);
        let plain = |name, contract| Spec {
            name,
            contract,
            region: 0,
            by_key: false,
            latency: Duration::from_millis(5),
            outage: None,
        };
        tools.extend([plain("tick", tick), plain("ticket", Contract::default())]);

        let mut limits = Limits::default();
        limits.timeout = Duration::from_secs(3600);
        limits.speculative = pick(rng, &[1, 3, 64, 64, 64]);
        limits.calls = if rng.u8(..20) == 0 { rng.u64(1..12) } else { 1000 };
        let (grants, granted) = (rng.u8(..3) == 0, ["r0", "r1", "r2", "r3", "post"]);
        let history = (0..8).map(|_| match rng.u8(..3) {
            0 if grants => Event::Revoke(pick(rng, &granted)),
            1 if grants => Event::Grant(pick(rng, &granted)),
            _ => Event::Change,
        });
        let history = history.collect();
        Self { chunks: chunks(rng, source.as_bytes()), source, tools, limits, history, broken_validator: false }
    }
}

fn spec(rng: &mut Rng, name: &'static str, mut contract: Contract, region: usize) -> Spec {
    use Speculation::{Budgeted, Never, SamePath};
    contract.speculation = pick(rng, &[Never, SamePath, SamePath, SamePath, SamePath, Budgeted, Budgeted, Budgeted]);
    contract.authority = pick(rng, &[Authority::Prepare, Authority::Linearize, Authority::Commit]);
    contract.concurrency = pick(rng, &[1, 2, 16]);
    let by_key = rng.u8(..3) == 0 && name != PAGES && contract.temporal != Temporal::Snapshot;
    if by_key || rng.u8(..4) > 0 {
        contract.footprint = Footprint::Only(vec![[REGIONS[region], if by_key { "/{key}" } else { "" }].concat()]);
    }
    Spec { name, contract, region, by_key, latency: Duration::from_millis(rng.u64(..60)), outage: None }
}

fn read(rng: &mut Rng, name: &'static str) -> Spec {
    use Temporal::{Current, Immutable, Leased, Snapshot, Versioned, Wallclock};
    let (short, long) = (Leased(SHORT_LEASE / rng.u32(1..4)), Leased(Duration::from_secs(600)));
    let temporal = match rng.u8(..10) {
        0 => pick(rng, &[Current, Wallclock]),
        _ => pick(rng, &[Immutable, Immutable, Immutable, Snapshot, Versioned, Versioned, short, long]),
    };
    let mut contract = Contract::read(temporal);
    contract.failure = pick(rng, &[FailurePolicy::Retry, FailurePolicy::Stable, FailurePolicy::Validate]);
    if contract.reads_early() {
        contract.share = pick(rng, &[Share::None, Share::None, Share::Run, Share::Tenant]);
    }
    let kind = match pick(rng, &[FailureKind::Transient, FailureKind::Throttled, FailureKind::Definite]) {
        FailureKind::Definite if contract.failure == FailurePolicy::Stable => FailureKind::Unknown,
        kind => kind,
    };
    let (outage, region) = ((rng.u8(..10) == 0).then_some((kind, 1)), rng.usize(..2));
    Spec { outage, ..spec(rng, name, contract, region) }
}

fn chunks(rng: &mut Rng, mut source: &[u8]) -> Vec<(Duration, Vec<u8>)> {
    let (longest, mut chunks) = (pick(rng, &[2, 20, 200]), Vec::new());
    while !source.is_empty() {
        let (chunk, rest) = source.split_at(rng.usize(..=longest).min(source.len()));
        let pause = if rng.usize(..100) < longest { rng.u64(..50) } else { 0 };
        chunks.push((Duration::from_millis(pause), chunk.to_vec()));
        source = rest;
    }
    chunks
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (1..).zip(self.source.lines()).try_for_each(|(number, line)| writeln!(f, "{number:3} {line}"))?;
        self.tools.iter().try_for_each(|tool| writeln!(f, "{tool:?}"))?;
        writeln!(f, "{:?}\n{:?}", self.history, self.limits)
    }
}
