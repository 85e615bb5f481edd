//! A slow in-process service, with a tool for each common contract.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pysolate::tool::{
    Call, Contract, Failure, FailureKind, Footprint, Hooks, Reply, Temporal, Tool, ToolDef, Validation, async_trait,
};
use pysolate::{Config, Plm, RunResult, Runtime, Value};
use tokio::time::{Instant, sleep};

use super::{ENGINE, observed};

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub struct Shop {
    opened: Instant,
    store: Mutex<HashMap<String, Value>>,
    log: Mutex<Vec<String>>,
}

struct Counter(Arc<Shop>, &'static str);

impl Shop {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { opened: Instant::now(), store: Mutex::default(), log: Mutex::default() })
    }

    pub fn open(mut config: Config) -> (Arc<Self>, Runtime) {
        let shop = Self::new();
        config.tools = shop.tools();
        (shop, Runtime::new(&ENGINE, config).unwrap())
    }

    /// Each tool takes a `key`, and 200 ms unless it is given `ms`. After 100 ms, the key `drift` changes, and
    /// `warming` stops failing.
    pub fn tools(self: &Arc<Self>) -> Vec<ToolDef> {
        let mut total = Contract::read(Temporal::Current);
        total.total = true;
        let by_row = |mut contract: Contract| {
            contract.footprint = Footprint::Only(vec!["rows/{key}".into()]);
            contract
        };
        let contracts = [
            ("work", Contract::read(Temporal::Immutable).budgeted()),
            ("paid", Contract::read(Temporal::Immutable)),
            ("versioned", Contract::read(Temporal::Versioned).budgeted()),
            ("leased", Contract::read(Temporal::Leased(ms(60_000)))),
            ("brief", Contract::read(Temporal::Leased(ms(250)))),
            ("current", Contract::read(Temporal::Current)),
            ("total", total),
            ("put", Contract::default()),
            ("shop.get", Contract::read(Temporal::Immutable)),
            ("shop.stock", Contract::read(Temporal::Leased(ms(60_000)))),
            ("shop.add", Contract::default()),
            ("recent", Contract::read(Temporal::Leased(ms(60_000))).budgeted()),
            ("get_row", by_row(Contract::read(Temporal::Leased(ms(60_000))))),
            ("put_row", by_row(Contract::default())),
        ];
        let tool = |name| ToolDef::new(name, &["key"], Counter(self.clone(), name)).optional("ms");
        contracts.map(|(name, contract)| tool(name).contract(contract)).into()
    }

    /// The calls that have arrived.
    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    fn look_up(&self, key: &Value) -> Result<Value, Failure> {
        let settled = self.opened.elapsed() > ms(100);
        let stored = self.store.lock().unwrap().get(&key.to_string()).cloned();
        match key.as_str().unwrap_or("?") {
            "missing" => Err(Failure::definite("not found")),
            "warming" if !settled => Err(Failure::new(FailureKind::Transient, "warming up")),
            "drift" => Ok(if settled { "new" } else { "old" }.into()),
            name => {
                Ok(stored.unwrap_or_else(|| Value::dict([("name", name.into()), ("n", (name.len() as i64).into())])))
            }
        }
    }
}

#[async_trait]
impl Tool for Counter {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let (Self(shop, name), key) = (self, call.args.get("key").unwrap());
        shop.log.lock().unwrap().push(format!("{name}({key})"));
        if matches!(*name, "put" | "shop.add" | "put_row") {
            shop.store.lock().unwrap().insert(key.to_string(), "written".into());
        }
        let answer = shop.look_up(key);
        sleep(ms(call.args.get("ms").and_then(Value::as_i64).unwrap_or(200) as u64)).await;
        answer.map(|value| Reply::new(value.clone()).versioned(value.to_string()))
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.validate = true;
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        let current = self.0.look_up(call.args.get("key").unwrap())?.to_string();
        sleep(ms(10)).await;
        Ok(if current == version { Validation::Confirmed } else { Validation::Stale })
    }
}

/// Runs a program with the plan and without, checks that they agree, and gives the former's result and requests.
pub async fn agreed(source: &str) -> (RunResult, Vec<String>) {
    agreed_in(Plm::Static, source).await
}

pub async fn agreed_in(mode: Plm, source: &str) -> (RunResult, Vec<String>) {
    let off = Shop::open(Config::default()).1.run(source).plm(Plm::Off).await.unwrap();
    let (shop, runtime) = Shop::open(Config::default());
    let result = runtime.run(source).plm(mode).await.unwrap();
    assert_eq!(observed(&result), observed(&off), "{source}");
    (result, shop.log())
}

pub fn stdout(result: &RunResult) -> &str {
    str::from_utf8(&result.stdout).unwrap()
}
