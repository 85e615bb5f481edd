//! Drives the job table against a scripted tool. The clock is paused, so every time is exact.

mod adoption;
mod authority;
mod budgets;
mod overload;
mod scheduling;
mod sharing;
mod waits;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use pysolate_abi::{ToolId, Value};
use pysolate_contract::{
    Arguments, Call, Contract, Effect, Failure, FailureKind, Footprint, Hooks, Reply, Staged, Temporal, Tool, ToolDef,
    Toolset, Validation,
};
use tokio::time::Instant;

use crate::{Broker, Fate, Hint, JobId, Jobs, Origin, Policy};

/// The tool under test.
const TOOL: ToolId = ToolId(0);
/// Effects on the footprints "here" and "elsewhere".
const WRITE: ToolId = ToolId(1);
const WRITE_ELSEWHERE: ToolId = ToolId(2);

const POLICY: Policy = Policy {
    early: true,
    calls: 100_000,
    speculative: 64,
    result_bytes: 4 << 20,
    sharing: true,
    promotion: true,
    replay: false,
    suspends: false,
    approval_timeout: Duration::MAX,
};

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

async fn wait(count: u64) {
    tokio::time::sleep(ms(count)).await;
}

fn with(mut contract: Contract, change: impl FnOnce(&mut Contract)) -> Contract {
    change(&mut contract);
    contract
}

fn immutable() -> Contract {
    Contract::read(Temporal::Immutable).budgeted()
}

fn staged() -> Contract {
    with(Contract::default().budgeted(), |it| it.effect = Effect::PrepareCommit)
}

/// Answers with the state that it was in when the request arrived. A call takes 100 ms, and a check 10.
#[derive(Clone, Default)]
struct Provider(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    state: i64,
    /// How the next calls fail.
    failures: VecDeque<FailureKind>,
    log: Vec<String>,
    drafts: usize,
}

impl Provider {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock()
    }

    fn note(&self, what: &str, call: &Call) -> i64 {
        let mut script = self.script();
        script.log.push(format!("{what} {}", call.args.get("key").and_then(Value::as_str).unwrap()));
        script.state
    }
}

#[async_trait]
impl Tool for Provider {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let (state, failure) = (self.note("call", call), self.script().failures.pop_front());
        match call.args.get("key").and_then(Value::as_str).unwrap() {
            "panic" => panic!("a bug in the tool"),
            "slow" => wait(600).await,
            "hang" => std::future::pending().await,
            big if big.starts_with("big") => return Ok(Reply::new("x".repeat(3 << 20))),
            _ => wait(100).await,
        }
        let state = call.snapshot.as_ref().map_or(state, |name| name.parse().unwrap());
        let Some(kind) = failure else { return Ok(Reply::new(state).versioned(state.to_string())) };
        let mut failure = Failure::new(kind, "scripted");
        failure.version = Some(state.to_string());
        Err(failure)
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        (hooks.validate, hooks.snapshot, hooks.stage) = (true, true, true);
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        let state = self.note("check", call);
        wait(10).await;
        Ok(if version == state.to_string() { Validation::Confirmed } else { Validation::Stale })
    }

    async fn snapshot(&self) -> Result<String, Failure> {
        Ok(self.script().state.to_string())
    }

    async fn stage(&self, call: &Call) -> Result<Box<dyn Staged>, Failure> {
        self.note("stage", call);
        wait(100).await;
        self.script().drafts += 1;
        Ok(Box::new(Draft(self.clone(), call.clone())))
    }
}

struct Draft(Provider, Call);

#[async_trait]
impl Staged for Draft {
    async fn commit(self: Box<Self>) -> Result<Reply, Failure> {
        Ok(Reply::new(self.0.note("commit", &self.1)))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.0.script().drafts -= 1;
    }
}

/// One run.
struct Rig {
    provider: Provider,
    broker: Arc<Broker>,
    jobs: Jobs,
    began: Instant,
}

impl Rig {
    fn new(contract: Contract) -> Self {
        Self::under(POLICY, contract)
    }

    fn under(policy: Policy, contract: Contract) -> Self {
        let provider = Provider::default();
        let tool = |name, contract, part: &str| {
            let contract = with(contract, |it| it.footprint = Footprint::Only(vec![part.into()]));
            let mut tool = ToolDef::new(name, &["key"], provider.clone()).contract(contract);
            tool.timeout = Some(ms(1000));
            tool
        };
        let write = |name, part| tool(name, Contract::default(), part);
        let tools = vec![tool("tool", contract, "here"), write("write", "here"), write("other", "elsewhere")];
        let broker = Arc::new(Broker::new(Arc::new(Toolset::new(tools).unwrap())));
        Self { jobs: Jobs::new(broker.clone(), policy), provider, broker, began: Instant::now() }
    }

    /// Another run, of the tenant that has this broker.
    fn beside(&self, broker: Arc<Broker>) -> Self {
        Self { provider: self.provider.clone(), jobs: Jobs::new(broker.clone(), POLICY), broker, began: self.began }
    }

    fn sibling(&self) -> Self {
        self.beside(self.broker.clone())
    }

    fn args(&self, key: &str) -> Arguments {
        self.broker.tools()[TOOL].bind(vec![key.into()], Vec::new()).unwrap()
    }

    fn hint(&self, key: &str, same_path: bool) -> Option<JobId> {
        self.jobs.prepare(Hint { tool: TOOL, args: self.args(key), same_path, origin: Origin::Plan, line: 1 })
    }

    fn prepare(&self, key: &str) -> JobId {
        self.hint(key, true).expect("the candidate starts")
    }

    /// Prepares a call, and waits until it has finished.
    async fn ready(&self, key: &str) -> JobId {
        let job = self.prepare(key);
        wait(150).await;
        job
    }

    async fn invoke(&self, tool: ToolId, key: &str) -> Result<i64, String> {
        let job = self.jobs.linearize(tool, self.args(key), 1).map_err(|refusal| refusal.to_string())?;
        let delivery = self.jobs.materialize(job).await.map_err(|refusal| refusal.to_string())?;
        Ok(delivery.value(0).and_then(|(value, _)| value.as_i64()).unwrap_or(-1))
    }

    async fn call(&self, key: &str) -> Result<i64, String> {
        self.invoke(TOOL, key).await
    }

    fn change(&self) {
        self.provider.script().state += 1;
    }

    fn fail_next(&self, kind: FailureKind) {
        self.provider.script().failures.push_back(kind);
    }

    fn log(&self) -> Vec<String> {
        self.provider.script().log.clone()
    }

    /// Ends the run.
    async fn fates(&self) -> Vec<Fate> {
        self.jobs.close(self.began).await.physical.iter().map(|work| work.fate).collect()
    }
}
