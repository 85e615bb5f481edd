//! No page of a guest's memory reaches the next guest in its slot of the pool.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use pysolate::tool::{Call, Failure, Reply, Tool, ToolDef, async_trait};
use pysolate::{Config, Engine, Runtime, Status, Value};
use tokio::sync::Barrier;

use super::{PATIENCE, assert_fails, program};

/// The fewest guests for which an engine has a pool. All of them are filled at once, so the next must reuse a slot.
const SLOTS: usize = 3;

struct Together(Arc<Barrier>);

#[async_trait]
impl Tool for Together {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        self.0.wait().await;
        Ok(Reply::new(true))
    }
}

fn inputs(case: &str, bytes: i64, key: &str, value: Value) -> Value {
    let marker = "9d1f6c07e2b84a53c6f0197be53a8d42";
    Value::dict([("case", case.into()), ("marker", marker.into()), ("bytes", bytes.into()), (key, value)])
}

/// Where a new tenant's run finds the marker.
async fn scan(engine: &Engine, plant: bool) -> BTreeSet<String> {
    let mut config = Config::default();
    config.limits.timeout = PATIENCE;
    let run = Runtime::new(engine, config).unwrap().run(program!("pages"));
    let result = run.inputs(inputs("scan", 1 << 20, "plant", plant.into())).await.unwrap();
    assert_fails(&result, "GuestCrash", "out of bounds");
    assert_eq!(result.stderr, b"far\n");
    String::from_utf8(result.stdout).unwrap().lines().map(Into::into).collect()
}

#[tokio::test]
async fn however_a_run_ends_the_next_tenant_in_its_slot_finds_none_of_its_memory() {
    let engine = Engine::builder().max_guests(SLOTS as u32).build().unwrap();
    assert_eq!(scan(&engine, true).await, ["heap", "image", "stack"].map(Into::into).into());

    let endings = [
        ("pass", Some(Status::Ok)),
        ("1 / 0", Some(Status::Error)),
        ("os._exit(3)", Some(Status::Error)),
        ("os.abort()", Some(Status::Error)),
        ("while True: hoard.append(MARKER * 65536)", Some(Status::Error)),
        ("print('x' * 999)", Some(Status::Limit)),
        ("together(); together()", Some(Status::Limit)),
        ("together()\nwhile True: pass", Some(Status::Cancelled)),
        ("together()\nwhile True: pass", None),
        ("together(); together()", None),
    ];
    // The pool resets a few dirty pages in place, and gives a larger number back to the system.
    for (bytes, (ending, status)) in [256 << 10, 12 << 20].into_iter().flat_map(|n| endings.map(|it| (n, it))) {
        let gate = Arc::new(Barrier::new(SLOTS + 1));
        let mut config = Config::default();
        (config.limits.timeout, config.limits.memory, config.limits.output) = (PATIENCE, 20 << 20, 900);
        config.tools.push(ToolDef::new("together", &[], Together(gate.clone())));
        let runtime = Runtime::new(&engine, config).unwrap();
        let (cancel, cancelled) = tokio::sync::watch::channel(());
        let runs = (0..SLOTS).map(|_| {
            let run = runtime.run(program!("pages")).inputs(inputs("fill_and_end", bytes, "ending", ending.into()));
            let mut cancelled = cancelled.clone();
            run.cancel_on(async move { drop(cancelled.changed().await) }).into_future()
        });
        let runs = tokio::spawn(join_all(runs));
        for _ in 0..1 + usize::from(ending.starts_with("together")) {
            tokio::time::timeout(PATIENCE, gate.wait()).await.expect("the runs fill their memory");
        }
        match status {
            None => runs.abort(),
            Some(Status::Cancelled) => cancel.send_replace(()),
            Some(Status::Limit) if ending.starts_with("together") => {
                tokio::time::pause();
                tokio::time::advance(PATIENCE).await;
                tokio::time::resume();
            }
            Some(_) => {}
        }
        let ended = runs.await.ok().map(|runs| runs.into_iter().map(|run| run.unwrap().status).collect::<Vec<_>>());
        assert_eq!(ended, status.map(|status| vec![status; SLOTS]), "{ending}");
        assert_eq!(scan(&engine, false).await, BTreeSet::new(), "after {ending:?} with {bytes} bytes");
    }
}
