//! How many runs finish on time when more arrive than the tool, or the processors, can serve.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pysolate::tool::{Call, Failure, Reply, Tool, ToolDef, async_trait};
use pysolate::{Engine, Plm, Runtime, Status};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::measure::{median, table};
use crate::simulated::{free, runtime};

/// It needs four calls, and a scout would guess twelve.
const PROGRAM: &str = include_str!("programs/overload.py");
const LATENCY: Duration = Duration::from_millis(20);
const DEADLINE: Duration = Duration::from_millis(400);
const SPELL: Duration = Duration::from_secs(2);
const ROUNDS: u64 = 3;
/// As a service's queue would, this turns further runs away.
const AT_ONCE: usize = 64;

/// Serves calls in their order of arrival, a few at a time. Like most servers, it finishes those that are abandoned.
struct Provider(Arc<Semaphore>);

#[async_trait]
impl Tool for Provider {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let workers = self.0.clone();
        let serving = tokio::spawn(async move {
            let _worker = workers.acquire().await;
            sleep(LATENCY).await;
        });
        serving.await.map_err(|error| Failure::definite(error.to_string()))?;
        Ok(Reply::new(call.args.get("n").cloned().unwrap_or_default()))
    }
}

struct Scenario {
    name: &'static str,
    workers: usize,
    slots: usize,
    /// How many numbers the program adds up between calls.
    work: i64,
}

const SCENARIOS: [Scenario; 3] = [
    Scenario { name: "The tool's server", workers: 8, slots: 256, work: 0 },
    Scenario { name: "The tool's slots", workers: 8, slots: 8, work: 0 },
    Scenario { name: "The processors", workers: 4096, slots: 4096, work: 20_000 },
];

pub async fn run(engine: &Engine) -> Result<()> {
    let engine = engine.clone();
    let measuring = move || tokio::runtime::Runtime::new()?.block_on(measure(&engine));
    tokio::task::spawn_blocking(measuring).await?
}

async fn measure(engine: &Engine) -> Result<()> {
    table(&["What runs out", "Load", "Offered", "On time: off", "full", "Ratio", "Median ms: off", "full"]);
    for scenario in &SCENARIOS {
        let capacity = capacity(engine, scenario).await?;
        for load in [0.25, 0.9, 1.2, 2.0] {
            let (mut on_time, mut offered) = ([Vec::new(), Vec::new()], 0);
            for round in 0..ROUNDS {
                let arrivals = arrivals(capacity * load, round);
                offered += arrivals.len();
                for (mode, on_time) in [Plm::Off, Plm::Full].into_iter().zip(&mut on_time) {
                    on_time.extend(offer(&scenario.runtime(engine)?, scenario.work, mode, &arrivals).await);
                }
            }
            let [off, full] = on_time.each_ref().map(Vec::len);
            let [slow, quick] = on_time.map(|times| if times.is_empty() { f64::NAN } else { median(times) });
            let (name, ratio) = (scenario.name, full as f64 / off as f64);
            println!("| {name} | {load} | {offered} | {off} | {full} | {ratio:.2} | {slow:.0} | {quick:.0} |");
        }
    }
    Ok(())
}

impl Scenario {
    fn runtime(&self, engine: &Engine) -> Result<Runtime> {
        let mut tool = ToolDef::new("look", &["n"], Provider(Semaphore::new(self.workers).into())).contract(free());
        tool.contract.concurrency = self.slots;
        runtime(engine, [tool])
    }
}

fn start(runtime: &Runtime, work: i64, mode: Plm) -> pysolate::Run {
    runtime.run(PROGRAM).inputs(work.into()).plm(mode)
}

/// The runs a second that finish with PLM off, when there is always another waiting.
async fn capacity(engine: &Engine, scenario: &Scenario) -> Result<f64> {
    const EACH: usize = 5;
    let (runtime, began, mut clients) = (scenario.runtime(engine)?, Instant::now(), JoinSet::new());
    for _ in 0..AT_ONCE {
        let runs: Vec<_> = (0..EACH).map(|_| start(&runtime, scenario.work, Plm::Off)).collect();
        clients.spawn(async {
            for run in runs {
                crate::measure::timed(run).await?;
            }
            anyhow::Ok(())
        });
    }
    clients.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok((AT_ONCE * EACH) as f64 / began.elapsed().as_secs_f64())
}

/// Independent arrivals, at this many a second.
fn arrivals(rate: f64, seed: u64) -> Vec<Duration> {
    let mut random = fastrand::Rng::with_seed(seed);
    let next = |at: &Duration| Some(*at + Duration::from_secs_f64(-(1.0 - random.f64()).ln() / rate));
    std::iter::successors(Some(Duration::ZERO), next).take_while(|at| *at < SPELL).collect()
}

/// The milliseconds, from its arrival, of each run that met the deadline.
async fn offer(runtime: &Runtime, work: i64, mode: Plm, arrivals: &[Duration]) -> Vec<f64> {
    let (began, places, mut runs) = (Instant::now(), Arc::new(Semaphore::new(AT_ONCE)), JoinSet::new());
    for arrival in arrivals.iter().map(|at| began + *at) {
        sleep_until(arrival).await;
        let Ok(place) = places.clone().try_acquire_owned() else { continue };
        let run = start(runtime, work, mode).cancel_on(sleep_until(arrival + DEADLINE));
        runs.spawn(async move {
            let (_place, ok) = (place, run.await.is_ok_and(|result| result.status == Status::Ok));
            Some(arrival.elapsed()).filter(|took| ok && *took <= DEADLINE)
        });
    }
    runs.join_all().await.into_iter().flatten().map(|took| took.as_secs_f64() * 1000.0).collect()
}
