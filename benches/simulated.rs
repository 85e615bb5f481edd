//! In-process tools whose latency is a sleep or a barrier.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::try_join_all;
use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Config, Engine, Run, Runtime, Value};
use tokio::sync::Barrier;

use crate::measure::timed;

/// `tool(name, ms)` answers `{"name": name, "n": len(name)}` after that long.
struct Work;

#[async_trait]
impl Tool for Work {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let name = call.args.get("name").and_then(Value::as_str).unwrap_or_default();
        if let Some(ms @ 1..) = call.args.get("ms").and_then(Value::as_i64) {
            tokio::time::sleep(Duration::from_millis(ms as u64)).await;
        }
        Ok(Reply::new(Value::dict([("name", name.into()), ("n", Value::Int(name.len() as i64))])))
    }
}

pub fn work(name: &str, contract: Contract) -> ToolDef {
    ToolDef::new(name, &["name", "ms"], Work).contract(contract)
}

/// An immutable read that may be guessed.
pub fn free() -> Contract {
    Contract::read(Temporal::Immutable).budgeted()
}

pub fn runtime(engine: &Engine, tools: impl IntoIterator<Item = ToolDef>) -> anyhow::Result<Runtime> {
    let mut config = Config::default();
    config.tools.extend(tools);
    config.limits.calls = 1_000_000;
    Ok(Runtime::new(engine, config)?)
}

/// Holds each call twice: until all runs have made it, and until they have been measured.
#[derive(Clone)]
pub struct Gate(Arc<Barrier>);

impl Gate {
    /// A gate for this many runs, and the tool `wait()` by which they reach it.
    pub fn new(runs: usize) -> (Self, ToolDef) {
        let gate = Self(Barrier::new(runs + 1).into());
        let mut tool = ToolDef::new("wait", &[], gate.clone());
        tool.contract.concurrency = runs;
        (gate, tool)
    }

    /// Takes a measure while all the runs are waiting.
    pub async fn measure<T>(
        &self,
        runs: impl IntoIterator<Item = Run>,
        measure: impl FnOnce() -> T,
    ) -> anyhow::Result<T> {
        let measured = self.hold(measure).map(Ok);
        Ok(tokio::try_join!(try_join_all(runs.into_iter().map(timed)), measured)?.1)
    }

    async fn hold<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        self.0.wait().await;
        let result = meanwhile();
        self.0.wait().await;
        result
    }
}

#[async_trait]
impl Tool for Gate {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        Ok(self.hold(|| Reply::new(true)).await)
    }
}
