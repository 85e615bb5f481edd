//! What planning costs: when it finds nothing to overlap, and as the source grows.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use pysolate::{Engine, Plm};
use pysolate_contract::Toolset;
use pysolate_plan::Planner;

use crate::measure::{elapsed_ms, side_by_side, table, timed};
use crate::simulated::{free, runtime, work};

const SUMMARY: &str = include_str!("programs/summary.py");

pub async fn run(engine: &Engine) -> Result<()> {
    nothing_to_overlap(engine).await?;
    growth().await
}

async fn nothing_to_overlap(engine: &Engine) -> Result<()> {
    let runtime = runtime(engine, [work("work", free())])?;
    let programs = [
        ("no call", "print(sum(range(10)))\n"),
        ("one call", "print(work('a', 0))\n"),
        ("a chain of three", "a = work('a', 0)\nb = work(a['name'] + 'b', 0)\nprint(work(b['name'] + 'c', 0))\n"),
        ("one call in 25 lines", SUMMARY),
    ];
    table(&["nothing to overlap", "`--plm off`", "default, new source", "default, cached plan"]);
    for (name, program) in programs {
        let mut serial = 0;
        let [off, new, cached] = side_by_side(1001, async |which| {
            serial += 1;
            let source = format!("{program}# {:06}\n", if which == 2 { 0 } else { serial });
            Ok(timed(runtime.run(source).plm(if which == 0 { Plm::Off } else { Plm::Full })).await?.1)
        })
        .await?;
        println!("| {name} | {off:.3} ms | {:+.3} ms | {:+.3} ms |", new - off, cached - off);
    }
    Ok(())
}

/// Makes a program of about `n` lines.
type Shape = fn(usize) -> String;

async fn growth() -> Result<()> {
    let tools = Arc::new(Toolset::new(vec![work("work", free())])?);
    let shapes: [(&str, Shape); 4] = [
        ("many statements", |n| (0..n).map(|i| format!("r{i} = work('name {i}', 0)\n")).collect()),
        ("functions and branches", |n| SUMMARY.repeat(n / 25)),
        ("one long function", |n| format!("def main():\n{}main()\n", "    x = work('a', 0)['n'] + 1\n".repeat(n))),
        ("one long string", |n| format!("work('''{}''', 0)\n", "some words on a line of text\n".repeat(n))),
    ];
    table(&["source, fed a byte at a time", "500 lines", "5,000 lines", "ratio"]);
    for (name, shape) in shapes {
        let sources = [shape(500), shape(5000)];
        let [small, large] = side_by_side(31, async |which| {
            let began = Instant::now();
            let mut planner = Planner::new(tools.clone());
            for byte in sources[which].as_bytes().chunks(1) {
                black_box(planner.feed(byte));
            }
            let plan = planner.seal();
            let ms = elapsed_ms(began);
            ensure!(plan.is_complete() && !plan.is_empty(), "{name} was not planned");
            Ok(ms)
        })
        .await?;
        println!("| {name} | {small:.2} ms | {large:.2} ms | {:.1} |", large / small);
    }
    Ok(())
}
