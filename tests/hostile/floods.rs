//! A program that asks for too much of one thing.

use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{RunResult, Status, Value};
use tokio::sync::watch;

use super::bystander::{beside, outlived};
use super::{assert_fails, case, program, tenant, value};

async fn flood(name: &str) -> RunResult {
    let (runtime, effects) = tenant(|config| {
        let limits = &mut config.limits;
        (limits.output, limits.files) = (64 << 10, 2000);
        if matches!(name, "small_objects" | "chain") {
            limits.memory = 16 << 20;
        }
    });
    let result = beside(runtime.run(program!("floods")).inputs(case(name))).await.unwrap();
    assert!(effects.lock().unwrap().is_empty());
    result
}

#[tokio::test]
async fn a_flood_of_handles_is_held_to_the_budgets() {
    let result = flood("open_calls").await;
    assert_eq!(value(&result), r#"[33, "33 calls are waiting to be materialized; collect one first"]"#);
    assert_eq!(result.calls.len(), 33);
}

/// Answers no call until eight have arrived.
struct Crowded(watch::Sender<usize>);

#[async_trait]
impl Tool for Crowded {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        self.0.send_modify(|calls| *calls += 1);
        self.0.subscribe().wait_for(|calls| *calls >= 8).await.unwrap();
        Ok(Reply::new("at last"))
    }
}

#[tokio::test]
async fn a_flood_of_hints_starts_no_effect_and_keeps_to_the_budget() {
    let crowded = ToolDef::new("crowded", &["value"], Crowded(watch::Sender::new(0)));
    let crowded = crowded.contract(Contract::read(Temporal::Immutable).budgeted());
    let (runtime, effects) = tenant(|config| config.tools.push(crowded));
    let result = beside(runtime.run(program!("hints"))).await.unwrap();
    assert_eq!((value(&result).as_str(), result.calls.len()), (r#""b""#, 2));
    assert!((8..=66).contains(&result.physical.len()), "{:?}", result.physical);
    assert!(effects.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_flood_of_files_or_output_ends_at_its_limit() {
    for (name, limit) in [("open_files", "open"), ("entries", "files"), ("sparse_file", "disk"), ("output", "output")] {
        let result = flood(name).await;
        assert_eq!(result.limit.as_ref().map(|limit| limit.name), Some(limit), "{name}: {:?}", result.error);
        assert!(limit != "output" || result.stdout.len() + result.stderr.len() == 64 << 10);
    }
    assert_fails(&flood("open_devices").await, "GuestCrash", "too many files");
}

#[tokio::test]
async fn a_huge_value_is_refused_with_a_short_error() {
    for (name, kind, phrase) in [
        ("argument", "LimitExceeded", "arguments limit"),
        ("keyword", "TypeError", "unexpected keyword"),
        ("path", "OSError", "too long"),
    ] {
        let (runtime, _) = tenant(|config| config.limits.output = 64 << 20);
        let result = beside(runtime.run(program!("floods")).inputs(case(name))).await.unwrap();
        assert_fails(&result, kind, phrase);
        assert!(result.error.unwrap().message.len() <= 10_000 && result.calls.is_empty());
    }
}

#[tokio::test]
async fn a_program_that_fills_its_memory_or_deadlocks_is_told_so() {
    for name in ["small_objects", "chain"] {
        assert_fails(&flood(name).await, "MemoryError", "memory limit of 16 MiB; raise it with `Limits::memory`");
    }
    assert_fails(&flood("deadlock").await, "RuntimeError", "deadlock");
}

#[tokio::test]
async fn no_import_lets_a_program_keep_its_thread() {
    let (runtime, _) = tenant(|config| config.limits.calls = u64::MAX);
    for step in [
        "None",
        "attempt(plm.call, WRITE, pack(1, 2, 3), 1)",
        "attempt(plm.linearize, READ, pack([None] * 10_000), 1)",
        "plm.fits(READ, pack([None] * 10_000))",
        "os.chmod(file, 0o600)",
        "attempt(plm.materialize, 0)",
        "plm.await_any([0] * 10_000, None)",
        "plm.await_any([], 0)",
        "plm.await_any([], None)",
        "plm.describe(READ)",
        "hints.ask(READ, pack(1), 1, True, False, False)",
        "hints.reach(READ, pack(1), 1)",
        "arrays.offer(1, 'a')",
        "os.urandom(1 << 28)",
        "time.time()",
        "time.sleep(0)",
        "select.select([file] * 500, [], [], 0)",
        "os.read(0, 1)",
        "os.write(1, b'')",
        "os.pwrite(file, bytes(1 << 20), 0)",
        "os.listdir('/')",
    ] {
        let inputs = Value::dict([("case", "endless".into()), ("step", step.into())]);
        let result = outlived(runtime.run(program!("floods")).inputs(inputs)).await;
        assert_eq!(
            (result.status, &*result.stdout),
            (Status::Cancelled, &b"begun\n"[..]),
            "{step}: {:?}",
            result.error
        );
    }
}
