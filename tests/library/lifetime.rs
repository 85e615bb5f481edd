use std::future::pending;
use std::sync::Arc;

use pysolate::tool::{self, Contract, Temporal};
use pysolate::{Engine, Runtime};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use super::config;
use crate::plm::shop::ms;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Hang {
    n: i64,
}

#[tokio::test(start_paused = true)]
async fn dropping_a_run_frees_its_calls_its_tasks_its_slots_and_its_guests() {
    let held = Arc::new(());
    let holder = Arc::downgrade(&held);
    let hang = tool::function("hang", move |Hang { n }| {
        let held = holder.upgrade();
        async move {
            let _held = held;
            if n < 0 { Ok(n) } else { pending().await }
        }
    });
    let mut hang = hang.contract(Contract::read(Temporal::Immutable).budgeted());
    hang.contract.concurrency = 4;
    // Room for one run and its scout.
    let engine = Engine::builder().max_guests(2).build().unwrap();
    let runtime = Runtime::new(&engine, config([hang])).unwrap();
    for _ in 0..3 {
        let mut run = runtime.run("for n in range(8):\n    hang(n)").into_future();
        timeout(ms(1000), &mut run).await.unwrap_err();
        assert_eq!(Arc::strong_count(&held) - 1, 4);
        drop(run);
        sleep(ms(1)).await;
        assert_eq!((Arc::strong_count(&held) - 1, Handle::current().metrics().num_alive_tasks()), (0, 0));
    }
    assert_eq!(runtime.run("hang(-1)").await.unwrap().value, (-1).into());
}
