//! The PLM imports, when a program calls them itself.

use serde_json::json;

use crate::cli::server::Server;
use crate::cli::support::{Folder, Running};

fn start(folder: &Folder, source: &str) -> Running {
    folder.start([include_str!("abi.py"), source].concat(), "--config tools.toml --report report.json")
}

#[test]
fn a_prepared_call_starts_early_and_is_adopted() {
    let (server, folder) = Server::start();
    let mut running = start(
        &folder,
        "plm.prepare(user._id, pack('a')); input()\nprint(collect(plm.linearize(user._id, pack('a'), 1)))",
    );
    server.wait_for("GET /user/a");
    running.send("\n");
    running.finish().prints("a\n");
    assert_eq!((server.events().len(), &folder.json("report.json")["calls"][0]["served"]), (1, &json!("adopted")));
}

#[test]
fn discarding_a_candidate_closes_its_connection() {
    let (server, folder) = Server::start();
    let mut running = start(&folder, "early = plm.prepare(hang._id, pack()); input(); plm.discard(early); input()");
    server.wait_for("GET /hang");
    running.send("\n");
    server.wait_for("closed");
    running.send("\n");
    running.finish().prints("");
}

#[test]
fn an_effect_cannot_be_prepared() {
    let (server, folder) = Server::start();
    start(&folder, "print(plm.prepare(mail._id, pack('ada', 1)))").finish().prints("None\n");
    assert!(server.events().is_empty());
}

#[test]
fn forged_and_reused_handles_are_refused() {
    let (_, folder) = Server::start();
    let source = "job, early = plm.linearize(user._id, pack('a'), 1), plm.prepare(user._id, pack('b'))
print(all(refused(collect, forged) for forged in (*range(99), job ^ 1, 2**64 - 1, early)))
plm.discard(job)
print(collect(job), refused(collect, job))";
    start(&folder, source).finish().prints("True\na True\n");
}

#[test]
fn another_runs_handle_is_refused() {
    let [(_, first), (_, second)] = [Server::start(), Server::start()];
    let source =
        "job = plm.linearize(user._id, pack('a'), 1)\nprint(job)\nprint(refused(collect, int(input())), collect(job))";
    let mut runs = [start(&first, source), start(&second, source)];
    let handles = runs.each_mut().map(Running::line);
    for (mut running, handle) in runs.into_iter().zip(handles.iter().rev()) {
        running.send(handle);
        running.finish().prints("True a\n");
    }
}

#[test]
fn unknown_tools_and_malformed_arguments_are_refused() {
    let (server, folder) = Server::start();
    let source = r"print(refused(plm.linearize, 999, pack(), 1), plm.prepare(999, pack()), plm.describe(999))
bad = b'', pack('a')[:-1], b'[\xff\xff\xff\x7f', b'[\1\0\0\0' * 99_999, marshal.dumps(1, 2), pack(compile('1', '', 'eval'))
print(all(refused(plm.linearize, echo._id, arguments, 1) for arguments in bad))";
    start(&folder, source).finish().prints("True None None\nTrue\n");
    assert!(server.events().is_empty());
}
