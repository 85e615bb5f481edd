//! Each `fixtures/NAME.py` has its explanation in `NAME.txt`. `PYSOLATE_BLESS=1` rewrites those.

use std::fs;
use std::path::{Path, PathBuf};

use super::{plan, tools};
use crate::{Plan, PlanCache, Planner};

fn fixtures() -> Vec<(PathBuf, Vec<u8>)> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/fixtures")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "py"));
    let fixtures: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    assert!(!fixtures.is_empty());
    fixtures
}

#[test]
fn explanations_match() {
    for (path, source) in fixtures() {
        let (explanation, expected) = (plan(source).explain(&tools()).to_string(), path.with_extension("txt"));
        if std::env::var_os("PYSOLATE_BLESS").is_some() {
            fs::write(&expected, &explanation).unwrap();
        }
        assert_eq!(explanation, fs::read_to_string(expected).unwrap(), "{}", path.display());
    }
}

#[test]
fn any_chunking_gives_the_same_plan() {
    let shape = |plan: Plan| format!("{:?}", (plan.nodes, plan.sites, plan.sinks, plan.stopped));
    let mut rng = fastrand::Rng::with_seed(1);
    for (path, source) in fixtures() {
        let crlf = String::from_utf8_lossy(&source).replace('\n', "\r\n");
        for (mut rest, longest) in [(&source[..], 1), (&source, 7), (&source, 90), (crlf.as_bytes(), 3)] {
            let mut planner = Planner::new(tools());
            while let Some(chunk) = rest.split_off(..rng.usize(1..=longest).min(rest.len().max(1))) {
                planner.feed(chunk);
            }
            assert_eq!(shape(planner.seal()), shape(plan(&source)), "{}", path.display());
        }
    }
}

#[test]
fn a_sink_passes_only_integer_arithmetic_that_nothing_can_watch() {
    let sunk = |before: &str, after: &str| !plan(format!("{before}\nx = total(1)\n{after}\n")).sinks().is_empty();
    let work = "n = sum(i * i for i in range(9) if i % 2)";
    assert!(sunk("import math", work) && sunk("k = 3", "for i in range(k):\n  k = k // 2"));
    for before in [
        "import numpy",
        "import sys\nsys.settrace(None)",
        "import os\nos.sys.settrace(None)",
        "x = object()",
        "n = object()",
        "sum = max",
        "total = paid",
        "def f():\n  global n",
        "class C:\n  def __del__(self): print(x)",
        "# coding: utf-7",
    ] {
        assert!(!sunk(before, work), "{before}");
    }
    for after in [
        "n = 1 + 2",
        "n = sum(range(x))",
        "x = sum(range(9))",
        "n = sum(1 // i for i in range(9))",
        "n = sum(range(1, 9, 0))",
        "n = sum(range(unknown))",
        "for i in range(9): print(i)",
        "for i in range(0): k = 1 // 0",
        "n = sum(range(9))\nprint(globals())",
        "n = sum(range(9))\nunreadable = = 1",
    ] {
        assert!(!sunk("", after), "{after}");
    }
}

#[test]
fn the_cache_keeps_plans_by_source_and_skips_programs_with_nothing_to_plan() {
    let cache = PlanCache::new(tools());
    let first = cache.plan(b"paid(1)");
    assert!(std::sync::Arc::ptr_eq(&first, &cache.cached(b"paid(1)").unwrap()));
    assert!(cache.cached(b"paid(2)").is_none());
    assert!(cache.could_help(b"paid(1)") && !cache.could_help(b"put(unpaid)"));
}
