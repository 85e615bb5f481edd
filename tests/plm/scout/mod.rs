//! The scout. Each call takes 200 ms, so a program's time counts its waves.

mod bounds;
mod contracts;
mod pages;
mod shapes;
mod writes;

use pysolate::{Plm, RunResult};

use super::shop::agreed_in;

/// Runs a program that must agree with `Plm::Off`, and gives its result, its waves and its wasted calls.
async fn scouted(source: &str) -> (RunResult, u32, usize) {
    let (result, log) = agreed_in(Plm::Full, source).await;
    let (waves, wasted) = ((result.elapsed_ms / 200.0).round() as u32, log.len() - result.calls.len());
    (result, waves, wasted)
}

/// Checks each program, and reports all that take other than `waves` or waste more than `waste`.
pub async fn expect(cases: &[(u32, usize, &str)]) {
    let mut faults = Vec::new();
    for (waves, waste, source) in cases {
        let (result, took, wasted) = scouted(source).await;
        if took != *waves || wasted > *waste || result.error.is_some() {
            faults.push(format!("{source}\n=> {took} waves, {wasted} wasted, {:?} {:?}", result.scout, result.error));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
