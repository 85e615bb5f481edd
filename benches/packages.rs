//! What numpy costs a fresh run, beside a run without it and beside native Python.

use std::process::Command;

use anyhow::Result;
use pysolate::{Engine, Package};

use crate::measure::{fresh_runs, side_by_side, spawn, table};
use crate::peers;
use crate::simulated::runtime;

const SOLVE: &str = "import numpy as np\nx = np.linalg.solve(np.eye(10) * 2 + 1, np.ones(10))\n";
const DRAW: &str = "import numpy as np\nx = np.random.rand(10)\n";
const PROGRAMS: [(&str, &str); 3] = [
    ("`x = 42`", "x = 42"),
    ("import numpy, and solve a 10x10 system", SOLVE),
    ("import numpy, and draw 10 numbers", DRAW),
];

pub async fn run(engine: &Engine) -> Result<()> {
    engine.set_up(Package::Numpy, |step| eprintln!("{step}"))?;
    let (runtime, python) = (runtime(engine, [])?, peers::python());
    let times: [f64; 2 * PROGRAMS.len()] = side_by_side(20, async |which| {
        let source = PROGRAMS[which / 2].1;
        if which % 2 == 1 {
            spawn(Command::new(python).args(["-c", source]))
        } else {
            fresh_runs(&runtime, source).await
        }
    })
    .await?;

    table(&["fresh run", "Pysolate", "relative to `x = 42`", "native Python", "Pysolate / native"]);
    for ((name, _), [ours, native]) in PROGRAMS.iter().zip(times.as_chunks().0) {
        println!("| {name} | {ours:.3} ms | {:.2} | {native:.1} ms | 1/{:.0} |", ours / times[0], native / ours);
    }
    Ok(())
}
