//! Timing, memory and tables.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use pysolate::{Run, RunResult, Runtime, Status};

/// Runs a program that must succeed, and gives its result with the milliseconds that its caller waited.
pub async fn timed(run: Run) -> Result<(RunResult, f64)> {
    let began = Instant::now();
    let result = run.await?;
    let ms = elapsed_ms(began);
    ensure!(result.status == Status::Ok, "a benchmark failed: {:?}", result.error);
    Ok((result, ms))
}

/// The median milliseconds of a batch of runs, each in a fresh guest.
pub async fn fresh_runs(runtime: &Runtime, source: &str) -> Result<f64> {
    let mut samples = Vec::new();
    for _ in 0..50 {
        samples.push(timed(runtime.run(source)).await?.1);
    }
    Ok(median(samples))
}

/// The milliseconds that a process which must succeed takes.
pub fn spawn(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    ensure!(command.stdin(Stdio::null()).stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok(elapsed_ms(began))
}

/// The sum of these sizes in a file of `/proc/self`. Only Linux tells.
pub fn proc_mib(file: &str, keys: &[&str]) -> Result<f64> {
    process_mib("self", file, keys)
}

/// The same, of any process.
pub fn process_mib(process: &str, file: &str, keys: &[&str]) -> Result<f64> {
    let text = std::fs::read_to_string(format!("/proc/{process}/{file}"))?;
    let sizes: Vec<_> =
        text.lines().filter_map(|line| line.split_once(':')).filter(|(key, _)| keys.contains(key)).collect();
    ensure!(sizes.len() == keys.len(), "/proc/{process}/{file} lacks one of {keys:?}");
    sizes.iter().map(|(_, size)| Ok(size.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)).sum()
}

pub fn elapsed_ms(began: Instant) -> f64 {
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The median of each of `N` things, taken in turns so that a noisy moment falls on all of them alike.
pub async fn side_by_side<const N: usize>(
    rounds: usize,
    mut sample: impl AsyncFnMut(usize) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut samples = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (which, samples) in samples.iter_mut().enumerate() {
            samples.push(sample(which).await?);
        }
    }
    Ok(samples.map(median))
}

pub fn table(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
