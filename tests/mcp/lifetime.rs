//! However the Host ends, the server hears of it and no process is left.

use rustix::process::Signal;

use super::support::{FLAGS, await_ends, await_event, events, is_running, run, with_program, with_url};

#[test]
fn a_server_ends_in_its_own_way_if_it_will() {
    let folder = with_program("raw.py", "");
    run(&folder, "shop.pid()").prints("");
    assert_eq!(events(&folder, "end of input").len(), 1);
    assert!(!is_running(&events(&folder, "pid")[0]));
}

#[test]
fn a_stubborn_server_and_its_child_are_killed() {
    let folder = with_program("raw.py stubborn", "");
    run(&folder, "shop.spawn()").prints("");
    await_ends(&folder, 2);
}

#[test]
fn nothing_outlives_a_killed_host() {
    let folder = with_program("raw.py stubborn", "");
    let mut running = folder.start("shop.spawn()\nshop.hang()", FLAGS);
    await_event(&folder, "call hang");
    assert!(events(&folder, "pid").iter().all(|pid| is_running(pid)));
    running.signal(Signal::KILL);
    running.0.wait().unwrap();
    await_ends(&folder, 2);
}

#[test]
fn a_signal_cancels_the_call_before_the_server_is_closed() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let folder = with_program("raw.py", "");
        let running = folder.start("shop.ignore()", FLAGS);
        await_event(&folder, "call ignore");
        running.signal(signal);
        running.finish().fails(code, &[]);
        let events = folder.read("events");
        assert!(events.ends_with("call ignore\nnotifications/cancelled\nend of input\n"), "{events}");
    }
}

#[test]
fn a_signal_cancels_a_call_over_http() {
    let (folder, _server) = with_url("raw.py http", "");
    let running = folder.start("shop.ignore()", FLAGS);
    await_event(&folder, "call ignore");
    running.signal(Signal::INT);
    running.finish().fails(130, &[]);
    await_event(&folder, "notifications/cancelled");
}

#[test]
fn the_time_limit_of_a_run_cancels_the_call() {
    let folder = with_program("raw.py", "");
    folder.run("shop.ignore()", "--config p.toml --timeout 5s").fails(124, &["time limit"]);
    assert_eq!(events(&folder, "notifications/cancelled").len(), 1);
}
