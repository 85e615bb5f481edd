//! Runs a test in a process of its own, for one that measures the process or needs a limit on it.

use std::env;
use std::process::Command;
use std::sync::LazyLock;

use super::ENGINE;

const ALONE: &str = "PYSOLATE_TEST_ALONE";

/// Whether this process was started by [`rerun`].
pub fn is_alone() -> bool {
    env::var_os(ALONE).is_some()
}

/// Runs the calling test again, as the last arguments of `wrapper`, and asserts that it passes.
pub fn rerun(wrapper: &mut Command) {
    // The native code is cached by a process that has no limits.
    LazyLock::force(&ENGINE);
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let output = wrapper.arg(env::current_exe().unwrap()).args(["--exact", &test]).env(ALONE, "1").output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && stdout.contains(" 1 passed"),
        "{wrapper:?}: {}\n{stdout}{stderr}",
        output.status
    );
}

/// Runs the calling test in a new process, unless this is that process. The test returns at once if this is true.
pub fn ran_elsewhere() -> bool {
    if !is_alone() {
        rerun(&mut Command::new("env"));
    }
    !is_alone()
}
