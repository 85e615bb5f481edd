//! Whether the scout's processor time and memory stay in proportion to a program's size.

use std::fs;

use anyhow::{Context, Result};
use pysolate::{Engine, Plm};
use rustix::time::{ClockId, clock_gettime};

use crate::measure::{median, proc_mib, table, timed};
use crate::simulated::{free, runtime, work};

const ROUNDS: usize = 3;
const LOOP: &str = "print(sum(work(f'item {n}', 20)['n'] for n in range(SIZE)))";
const CHAIN: &str = "name = 'a'\nfor _ in range(SIZE):\n    name = work(name, 20)['name'] + 'a'\nprint(len(name))";
const TWO_LEVELS: &str = "for n in range(SIZE // 2):\n    work(work(f'item {n}', 1)['name'] + '!', 1)";

pub async fn run() -> Result<()> {
    table(&["program", "calls", "time in full", "CPU in full", "CPU in off", "peak memory in full", "in off"]);
    for (name, program, sizes) in [
        ("independent loop", LOOP, [100, 1000]),
        ("dependent chain", CHAIN, [20, 200]),
        ("loop of two levels, 1 ms a call", TWO_LEVELS, [1000, 10_000]),
        ("straight line, no latency", "", [1000, 10_000]),
    ] {
        for size in sizes {
            let lines = || (0..size).map(|n| format!("work('item {n}', 0)\n")).collect();
            let source = if program.is_empty() { lines() } else { program.replace("SIZE", &size.to_string()) };
            let ([ms, cpu, memory], [_, off_cpu, off_memory]) =
                (cost(&source, Plm::Full, ROUNDS).await?, cost(&source, Plm::Off, 1).await?);
            println!(
                "| {name} | {size} | {ms:.0} ms | {cpu:.0} ms | {off_cpu:.0} ms | {memory:.1} MiB | {off_memory:.1} MiB |"
            );
        }
    }
    Ok(())
}

/// The median time, processor time and growth of peak memory.
async fn cost(source: &str, mode: Plm, rounds: usize) -> Result<[f64; 3]> {
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..rounds {
        // A new engine has no pages left resident by the last round.
        let runtime = runtime(&Engine::builder().max_guests(4).build()?, [work("work", free())])?;
        fs::write("/proc/self/clear_refs", "5").context("this benchmark needs Linux")?;
        let (cpu, memory) = (cpu_ms(), peak_mib()?);
        let (_, ms) = timed(runtime.run(source).plm(mode)).await?;
        let figures = [ms, cpu_ms() - cpu, peak_mib()? - memory];
        samples.iter_mut().zip(figures).for_each(|(samples, figure)| samples.push(figure));
    }
    Ok(samples.map(median))
}

fn cpu_ms() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

fn peak_mib() -> Result<f64> {
    proc_mib("status", &["VmHWM"])
}
