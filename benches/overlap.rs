//! How near programs come to their critical paths, and what each optimisation contributes.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use pysolate::tool::{Contract, Share, Temporal};
use pysolate::{Engine, Optimizations, Plm, Run, Runtime};

use crate::measure::{side_by_side, table, timed};
use crate::simulated::{free, runtime, work};

/// A streamed program's lines arrive this far apart.
const LINE_GAP: Duration = Duration::from_millis(60);

struct Case {
    name: &'static str,
    source: &'static str,
    /// The longest chain of calls, sleeps and streaming that depend on each other.
    path_ms: f64,
    /// Turns off the optimisation that the case is about.
    without: fn(&mut Optimizations),
}

macro_rules! case {
    ($name:literal, $file:literal, $path_ms:literal, $($switch:ident),+) => {
        Case {
            name: $name,
            source: include_str!(concat!("programs/overlap/", $file, ".py")),
            path_ms: $path_ms,
            without: |switches| { $(switches.$switch = false;)+ },
        }
    };
}

const CASES: [Case; 10] = [
    case!("three independent calls (hoisting)", "independent", 200.0, hoisting),
    case!("nested branches (hoisting)", "branches", 330.0, hoisting),
    case!("a dependent chain (hoisting)", "chain", 300.0, hoisting),
    case!("a line every 60 ms (streaming)", "streamed", 240.0, streaming),
    case!("fields of one result (hoisting)", "projections", 200.0, hoisting),
    case!("a call, then computation (sinking)", "sinking", 100.0, sinking),
    case!("a call in each arm (speculation)", "speculation", 100.0, speculation),
    case!("a 150 ms lease after a sleep (just in time)", "lease", 400.0, just_in_time),
    case!("one slot, taken by a guess (promotion)", "promotion", 110.0, promotion),
    case!("equal calls (sharing)", "sharing", 100.0, sharing),
];

pub async fn run(engine: &Engine) -> Result<()> {
    let with = |change: fn(&mut Contract)| {
        let mut contract = free();
        change(&mut contract);
        contract
    };
    let tools = [
        work("work", free()),
        work("total", with(|contract| contract.total = true)),
        work("leased", with(|contract| contract.temporal = Temporal::Leased(Duration::from_millis(150)))),
        work("narrow", with(|contract| contract.concurrency = 1)),
        work("shared", with(|contract| contract.share = Share::Run)),
    ];
    let runtime = runtime(engine, tools)?;
    table(&["program (optimisation)", "`--plm off`", "without it", "`--plm static`", "critical path", "over the path"]);
    for case in &CASES {
        let mut without = Optimizations::default();
        (case.without)(&mut without);
        let modes = [(Plm::Off, without), (Plm::Static, without), (Plm::Static, Optimizations::default())];
        let mut printed = None;
        let [off, without, on] = side_by_side(5, async |which| {
            let (result, ms) = timed(start(&runtime, case).plm(modes[which].0).optimizations(modes[which].1)).await?;
            ensure!(*printed.get_or_insert(result.stdout.clone()) == result.stdout, "{} differs by mode", case.name);
            Ok(ms)
        })
        .await?;
        let (name, path) = (case.name, case.path_ms);
        let over = (on / path - 1.0) * 100.0;
        println!("| {name} | {off:.0} ms | {without:.0} ms | {on:.0} ms | {path:.0} ms | {over:.1}% |");
    }
    Ok(())
}

fn start(runtime: &Runtime, case: &Case) -> Run {
    if !case.name.ends_with("(streaming)") {
        return runtime.run(case.source);
    }
    let began = tokio::time::Instant::now();
    runtime.stream(futures::stream::iter((0..).zip(case.source.split_inclusive('\n'))).then(
        move |(index, line)| async move {
            tokio::time::sleep_until(began + LINE_GAP * index).await;
            Ok(line)
        },
    ))
}
