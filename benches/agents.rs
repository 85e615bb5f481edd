//! Programs of the kind that agents write, in each mode and beside a version made concurrent by hand.
//!
//! Their tools are a loopback HTTP service. `PYSOLATE_BENCH_ONLY=NAME` measures one program.
//!
//! A program's first line, `# waves: N`, gives its critical path: the longest chain of calls that follow each other
//! through data or, for paid tools and effects, through control. For numbered pages of unknown count, it is the waves
//! that batches of four take.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use pysolate::{Config, Engine, Plm, Runtime};

use crate::measure::{median, table, timed};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../benches/agents");
/// How long the service takes over every request.
const LATENCY_MS: f64 = 100.0;
const ROUNDS: usize = 3;

/// The running `api.py`.
pub struct Api {
    process: Child,
    url: String,
}

impl Api {
    pub fn config(&self) -> Result<Config> {
        let tools = Path::new(FOLDER).join("tools.toml");
        Ok(Config::parse(&fs::read_to_string(&tools)?, &tools, |name| (name == "API").then(|| self.url.clone()))?)
    }

    pub fn start() -> Result<Self> {
        let mut process = python("api.py")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("this benchmark needs python3, 3.11 or later")?;
        let mut line = String::new();
        BufReader::new(process.stdout.take().context("api.py has no output")?).read_line(&mut line)?;
        let port: u16 = line.trim().parse().context("api.py printed no port")?;
        Ok(Self { process, url: format!("http://127.0.0.1:{port}") })
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        // Waiting closes its standard input, which ends it.
        let _ = self.process.wait();
    }
}

/// One program's figures. Times are in milliseconds.
struct Row {
    calls: usize,
    off: f64,
    planned: f64,
    full: f64,
    by_hand: f64,
    path: f64,
    /// The most that any round in full wasted.
    wasted: usize,
}

pub async fn run(engine: &Engine) -> Result<()> {
    let names = programs()?;
    let api = Api::start()?;
    let runtime = Runtime::new(engine, api.config()?)?;
    table(&["program", "calls", "off", "static", "full", "hand-written", "critical path", "wasted calls in full"]);
    let mut rows = Vec::new();
    for name in &names {
        let row = measure(&runtime, &api, name).await.with_context(|| format!("in the program {name}"))?;
        let times = [row.off, row.planned, row.full, row.by_hand, row.path].map(|ms| format!("{ms:.0} ms"));
        println!("| {name} | {} | {} | {} |", row.calls, times.join(" | "), row.wasted);
        rows.push(row);
    }
    let worst = rows.iter().map(|row| row.full / row.off).fold(0.0, f64::max);
    table(&["ratio", "value"]);
    println!("| off / full, geometric mean | {:.3} |", geometric_mean(&rows, |row| row.off / row.full));
    println!("| full / critical path, geometric mean | {:.3} |", geometric_mean(&rows, |row| row.full / row.path));
    let by_hand = geometric_mean(&rows, |row| row.by_hand / row.path);
    println!("| hand-written / critical path, geometric mean | {by_hand:.3} |");
    println!("| full / off, worst | {worst:.3} |");
    Ok(())
}

/// The names of the programs to measure, in order.
pub fn programs() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(Path::new(FOLDER).join("programs"))? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        names.extend(file.strip_suffix(".py").map(String::from));
    }
    names.sort();
    if let Ok(only) = std::env::var("PYSOLATE_BENCH_ONLY") {
        ensure!(names.contains(&only), "PYSOLATE_BENCH_ONLY names no program; choose from {}", names.join(", "));
        return Ok(vec![only]);
    }
    Ok(names)
}

pub fn source(name: &str) -> Result<String> {
    Ok(fs::read_to_string(format!("{FOLDER}/programs/{name}.py"))?)
}

async fn measure(runtime: &Runtime, api: &Api, name: &str) -> Result<Row> {
    let source = source(name)?;
    let header = source.lines().next().and_then(|line| line.strip_prefix("# waves: "));
    let waves: f64 = header.context("the first line must be `# waves: N`")?.parse()?;

    let (expected, off) = timed(runtime.run(source.as_str()).plm(Plm::Off)).await?;
    let (result, planned) = timed(runtime.run(source.as_str()).plm(Plm::Static)).await?;
    ensure!(result.stdout == expected.stdout, "static and off print differently");

    let (mut full, mut by_hand, mut wasted) = (Vec::new(), Vec::new(), 0_usize);
    for _ in 0..ROUNDS {
        let (result, ms) = timed(runtime.run(source.as_str()).plm(Plm::Full)).await?;
        ensure!(result.stdout == expected.stdout, "full and off print differently");
        wasted = wasted.max(result.physical.iter().filter(|call| call.fate.is_waste()).count());
        full.push(ms);

        let (stdout, ms) = hand_written(api, name).await?;
        ensure!(stdout == expected.stdout, "the hand-written version and off print differently");
        by_hand.push(ms);
    }
    let (full, by_hand) = (median(full), median(by_hand));
    Ok(Row { calls: expected.calls.len(), off, planned, full, by_hand, path: waves * LATENCY_MS, wasted })
}

/// Runs a program's concurrent twin on native Python, and gives what it printed with the milliseconds that it took.
async fn hand_written(api: &Api, name: &str) -> Result<(Vec<u8>, f64)> {
    let mut command = python("native.py");
    command.arg(format!("{FOLDER}/programs/concurrent/{name}.py")).env("API", &api.url);
    let output = tokio::process::Command::from(command).output().await?;
    ensure!(output.status.success(), "native.py failed: {}", String::from_utf8_lossy(&output.stderr));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let stdout = report["stdout"].as_str().context("native.py reported no output")?;
    let ms = report["elapsed_ms"].as_f64().context("native.py reported no time")?;
    Ok((stdout.as_bytes().to_vec(), ms))
}

fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg(Path::new(FOLDER).join(script));
    command
}

fn geometric_mean(rows: &[Row], ratio: impl Fn(&Row) -> f64) -> f64 {
    (rows.iter().map(|row| ratio(row).ln()).sum::<f64>() / rows.len() as f64).exp()
}
