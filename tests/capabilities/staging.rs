//! A write's contents are ready early, and only its call publishes them. Linux shows the draft under `/proc`.

use std::fs;
use std::time::Duration;

use pysolate::Status;

use super::files::{FLAGS, notes};
use super::{Embedded, served, tree};
use crate::cli::support::{Folder, Running};

/// The contents of the files in `data` that a process has open.
fn drafts(process: u32, folder: &Folder) -> Vec<String> {
    let data = folder.path("data").canonicalize().unwrap();
    let open = fs::read_dir(format!("/proc/{process}/fd")).unwrap().flatten().map(|entry| entry.path());
    let inside = open.filter(|path| fs::read_link(path).is_ok_and(|target| target.starts_with(&data)));
    inside.filter_map(|path| fs::read_to_string(path).ok()).collect()
}

/// Waits until a draft holds `staged`, and checks that the folder does not show it.
fn await_draft(process: u32, folder: &Folder) {
    let staged = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        drafts(process, folder).contains(&"staged".into())
    });
    assert!(staged, "nothing was staged");
    assert_untouched(folder);
}

#[track_caller]
fn assert_untouched(folder: &Folder) {
    assert_eq!((tree(&folder.path("data")), folder.read("data/old.txt")), (vec!["old.txt".into()], "old".into()));
}

fn at_the_gate(folder: &Folder, source: &str) -> Running {
    let running = folder.start(source, &format!("{FLAGS} --json"));
    await_draft(running.0.id(), folder);
    running
}

#[test]
fn a_write_is_staged_early_and_published_at_its_call() {
    for path in ["old.txt", "new/deep/file"] {
        let folder = notes();
        let mut running = at_the_gate(&folder, &format!("input()\nnotes.write({path:?}, 'staged')"));
        running.send("\n");
        assert_eq!(served(&running.finish().json()), ["adopted"]);
        assert_eq!(folder.read(&format!("data/{path}")), "staged");
        assert!(tree(&folder.path("data")).iter().all(|name| !name.contains("pysolate")));
    }
}

#[test]
fn the_target_is_resolved_at_the_call() {
    let folder = notes();
    let mut running = at_the_gate(&folder, "input()\nnotes.write('latest/file', 'staged')");
    fs::create_dir(folder.path("data/v2")).unwrap();
    std::os::unix::fs::symlink("v2", folder.path("data/latest")).unwrap();
    running.send("\n");
    assert_eq!((&running.finish().json()["value"], &*folder.read("data/v2/file")), (&6.into(), "staged"));

    let folder = notes();
    let mut running = at_the_gate(&folder, "input()\nnotes.write('latest/file', 'staged')");
    std::os::unix::fs::symlink("..", folder.path("data/latest")).unwrap();
    running.send("\n");
    assert_eq!(running.finish().json()["error"]["type"], "ToolError");
    assert!(!folder.path("file").exists());
}

#[test]
fn an_untaken_branch_or_an_earlier_exception_publishes_nothing() {
    let programs = [
        ("if input() == 'yes':\n    notes.write('new/file', 'staged')", "ok"),
        ("int(input())\nnotes.write('old.txt', 'staged')", "error"),
    ];
    for (source, status) in programs {
        let folder = notes();
        let mut running = at_the_gate(&folder, source);
        running.send("no\n");
        assert_eq!(running.finish().json()["status"], status);
        assert_untouched(&folder);
    }
}

#[test]
fn a_source_that_ends_in_a_syntax_error_publishes_nothing() {
    let folder = notes();
    let mut running = Running::start(&mut folder.command(&format!("run - {FLAGS}")));
    running.send("notes.write('old.txt', 'staged')\n");
    await_draft(running.0.id(), &folder);
    running.send("def\n");
    running.finish().fails(1, &["SyntaxError"]);
    assert_untouched(&folder);
}

#[test]
fn a_killed_host_leaves_nothing() {
    for path in ["old.txt", "new/file"] {
        let folder = notes();
        let mut running = at_the_gate(&folder, &format!("input()\nnotes.write({path:?}, 'staged')"));
        running.0.kill().unwrap();
        running.0.wait().unwrap();
        assert_untouched(&folder);
    }
}

#[test]
fn a_revoked_write_publishes_nothing() {
    let folder = notes();
    let embedded = Embedded::start(&folder, "input()\nnotes.write('old.txt', 'staged')");
    await_draft(std::process::id(), &folder);
    embedded.runtime.revoke("notes.write").unwrap();
    let result = embedded.answer("");
    assert!(result.status == Status::Error && result.error.unwrap().message.contains("revoked"));
    assert_untouched(&folder);
    assert_eq!(drafts(std::process::id(), &folder), [""; 0]);
}
