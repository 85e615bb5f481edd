//! A recording that asks for more than its replay was given, as a forged one would, and one that is too large.

use std::time::Duration;

use pysolate::{Limits, Recording};

use super::bystander::beside;
use super::{PATIENCE, tenant};
use crate::cli::support::Folder;

async fn record(source: &str) -> Recording {
    tenant(|_| ()).0.run(source).record().await.unwrap().recording().unwrap().clone()
}

#[tokio::test]
async fn a_recording_raises_no_limit_of_its_replay_and_a_mismatch_names_the_flag() {
    let mut low = Limits::default();
    (low.timeout, low.memory, low.output, low.calls) = (PATIENCE, 16 << 20, 4000, 1);
    (low.arguments, low.result, low.source) = (100, 100, 100);
    let (runtime, effects) = tenant(|config| config.limits = low);
    let replay = async |source: &str| beside(runtime.run(source).replay(record(source).await)).await;
    for (source, flag) in [
        ("len(bytes(32 << 20))", "`Limits::memory` to 536870912"),
        ("print('x' * 5000)", "`Limits::output` to 5001"),
        ("write(1) + write(2)", "`Limits::calls` to 1000"),
        ("len(write('x' * 200))", "`Limits::arguments` to 4194304"),
        ("'x' * 200", "`Limits::result` to 16777216"),
    ] {
        let error = replay(source).await.unwrap_err().to_string();
        assert!(error.contains(flag), "{error}");
    }
    assert_eq!(replay(&"#".repeat(200)).await.unwrap().limit.unwrap().name, "source");
    assert_eq!(replay("write(7)").await.unwrap().value, 7.into());
    assert!(effects.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_recording_of_a_long_run_does_not_give_its_replay_that_time() {
    tokio::time::pause();
    let recording = record("import time; time.sleep(500.5)").await;
    tokio::time::resume();
    let (runtime, _) = tenant(|config| config.limits.timeout = Duration::from_millis(1));
    let replay = tokio::time::timeout(PATIENCE, beside(runtime.run("while True: pass").replay(recording)));
    let error = replay.await.expect("the replay is stopped").unwrap_err().to_string();
    assert!(error.contains("`Limits::timeout` to 501s"), "{error}");
}

#[test]
fn a_run_that_is_too_large_to_record_leaves_no_file() {
    let folder = Folder::new();
    let source = "import os\nprint(sum(map(len, iter(lambda: os.read(0, 1 << 20), b''))) >> 20)";
    let mut running = folder.start(source, "--record run.rec --timeout 10m");
    (0..257).for_each(|_| running.send(vec![0; 1 << 20]));
    assert_eq!(running.finish().fails(125, &["--record", "256 MiB"]).stdout, "257\n");
    assert!(!folder.path("run.rec").exists());
}
