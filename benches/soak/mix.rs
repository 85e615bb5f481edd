//! The runs of a soak. A run's number chooses its kind and its tenant, and fixes the answer that it must give.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use pysolate::{Config, Event, Run, RunResult, Runtime, State, Status, Value};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::world::World;

const AT_ONCE: usize = 8;

/// Each of these gives twice `N`, which is replaced by a number.
const TRIVIAL: &str = "N * 2";
const TOOLS: &str = include_str!("../programs/soak/tools.py");
const SCOUTED: &str = include_str!("../programs/soak/scouted.py");
const FILES: &str = include_str!("../programs/soak/files.py");
const HTTP: &str = "int(fetch(N)) * 2";

/// Makes the runs with these numbers, several at once.
pub async fn run(world: &Arc<World>, numbers: Range<u64>) -> Result<()> {
    let spawn = |number| {
        let world = world.clone();
        tokio::spawn(async move { one(&world, number).await.with_context(|| format!("run {number}")) })
    };
    stream::iter(numbers).map(spawn).buffer_unordered(AT_ONCE).map(|joined| joined?).try_collect().await
}

async fn one(world: &World, number: u64) -> Result<()> {
    let mut rng = Rng::with_seed(number);
    let runtime = &world.tenants[rng.usize(..world.tenants.len())];
    // Few enough that the caches of plans and shared results are full by the end of the warm-up.
    let n = rng.i64(0..50);
    let source = |program: &str| program.replace('N', &n.to_string());
    let doubled = |result: RunResult| {
        ensure!(result.status == Status::Ok && result.value == Value::Int(2 * n), "{n} gave {result:?}");
        Ok(result)
    };
    let moment = Duration::from_millis(rng.u64(..6));
    let endless = [TOOLS, FILES, "import time; time.sleep(99)"][rng.usize(..3)].to_owned() + "\nstuck(N)";
    match number % 100 {
        0..32 => doubled(runtime.run(source(TRIVIAL)).await?).map(drop),
        32..35 => {
            // A cell that is undone, and then the next in the session, in a fork or after a save.
            let session = runtime.session();
            session.run(source("kept = [N] * 1000")).await?;
            failed(session.run(source("kept = 0\nstuck(N)")).cancel_on(sleep(moment)).await?, "Cancelled")?;
            let session = match number % 100 {
                32 => session,
                33 => session.fork(),
                _ => runtime.session_from(State::from_bytes(session.state().to_bytes())?),
            };
            doubled(session.run("kept[0] * 2").await?).map(drop)
        }
        35..47 => {
            let result = doubled(runtime.run(source(TOOLS)).await?)?;
            ensure!(result.calls.len() == 4, "{result:?}");
            Ok(())
        }
        47 => doubled(runtime.run(source(SCOUTED)).await?).map(drop),
        48..50 => doubled(runtime.run(source(HTTP)).await?).map(drop),
        50..56 => doubled(streamed(runtime, source(TOOLS), None, &mut rng).await?).map(drop),
        56..62 => {
            let cut = Some(io::ErrorKind::ConnectionReset.into());
            let result = streamed(runtime, source("stuck(N)\nread(N)\nwrite(N)\n"), cut, &mut rng).await?;
            ensure!(result.calls.is_empty(), "{result:?}");
            failed(result, "BrokenStream")
        }
        62..70 => {
            let result = doubled(runtime.run(source(FILES)).await?)?;
            ensure!(result.changes.len() == 1, "{result:?}");
            Ok(())
        }
        70..74 => {
            let errors = [("N / 0", "ZeroDivisionError"), ("read('N')", "ToolError"), ("(N", "SyntaxError")];
            let (program, kind) = errors[rng.usize(..errors.len())];
            failed(runtime.run(source(program)).await?, kind)
        }
        74 => failed(runtime.run("import os; os.abort()").await?, "GuestCrash"),
        75..80 => limited(runtime, moment, &mut rng).await,
        80..85 => {
            let (sender, mut receiver) = mpsc::channel(1);
            let returns = stream::poll_fn(|context| receiver.poll_recv(context))
                .filter(|event| std::future::ready(matches!(event, Event::Return { .. })));
            let (result, returns) =
                tokio::join!(runtime.run(source(TOOLS)).events(sender).into_future(), returns.count());
            ensure!(returns == 4, "{returns} calls returned");
            doubled(result?).map(drop)
        }
        85..88 => {
            // A new tenant, which loses a tool, all its tools, or its mount too, at some point of its run.
            let (own, mut less) = (Runtime::new(&world.engine, world.config.clone())?, world.config.clone());
            less.tools.clear();
            let withdraw = async {
                sleep(moment).await;
                match number % 100 {
                    85 => own.revoke("read").map(|()| &["ToolError"][..]),
                    86 => own.reload(less).map(|_| &["ToolError"][..]),
                    _ => own.reload(Config::default()).map(|_| &["ToolError", "Cancelled"][..]),
                }
            };
            let run = own.run(source("while True: read(N)"));
            let (result, kinds) = tokio::try_join!(biased; run.into_future(), withdraw)?;
            ensure!(result.error.as_ref().is_some_and(|error| kinds.contains(&&*error.kind)), "{result:?}");
            Ok(())
        }
        88 => {
            // The tenant's other runs use only tools that this leaves as they are.
            let mut config = world.config.clone();
            if rng.bool() {
                let mut extra = config.tools[1].clone();
                extra.name = "extra".into();
                config.tools.push(extra);
            }
            runtime.reload(config)?;
            doubled(runtime.run(source(TOOLS)).await?).map(drop)
        }
        89..94 => failed(runtime.run(source(&endless)).cancel_on(sleep(moment)).await?, "Cancelled"),
        dropped => {
            let run = match dropped {
                94 => runtime.run("while True: pass"),
                95 if number % 300 == 95 => runtime.run(source(SCOUTED) + "\nstuck(0)"),
                95 => runtime.run(source(HTTP) + "\nstuck(0)"),
                96 => runtime.stream(stream::iter([Ok(source("stuck(N)\nread(N)\n"))]).chain(stream::pending())),
                _ => runtime.run(source(&endless)),
            };
            let wait = if number % 300 == 95 { moment * 4 } else { moment };
            let ended = timeout(wait, run.into_future()).await;
            ensure!(ended.is_err(), "an endless run gave {ended:?}");
            Ok(())
        }
    }
}

