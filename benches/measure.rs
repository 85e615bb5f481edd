//! Timing and tables.

use std::time::Instant;

use anyhow::{Result, ensure};
use pysolate::{Run, RunResult, Status};

/// Runs a program that must succeed, and gives its result with the milliseconds that its caller waited.
pub async fn timed(run: Run) -> Result<(RunResult, f64)> {
    let began = Instant::now();
    let result = run.await?;
    let ms = elapsed_ms(began);
    ensure!(result.status == Status::Ok, "a benchmark failed: {:?}", result.error);
    Ok((result, ms))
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
