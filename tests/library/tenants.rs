use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::poll_fn;
use pysolate::tool::{Call, Contract, Failure, Reply, Share, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Event, Served, Status};
use tokio::sync::{Barrier, mpsc};
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;

use super::runtime;
use crate::plm::shop::Shop;

#[tokio::test(start_paused = true)]
async fn tenants_with_the_very_same_tool_share_no_result_file_or_grant() {
    let shop = Shop::new();
    let mut work: ToolDef = shop.tools().remove(0);
    work.contract.share = Share::Tenant;
    let (first, second) = (runtime([work.clone()]), runtime([work]));
    let source = "import os\nwork('a')\nfound = os.listdir('/tmp')\nopen('/tmp/mark', 'w').close()\nlen(found)";
    for (tenant, requests) in [(&first, 1), (&first, 1), (&second, 2), (&second, 2)] {
        assert_eq!(tenant.run(source).await.unwrap().value, 0.into());
        assert_eq!(shop.log().len(), requests);
    }
    first.revoke("work").unwrap();
    assert_eq!(first.run(source).await.unwrap().status, Status::Error);
    assert_eq!(second.run(source).await.unwrap().calls[0].served, Served::Adopted);
}

#[tokio::test]
async fn however_many_guests_a_tenant_spins_only_one_for_each_processor_runs_ahead_of_other_work() {
    const ROUNDS: usize = 50;
    let processors = std::thread::available_parallelism().unwrap().get();
    let (spinners, polls) = (processors * 6, Arc::new(AtomicUsize::new(0)));
    let engine = pysolate::Engine::builder().max_guests(spinners as u32).build().unwrap();
    let busy = pysolate::Runtime::new(&engine, Default::default()).unwrap();
    let (mut runs, (sender, mut events)) = (JoinSet::new(), mpsc::channel(spinners));
    for _ in 0..spinners {
        let mut run = busy.run("print()\nwhile True: pass").events(sender.clone()).into_future();
        let polls = polls.clone();
        runs.spawn(poll_fn(move |context| {
            polls.fetch_add(1, Relaxed);
            run.as_mut().poll(context)
        }));
    }
    for _ in 0..spinners {
        while !matches!(events.recv().await.unwrap(), Event::Stdout { .. }) {}
    }
    let before = polls.load(Relaxed);
    for _ in 0..ROUNDS {
        yield_now().await;
    }
    // A turn takes two polls: one to get it, and one to use it.
    let taken = polls.load(Relaxed) - before;
    assert!((1..=ROUNDS * processors * 3).contains(&taken), "{taken} polls");
}

/// Answers once two calls are under way.
struct Meeting(Barrier);

#[async_trait]
impl Tool for Meeting {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        Ok(Reply::new(self.0.wait().await.is_leader()))
    }
}

#[tokio::test]
async fn a_program_that_began_to_wait_on_a_busy_thread_gets_its_scout_once_that_is_idle() {
    let meet = ToolDef::new("meet", &["n"], Meeting(Barrier::new(2)));
    let (busy, quiet) = (runtime([]), runtime([meet.contract(Contract::read(Temporal::Immutable).budgeted())]));
    let spinning = busy.run("while True: pass").cancel_on(sleep(Duration::from_millis(600)));
    let waiting = async {
        sleep(Duration::from_millis(300)).await;
        quiet.run("sum(meet(n) for n in range(2))").await.unwrap()
    };
    let (_, result) = tokio::join!(spinning.into_future(), waiting);
    assert_eq!((result.error, result.value), (None, 1.into()));
}
