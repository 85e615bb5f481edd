//! Early calls, through the library and the real guest. The clock is paused, so the guest's own work takes no time.

mod advice;
mod catalogues;
mod concurrency;
mod differential;
mod namespaces;
mod overlap;
mod reasons;
mod replay;
mod scout;
pub mod shop;
mod sinking;
mod soundness;
mod streaming;
mod threads;
mod timeline;

use std::sync::LazyLock;

use pysolate::{Engine, RunResult};

pub static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::builder().max_guests(32).build().expect("the guest loads"));

/// All that a program, or whoever reads its result, can observe.
fn observed(result: &RunResult) -> String {
    let RunResult { status, exit_code, value, error, .. } = result;
    let calls = result.calls.iter().map(|it| format!("line {}: {}({}) {:?}\n", it.line, it.tool, it.args, it.error));
    let [stdout, stderr] = [&result.stdout, &result.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    format!("{status:?} {exit_code} {value} {error:?}\n{stdout}{stderr}{}", calls.collect::<String>())
}
