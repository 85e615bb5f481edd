//! What a package costs a fresh run, beside a run without it and beside native Python.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use pysolate::{Engine, Package, Requirements};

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
    pure().await
}

/// These go in a cache of their own, so that the user's programs do not gain them.
async fn pure() -> Result<()> {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pure-packages");
    let engine = Engine::builder().max_guests(8).cache_dir(&cache).build()?;
    let wanted = Requirements::from_iter(["jinja2==3.1.6", "sympy==1.14.0", "tabulate==0.10.0"]);
    engine.install(&wanted, |step| eprintln!("{step}"))?;
    let folders = std::fs::read_dir(cache.join("packages/site"))?.map(|entry| entry.map(|entry| entry.path()));
    let path = std::env::join_paths(folders.collect::<Result<Vec<_>, _>>()?)?;
    let runtime = runtime(&engine, [])?;

    table(&["fresh run", "Pysolate", "native Python", "ratio"]);
    for name in ["tabulate", "jinja2", "sympy"] {
        let source = format!("import {name}");
        let mut native = Command::new(peers::python());
        native.args(["-c", &source]).env("PYTHONPATH", &path).env("PYTHONPYCACHEPREFIX", cache.join("native"));
        native.env_remove("PYTHONDONTWRITEBYTECODE");
        let [ours, theirs] = side_by_side(9, async |which| {
            if which == 1 {
                return spawn(&mut native);
            }
            let result = runtime.run(source.as_str()).await?;
            anyhow::ensure!(result.error.is_none(), "{:?}", result.error);
            Ok(result.elapsed_ms)
        })
        .await?;
        println!("| `{source}` | {ours:.0} ms | {theirs:.0} ms | {:.2} |", ours / theirs);
    }
    Ok(())
}
