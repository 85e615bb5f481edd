//! What a run costs before it does anything: time beside native Python, a tool call, and memory.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pysolate::tool::{Call, Failure, Reply, Tool, ToolDef, async_trait};
use pysolate::{Engine, Plm};
use tokio::sync::Barrier;

use crate::measure::{elapsed_ms, median, side_by_side, table, timed};
use crate::simulated::{free, runtime, work};

const CALLS: usize = 5000;
const WAITING_GUESTS: usize = 500;

pub async fn run(engine: &Engine) -> Result<()> {
    // The interpreter itself, and not a version manager's shim in front of it.
    let found =
        Command::new("python3").args(["-c", "import sys; print(sys.executable, sys.version.split()[0])"]).output()?;
    let found = String::from_utf8(found.stdout)?;
    let (python, version) = found.trim().rsplit_once(' ').context("python3 did not name itself")?;
    table(&["measure", "Pysolate", &format!("baseline (native Python is {version})"), "ratio"]);
    fresh_guest(engine, python).await?;
    command_line(python).await?;
    tool_call(engine).await?;
    waiting_memory().await
}

fn spawn(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    ensure!(command.stdin(Stdio::null()).stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok(elapsed_ms(began))
}

async fn fresh_guest(engine: &Engine, python: &str) -> Result<()> {
    let runtimes = [runtime(engine, [])?, runtime(engine, (0..50).map(|n| work(&format!("tool_{n}"), free())))?];
    let [none, fifty, native] = side_by_side(40, async |which| {
        let Some(runtime) = runtimes.get(which) else { return spawn(Command::new(python).args(["-S", "-c", "pass"])) };
        let mut samples = Vec::new();
        for _ in 0..50 {
            samples.push(timed(runtime.run("x = 42")).await?.1);
        }
        Ok(median(samples))
    })
    .await?;
    for (tools, ms) in [("no", none), ("50", fifty)] {
        let ratio = native / ms;
        println!(
            "| fresh guest, `x = 42`, {tools} tools | {ms:.3} ms | `python3 -S -c pass`: {native:.1} ms | 1/{ratio:.0} |"
        );
    }
    Ok(())
}

async fn command_line(python: &str) -> Result<()> {
    let script = tempfile::NamedTempFile::new()?;
    std::fs::write(&script, "import json, re\nprint(json.dumps(re.findall(r'\\d+', 'a1 b22')))\n")?;
    let commands = [[env!("CARGO_BIN_EXE_pysolate-wasm"), "run"], [python, "-S"]];
    let sample =
        async |which: usize| spawn(Command::new(commands[which][0]).arg(commands[which][1]).arg(script.path()));
    let [ours, native] = side_by_side(100, sample).await?;
    let ratio = ours / native;
    println!("| command line, importing json and re | {ours:.1} ms | `python3 -S`: {native:.1} ms | {ratio:.2} |");
    Ok(())
}

async fn tool_call(engine: &Engine) -> Result<()> {
    let runtime = runtime(engine, [work("work", free())])?;
    let program = |calls| format!("for _ in range({calls}):\n    work('a', 0)\n");
    let runs = [(0, Plm::Off), (CALLS, Plm::Off), (CALLS, Plm::Full)];
    let sample = async |which: usize| Ok(timed(runtime.run(program(runs[which].0)).plm(runs[which].1)).await?.1);
    let [empty, off, full] = side_by_side(21, sample).await?;
    let [off, full] = [off, full].map(|ms| (ms - empty) * 1000.0 / CALLS as f64);
    println!("| tool call with no latency | {full:.1} µs | `--plm off`: {off:.1} µs | {:.2} |", full / off);
    Ok(())
}

/// Holds each call at the barrier twice: until all have arrived, and until they have been measured.
struct Wait(Arc<Barrier>);

#[async_trait]
impl Tool for Wait {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        self.0.wait().await;
        self.0.wait().await;
        Ok(Reply::new(true))
    }
}

async fn waiting_memory() -> Result<()> {
    let barrier = Arc::new(Barrier::new(WAITING_GUESTS + 1));
    let mut tool = ToolDef::new("wait", &[], Wait(barrier.clone()));
    tool.contract.concurrency = WAITING_GUESTS;
    // A new engine has no slots left warm by other benchmarks.
    let runtime = runtime(&Engine::new()?, [tool])?;
    let Ok(before) = private_kib() else { return Ok(()) };
    let runs = (0..WAITING_GUESTS).map(|_| timed(runtime.run("import json\nprint(json.dumps([wait()]))")));
    let measured = async {
        barrier.wait().await;
        let during = private_kib();
        barrier.wait().await;
        during
    };
    let (_, during) = tokio::try_join!(futures::future::try_join_all(runs), measured)?;
    let each = (during - before) / 1024.0 / WAITING_GUESTS as f64;
    println!("| private memory of each of {WAITING_GUESTS} waiting guests | {each:.2} MiB | | |");
    Ok(())
}

/// Anonymous pages and page tables. Only Linux tells.
fn private_kib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let sizes = status.lines().filter_map(|line| line.strip_prefix("RssAnon:").or(line.strip_prefix("VmPTE:")));
    sizes.map(|size| Ok(size.trim_end_matches("kB").trim().parse::<f64>()?)).sum()
}
