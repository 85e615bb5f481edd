//! Hostile programs and faults. Each ends in a clear result, while a bystander on the same engine and thread goes on.

mod alone;
mod bystander;
#[cfg(target_os = "linux")]
mod cache;
#[cfg(target_os = "linux")]
mod disk;
mod floods;
#[cfg(target_os = "linux")]
mod hoarding;
mod pages;
mod promises;
mod recordings;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod soak;
mod tampering;
mod threads;
mod tools;

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Config, Engine, RunResult, Runtime, Status, Value};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::builder().max_guests(64).build().expect("the guest loads"));

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(600);

/// A program from `programs/`, after the helpers for calling the Host's imports.
macro_rules! program {
    ($name:literal) => {
        concat!(include_str!("programs/raw.py"), include_str!(concat!("programs/", $name, ".py")))
    };
}
use program;

/// The arguments of the effects that have happened.
type Effects = Arc<Mutex<Vec<Value>>>;

enum Simple {
    Echo,
    Effect(Effects),
    Stuck,
}

#[async_trait]
impl Tool for Simple {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let value = call.args.get("value").unwrap();
        match self {
            Self::Echo => tokio::time::sleep(Duration::from_millis(1)).await,
            Self::Effect(effects) => effects.lock().unwrap().push(value.clone()),
            Self::Stuck => std::future::pending().await,
        }
        Ok(Reply::new(value.clone()))
    }
}

/// `read` and `write` give their argument back, and `stuck` never answers. Only `write` cannot start early.
fn tenant(adjust: impl FnOnce(&mut Config)) -> (Runtime, Effects) {
    let (mut config, effects) = (Config::default(), Effects::default());
    let early = || Contract::read(Temporal::Immutable).budgeted();
    config.limits.timeout = PATIENCE;
    config.tools = vec![
        ToolDef::new("read", &["value"], Simple::Echo).contract(early()),
        ToolDef::new("write", &["value"], Simple::Effect(effects.clone())),
        ToolDef::new("stuck", &["value"], Simple::Stuck).contract(early()),
    ];
    adjust(&mut config);
    (Runtime::new(&ENGINE, config).unwrap(), effects)
}

/// The inputs by which a program knows which of its functions to run.
fn case(name: &str) -> Value {
    Value::dict([("case", name.into())])
}

/// The value of a run that must have ended well.
#[track_caller]
fn value(result: &RunResult) -> String {
    assert_eq!(result.status, Status::Ok, "{:?}\n{}", result.error, String::from_utf8_lossy(&result.stderr));
    result.value.to_string()
}

/// Asserts that a run's error is of this kind, and holds this phrase.
#[track_caller]
fn assert_fails(result: &RunResult, kind: &str, phrase: &str) {
    let fits = result.error.as_ref().is_some_and(|error| error.kind == kind && error.message.contains(phrase));
    assert!(fits, "no {kind} with {phrase:?}: {:?}\n{}", result.error, String::from_utf8_lossy(&result.stderr));
}
