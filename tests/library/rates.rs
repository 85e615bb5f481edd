//! `rate`, by the moments at which calls arrive.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pysolate::tool::{Call, Contract, Failure, RateLimit, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Plm, Runtime};
use tokio::time::Instant;

use super::runtime;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Arrivals(Instant, Arc<Mutex<Vec<(u128, String)>>>);

#[async_trait]
impl Tool for Arrivals {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        self.1.lock().unwrap().push((self.0.elapsed().as_millis(), call.args.get("n").unwrap().to_string()));
        tokio::time::sleep(Duration::from_millis(10)).await;
        Ok(Reply::new(false))
    }
}

/// `api.read` and `api.guess` start early. With `api.write` they get five calls a second, of which it may have two.
fn open() -> (Arrivals, Runtime) {
    let (arrivals, read) = (Arrivals(Instant::now(), Arc::default()), Contract::read(Temporal::Immutable));
    let contracts = [("api.read", read.clone()), ("api.guess", read.budgeted()), ("api.write", Contract::default())];
    let mut tools = contracts.map(|(name, contract)| ToolDef::new(name, &["n"], arrivals.clone()).contract(contract));
    tools.iter_mut().for_each(|tool| tool.rates.push(RateLimit::new(5, SECOND).shared_by("api")));
    tools[2].rates.push(RateLimit::new(2, SECOND));
    (arrivals, runtime(tools))
}

impl Arrivals {
    /// How many came in each second, once no period of a second has had more than `most`.
    fn by_second(&self, most: usize) -> Vec<usize> {
        let times: Vec<_> = self.1.lock().unwrap().iter().map(|(time, _)| *time).collect();
        assert!(times.windows(most + 1).all(|run| run[most] - run[0] >= 1000), "{times:?}");
        times.chunk_by(|a, b| a / 1000 == b / 1000).map(<[_]>::len).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn no_period_has_more_calls_early_or_not() {
    for (source, most, expected) in [
        ("[api.read(n) for n in range(12)]", 5, &[5, 5, 2][..]),
        ("[api.guess(n) or api.read(n) for n in range(5)]", 5, &[5, 5]),
        ("import asyncio\nawait asyncio.gather(*map(api.write, range(5)))", 2, &[2, 2, 1]),
        ("import asyncio\nawait asyncio.gather(*map(api.write, range(4)), *map(api.read, range(3)))", 5, &[5, 2]),
    ] {
        for mode in [Plm::Off, Plm::Full] {
            let (arrivals, runtime) = open();
            assert_eq!(runtime.run(source).plm(mode).await.unwrap().error, None);
            assert_eq!(arrivals.by_second(most), expected, "{source}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenants_runs_share_it_and_a_waiting_program_goes_before_early_calls() {
    let (arrivals, runtime) = open();
    let late = async {
        tokio::time::sleep(SECOND / 2).await;
        runtime.run("api.write('late')").await
    };
    let (first, second) = tokio::join!(runtime.run("[api.read(n) for n in range(15)]").into_future(), late);
    assert_eq!((first.unwrap().error, second.unwrap().error, arrivals.by_second(5)), (None, None, vec![5, 5, 5, 1]));
    assert!(arrivals.1.lock().unwrap()[5..7].iter().any(|(_, n)| n.contains("late")));
}

#[tokio::test(start_paused = true)]
async fn wrong_guesses_leave_room_for_the_program() {
    let (arrivals, runtime) = open();
    let result = runtime.run("for n in range(20):\n    if not api.guess(n): break\napi.write(0)").await.unwrap();
    assert!(result.elapsed_ms < 1000.0 && arrivals.by_second(5).len() == 1, "{:?}", arrivals.1);
}
