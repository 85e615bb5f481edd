//! Programs that start many threads, or go deep in each.

use super::{assert_fails, tenant, value};

const START: &str = "import threading, time
def start(count, work):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
";

#[tokio::test]
async fn threads_past_the_limit_on_stacks_wait_their_turn() {
    let source = "done = []\nstart(1000, lambda: (time.sleep(0.001), done.append(1)))\nlen(done)";
    assert_eq!(value(&tenant(|_| ()).0.run(format!("{START}{source}")).await.unwrap()), "1000");
}

#[tokio::test]
async fn a_guest_that_asks_for_too_many_stacks_crashes_alone() {
    let (runtime, _) = tenant(|config| config.limits.memory = 512 << 20);
    let result = runtime.run("from wit_world.imports import native\nwhile True: native.new_stack(0)").await.unwrap();
    assert_fails(&result, "GuestCrash", "more than 128 stacks");
    assert_eq!(value(&runtime.run(format!("{START}start(3, lambda: time.sleep(0.001))\n1")).await.unwrap()), "1");
}

#[tokio::test]
async fn what_threads_touch_of_the_hosts_stacks_counts_as_memory() {
    let source = "def dig():
    chain = None
    for _ in range(100_000): chain = [chain]
    del chain
    time.sleep(0.001)
start(30, dig)";
    let (runtime, _) = tenant(|config| config.limits.memory = 64 << 20);
    assert_fails(&runtime.run(format!("{START}{source}")).await.unwrap(), "LimitExceeded", "memory limit");
}
