//! Many mixed runs in one process: memory, descriptors, threads, mappings and tasks must stay flat.
//!
//! `PYSOLATE_SOAK_RUNS` sets how many. Only Linux tells what is measured. Memory leaves out the pages of mapped files,
//! which the system takes back as it likes.

mod mix;
mod world;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pysolate::Engine;

use self::world::{Counts, GUESTS, World};
use crate::measure::{proc_mib, table};

const RUNS: u64 = 200_000;
const STAGES: u64 = 10;
/// Pools and the allocator's arenas fill during these stages.
const WARM_UP: usize = 3;

pub fn run() -> Result<()> {
    let runs = std::env::var("PYSOLATE_SOAK_RUNS").map_or(Ok(RUNS), |runs| runs.parse());
    let stage = runs.context("PYSOLATE_SOAK_RUNS must be a number")?.div_ceil(STAGES);
    let engine = Engine::builder().max_guests(GUESTS).build()?;
    world::executor()?.block_on(async {
        let (world, began, mut samples) = (World::new(&engine).await?, Instant::now(), Vec::new());
        table(&["runs", "time", "resident memory", "mappings", "descriptors", "threads", "tasks"]);
        for done in (1..=STAGES).map(|number| number * stage) {
            mix::run(&world, done - stage..done).await?;
            let Counts { descriptors, threads, tasks } = world.at_rest().await?;
            let mappings = std::fs::read_to_string("/proc/self/maps")?.lines().count() as f64;
            let (memory, seconds) = (proc_mib("status", &["RssAnon", "RssShmem"])?, began.elapsed().as_secs());
            println!("| {done} | {seconds} s | {memory:.1} MiB | {mappings} | {descriptors} | {threads} | {tasks} |");
            samples.push([memory, mappings]);
        }
        for (column, what, slack) in [(0, "resident memory", 8.0), (1, "mappings", 32.0)] {
            // A leak lifts even the lowest of the last samples, and noise does not.
            let [early, late] =
                [&samples[..WARM_UP], &samples[samples.len() - 3..]].map(|it| it.iter().map(|it| it[column]));
            let (early, late) = (early.fold(0.0, f64::max), late.fold(f64::MAX, f64::min));
            ensure!(late <= early + slack, "{what} grew from {early:.0} to {late:.0} after the warm-up");
        }
        Ok(())
    })
}
