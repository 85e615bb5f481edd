//! What a run costs before it does anything: time beside native Python, a tool call, and memory.

use std::process::Command;

use anyhow::{Context, Result};
use pysolate::{Engine, Plm};

use crate::measure::{fresh_runs, proc_mib, side_by_side, spawn, table, timed};
use crate::simulated::{Gate, free, runtime, work};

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

async fn fresh_guest(engine: &Engine, python: &str) -> Result<()> {
    let with_tools = |count| runtime(engine, (0..count).map(|n| work(&format!("tool_{n}"), free())));
    let runtimes = [with_tools(0)?, with_tools(50)?, with_tools(10_000)?];
    let [none, fifty, many, native] = side_by_side(40, async |which| {
        let Some(runtime) = runtimes.get(which) else { return spawn(Command::new(python).args(["-S", "-c", "pass"])) };
        fresh_runs(runtime, "x = 42").await
    })
    .await?;
    for (tools, ms) in [("no", none), ("50", fifty), ("10,000", many)] {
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

async fn waiting_memory() -> Result<()> {
    // Anonymous pages and page tables.
    let private_mib = || proc_mib("status", &["RssAnon", "VmPTE"]);
    let (gate, tool) = Gate::new(WAITING_GUESTS);
    // A new engine has no slots left warm by other benchmarks.
    let runtime = runtime(&Engine::new()?, [tool])?;
    let Ok(before) = private_mib() else { return Ok(()) };
    let runs = (0..WAITING_GUESTS).map(|_| runtime.run("import json\nprint(json.dumps([wait()]))"));
    let each = (gate.measure(runs, private_mib).await?? - before) / WAITING_GUESTS as f64;
    println!("| private memory of each of {WAITING_GUESTS} waiting guests | {each:.2} MiB | | |");
    Ok(())
}
