//! The PLM imports, when a program calls them itself.

use crate::cli::server::Server;
use crate::cli::support::{Folder, Running};

fn start(folder: &Folder, source: &str) -> Running {
    folder.start([include_str!("abi.py"), source].concat(), "--config tools.toml --report report.json")
}

#[test]
fn forged_and_reused_handles_are_refused() {
    let (_, folder) = Server::start();
    let source = "job = plm.linearize(user._id, pack('a'), 1)
print(all(refused(collect, forged) for forged in (*range(99), job ^ 1, 2**64 - 1)))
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
    let source = r"print(refused(plm.linearize, 999, pack(), 1), plm.describe(999))
bad = b'', pack('a')[:-1], b'[\xff\xff\xff\x7f', b'[\1\0\0\0' * 99_999, marshal.dumps(1, 2), pack(compile('1', '', 'eval'))
print(all(refused(plm.linearize, echo._id, arguments, 1) for arguments in bad))";
    start(&folder, source).finish().prints("True None\nTrue\n");
    assert!(server.events().is_empty());
}
