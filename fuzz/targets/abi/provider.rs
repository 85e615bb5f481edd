//! Tools over one counter. Each answer names its request, so the model can tell where any result came from.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use arbitrary::Arbitrary;
use async_trait::async_trait;
use pysolate_contract::{
    Authority, Call, Contract, Effect, Failure, FailureKind, FailurePolicy, Hooks, Reply, Share, Speculation, Staged,
    Temporal, Tool, ToolDef, Validation,
};
use tokio::time::Instant;

pub const TOOLS: usize = 3;
pub const LEASE: Duration = Duration::from_millis(150);
const LATENCY: Duration = Duration::from_millis(40);

pub fn pick<T: Copy>(choices: &[T], byte: u8) -> T {
    choices[usize::from(byte) % choices.len()]
}

/// A choice for each part of a contract.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Terms([u8; 7]);

impl Terms {
    pub fn define(self, id: usize, world: &World) -> ToolDef {
        use Effect::{NonStageable, PrepareCommit, SilentRead};
        use Temporal::{Current, Immutable, Leased, Snapshot, Versioned};
        let [effect, temporal, speculation, failure, authority, share, concurrency] = self.0;
        let mut contract = Contract::default();
        contract.effect = pick(&[SilentRead, SilentRead, SilentRead, PrepareCommit, NonStageable], effect);
        if contract.effect == SilentRead {
            contract.temporal = pick(&[Immutable, Snapshot, Versioned, Leased(LEASE), Current], temporal);
        }
        if contract.temporal != Current {
            contract.share = pick(&[Share::None, Share::Run, Share::Tenant], share);
        }
        contract.speculation = pick(&[Speculation::Budgeted, Speculation::SamePath, Speculation::Never], speculation);
        contract.failure = pick(&[FailurePolicy::Retry, FailurePolicy::Stable, FailurePolicy::Validate], failure);
        contract.authority = pick(&[Authority::Linearize, Authority::Prepare, Authority::Commit], authority);
        contract.concurrency = pick(&[16, 1, 2], concurrency);
        let provider = Provider { id, contract: contract.clone(), world: world.clone() };
        ToolDef::new(&format!("tool{id}"), &["key"], provider).contract(contract)
    }
}

/// The world as a request found it, or as a call site did.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub tool: usize,
    pub key: i64,
    pub at: Instant,
    /// How many requests came before.
    pub order: usize,
    pub counter: u64,
    pub grant: Grant,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Grant {
    pub revoked: bool,
    pub revocations: u32,
    pub changes: u32,
}

#[derive(Default)]
pub struct State {
    pub counter: u64,
    pub requests: Vec<Moment>,
    pub grants: [Grant; TOOLS],
    /// The tool and key of each call that was made, and has not reached its tool. Only these may have an effect.
    pub demanded: Vec<(usize, i64)>,
    pub next_failure: Option<FailureKind>,
    /// How many effects are staged, and neither committed nor dropped.
    pub drafts: usize,
    pub in_flight: [usize; TOOLS],
}

impl State {
    pub fn now(&self, tool: usize, key: i64) -> Moment {
        let (order, grant) = (self.requests.len(), self.grants[tool]);
        Moment { tool, key, at: Instant::now(), order, counter: self.counter, grant }
    }
}

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<State>>);

impl World {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

#[derive(Clone)]
struct Provider {
    id: usize,
    contract: Contract,
    world: World,
}

struct InFlight<'a>(&'a Provider);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.world.state().in_flight[self.0.id] -= 1;
    }
}

fn key(call: &Call) -> i64 {
    call.args.get("key").and_then(|key| key.as_i64()).unwrap()
}

impl Provider {
    /// Notes a request, and answers after a while. `act` may change the world, and gives the counter that it read.
    async fn serve(&self, key: i64, act: impl FnOnce(&mut State) -> u64) -> Result<Moment, Failure> {
        let (request, failure) = {
            let state = &mut *self.world.state();
            assert!(!state.grants[self.id].revoked, "a request reached a revoked tool");
            state.in_flight[self.id] += 1;
            assert!(state.in_flight[self.id] <= self.contract.concurrency, "a tool has too many requests at once");
            let request = Moment { counter: act(state), ..state.now(self.id, key) };
            state.requests.push(request);
            (request, state.next_failure.take())
        };
        let _in_flight = InFlight(self);
        tokio::time::sleep(LATENCY).await;
        let Some(kind) = failure else { return Ok(request) };
        let mut failure = Failure::new(kind, "scripted").with_detail((request.order as i64).into());
        failure.version = Some(request.counter.to_string());
        Err(failure)
    }

    /// Answers a request that the contract allows only at a call site.
    async fn serve_demand(&self, key: i64) -> Result<Reply, Failure> {
        let act = |state: &mut State| {
            let demand = state.demanded.iter().position(|call| *call == (self.id, key));
            state.demanded.swap_remove(demand.expect("a request has no call of its own behind it"));
            state.counter += u64::from(self.contract.effect != Effect::SilentRead);
            state.counter
        };
        self.serve(key, act).await.map(reply)
    }
}

fn reply(request: Moment) -> Reply {
    Reply::new(request.order as i64).versioned(request.counter.to_string())
}

#[async_trait]
impl Tool for Provider {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        assert_ne!(self.contract.effect, Effect::PrepareCommit);
        if !self.contract.reads_early() && self.contract.share == Share::None {
            return self.serve_demand(key(call)).await;
        }
        let snapshot = call.snapshot.as_ref().map(|name| name.parse().unwrap());
        self.serve(key(call), |state| snapshot.unwrap_or(state.counter)).await.map(reply)
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        (hooks.validate, hooks.snapshot, hooks.stage) = (true, true, true);
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        let request = self.serve(key(call), |state| state.counter).await?;
        Ok(match request.key {
            _ if version == request.counter.to_string() => Validation::Confirmed,
            0 if call.snapshot.is_none() => Validation::Replaced(reply(request)),
            _ => Validation::Stale,
        })
    }

    async fn snapshot(&self) -> Result<String, Failure> {
        let request = self.serve(-1, |state| state.counter).await;
        request.map(|request| request.counter.to_string()).map_err(|failure| Failure::new(failure.kind, "no snapshot"))
    }

    async fn stage(&self, call: &Call) -> Result<Box<dyn Staged>, Failure> {
        self.serve(key(call), |state| state.counter).await?;
        self.world.state().drafts += 1;
        Ok(Box::new(Draft(self.clone(), key(call))))
    }
}

struct Draft(Provider, i64);

#[async_trait]
impl Staged for Draft {
    async fn commit(self: Box<Self>) -> Result<Reply, Failure> {
        self.0.serve_demand(self.1).await
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.0.world.state().drafts -= 1;
    }
}