fn streamed(runtime: &Runtime, source: String, cut: Option<io::Error>, rng: &mut Rng) -> Run {
    let chunks: Vec<_> = source.as_bytes().chunks(rng.usize(1..40)).map(|chunk| Ok(chunk.to_vec())).collect();
    runtime.stream(stream::iter(chunks.into_iter().chain(cut.map(Err))).then(async |chunk| {
        tokio::task::yield_now().await;
        chunk
    }))
}

async fn limited(runtime: &Runtime, moment: Duration, rng: &mut Rng) -> Result<()> {
    let mut limits = runtime.limits();
    (limits.memory, limits.output, limits.disk, limits.calls) = (8 << 20, 4000, 100, 2);
    let (name, source) = [
        ("timeout", "while True: pass"),
        ("timeout", "stuck(1)"),
        ("memory", "bytes(16 << 20)"),
        ("output", "while True: print('x' * 900)"),
        ("disk", "open('big', 'wb', 0).write(bytes(200))"),
        ("calls", "while True: write(1)"),
    ][rng.usize(..6)];
    if name == "timeout" {
        limits.timeout = moment;
    }
    let result = runtime.run(source).limits(limits).await?;
    ensure!(result.limit.as_ref().is_some_and(|limit| limit.name == name), "{source} gave {result:?}");
    Ok(())
}

fn failed(result: RunResult, kind: &str) -> Result<()> {
    ensure!(result.error.as_ref().is_some_and(|error| error.kind == kind), "no {kind} in {result:?}");
    Ok(())
}
