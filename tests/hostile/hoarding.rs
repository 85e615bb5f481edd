//! A program that tries to make the Host hold far more memory than its limits suggest.

use std::fs;
use std::time::{Duration, Instant};

use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{RunResult, Value};
use tokio::sync::watch;

use super::alone::ran_elsewhere;
use super::bystander::beside;
use super::{PATIENCE, assert_fails, case, program, tenant, value};

/// Counts the call, and answers with a list of this many `None`s, or with `None` itself.
struct Nones(usize, watch::Sender<i64>);

#[async_trait]
impl Tool for Nones {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        self.1.send_modify(|calls| *calls += 1);
        Ok(Reply::new(if self.0 == 0 { Value::None } else { Value::List(vec![Value::None; self.0]) }))
    }
}

/// Answers once as many calls as it is told have been counted.
struct Gate(watch::Sender<i64>);

#[async_trait]
impl Tool for Gate {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let wanted = call.args.get("count").and_then(Value::as_i64).unwrap();
        self.0.subscribe().wait_for(|calls| *calls >= wanted).await.unwrap();
        Ok(Reply::new(wanted))
    }
}

fn mib(key: &str) -> i64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    size.trim_matches([':', '\t', ' ', 'k', 'B']).parse::<i64>().unwrap() >> 10
}

/// A case's result, and by how many MiB the process had grown at its peak and after it.
async fn hoard(name: &str) -> (RunResult, i64, i64) {
    let (runtime, _) = tenant(|config| {
        (config.limits.arguments, config.limits.result) = (256 << 10, 4 << 20);
        let calls = watch::Sender::new(0);
        config.tools.push(ToolDef::new("swallow", &["value"], Nones(0, calls.clone())));
        config.tools.push(ToolDef::new("gush", &["value"], Nones(1_100_000, calls.clone())));
        let early = Contract::read(Temporal::Immutable).budgeted();
        config.tools.push(ToolDef::new("spew", &["value"], Nones(250_000, calls.clone())).contract(early.clone()));
        config.tools.push(ToolDef::new("sip", &["value"], Nones(0, calls.clone())).contract(early.clone()));
        config.tools.push(ToolDef::new("gate", &["count"], Gate(calls)).contract(early));
    });
    beside(async {
        fs::write("/proc/self/clear_refs", "5").unwrap();
        let (before, mapped, private, began) = (mib("VmRSS"), mib("RssFile"), mib("RssAnon"), Instant::now());
        let result = runtime.run(program!("hoard")).inputs(case(name)).await.unwrap();
        // A guest's stack is freed on another thread, just after its result.
        while name == "deep_stack" && mib("RssAnon") - private >= 32 && began.elapsed() < PATIENCE / 10 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        // Pages of the binary and the guest's image are not the run's.
        let before = before + mib("RssFile") - mapped;
        (result, mib("VmHWM") - before, mib("VmRSS") - before)
    })
    .await
}

/// Holding all of a case's values would take 120 MiB or more.
async fn assert_held_within_bounds(name: &str, expected: &str) {
    if !ran_elsewhere() {
        let (result, peak, _) = hoard(name).await;
        assert!(peak < 90, "{peak} MiB");
        let ending = result.limit.as_ref().map_or_else(|| value(&result), |limit| limit.message.clone());
        assert!(ending.contains(expected), "{ending}");
    }
}

#[tokio::test]
async fn open_calls_hold_bounded_memory() {
    assert_held_within_bounds("open_calls", "all the calls under way").await;
}

#[tokio::test]
async fn results_that_wait_to_be_collected_hold_bounded_memory() {
    assert_held_within_bounds("open_results", "5500025").await;
}

#[tokio::test]
async fn candidates_hold_bounded_memory() {
    assert_held_within_bounds("candidates", "done").await;
}

#[tokio::test]
async fn early_results_hold_bounded_memory() {
    assert_held_within_bounds("early_results", "done").await;
}

#[tokio::test]
async fn the_record_of_calls_holds_bounded_memory() {
    assert_held_within_bounds("ledger", "16").await;
}

#[tokio::test]
async fn a_value_of_many_small_lists_takes_bounded_memory() {
    assert_held_within_bounds("nested_value", "[0], 0]").await;
}

#[tokio::test]
async fn a_deep_stack_is_given_back_when_its_run_ends() {
    if !ran_elsewhere() {
        let (result, peak, kept) = hoard("deep_stack").await;
        assert_fails(&result, "RecursionError", "stack overflowed");
        assert!(peak > 64 && kept < 32, "{peak} MiB at the peak, and {kept} MiB kept");
    }
}
