//! In-process tools whose latency is a sleep.

use std::time::Duration;

use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Config, Engine, Runtime, Value};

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
