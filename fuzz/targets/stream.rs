//! However source is cut into chunks, it gives the same candidates, the same files to stage and the same plan.
//! So does the same source with a byte order mark and CRLF.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use pysolate_fuzz::source::{DATA, TOOLS, Table, cursor};
use pysolate_plan::{Explanation, Load, Loads, Planner};

const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug, PartialEq)]
struct Outcome {
    /// Each candidate's line, tool and arguments, and whether it is sure to be reached.
    candidates: Vec<(u32, u32, [u8; 32], bool)>,
    loads: Vec<Load>,
    explanation: Explanation,
}

/// Takes source as a run does, in chunks of the sizes that `size` gives.
fn stream(mut source: &[u8], mut size: impl FnMut() -> usize) -> Outcome {
    let (mut planner, mut cursor, table) = (Planner::new(TOOLS.clone()), cursor(), Table::default());
    let (mut stager, mut loads) = (Loads::new(DATA.clone(), "/workspace"), Vec::new());
    while !source.is_empty() {
        if planner.feed(source.split_off(..size().min(source.len())).unwrap()) {
            cursor.advance(planner.plan(), Duration::ZERO, &table);
            loads.extend(stager.advance(planner.plan()));
        }
    }
    let plan = planner.seal();
    cursor.seal(Duration::ZERO);
    cursor.advance(&plan, Duration::ZERO, &table);
    loads.extend(stager.advance(&plan));

    let candidates = table.0.into_inner();
    assert!(candidates.iter().all(|it| it.open), "later source took a candidate back: {candidates:#?}");
    let mut candidates: Vec<_> =
        candidates.iter().map(|it| (it.line, it.tool.0, it.args.digest(), it.same_path)).collect();
    candidates.sort_unstable();
    Outcome { candidates, loads, explanation: plan.explain(&TOOLS) }
}

fuzz_target!(|source: &[u8]| {
    let whole = stream(source, || usize::MAX);
    assert_eq!(stream(source, || 1), whole, "a byte at a time");

    let mut rng = fastrand::Rng::with_seed(source.len() as u64);
    let mut saved = source.to_vec();
    if !source.contains(&b'\r') && !source.starts_with(BOM) {
        saved = [BOM, &source.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])].concat();
    }
    assert_eq!(stream(&saved, || 1 << rng.u8(..8)), whole, "in uneven chunks, with a BOM and CRLF");
});
