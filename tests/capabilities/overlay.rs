//! `--commit`. The rules of a commit are tested in `host/vfs`.

use pysolate::{Access, Config, Mount, Runtime};

use super::{ENGINE, tree};
use crate::cli::support::Folder;

const MOUNT: &str = "--mount data:/workspace:overlay";
const EDIT: &str = "import os
text = open('a').read()
open('a', 'w').write(text + '!')
os.makedirs('d')
os.rename('b', 'd/b')
";

fn data() -> Folder {
    let folder = Folder::new();
    folder.write("data/a", "one").write("data/b", "two");
    folder
}

fn state(folder: &Folder) -> String {
    format!("{} {}", tree(&folder.path("data")).join(" "), folder.read("data/a"))
}

#[test]
fn changes_are_kept_only_on_request_and_on_success() {
    let cases = [
        ("", "--commit", true),
        ("", "", false),
        ("1 / 0", "--commit", false),
        ("raise SystemExit(3)", "--commit", false),
        ("print('x' * 100)", "--commit --max-output 10", false),
    ];
    for (ending, flags, kept) in cases {
        let folder = data();
        let result = folder.run(format!("{EDIT}{ending}"), &format!("{MOUNT} --json {flags}")).json();
        assert_eq!((&result["committed"], result["changes"].as_array().unwrap().len()), (&kept.into(), 4), "{result}");
        assert_eq!(state(&folder), if kept { "a d d/b one!" } else { "a b one" }, "{ending} {flags}");
    }
}

#[test]
fn a_conflict_fails_the_run_and_changes_nothing() {
    let folder = data();
    let mut running = folder.start(format!("{EDIT}print(flush=True)\ninput()"), &format!("{MOUNT} --commit"));
    running.line();
    folder.write("data/a", "six");
    running.send("\n");
    running.finish().fails(125, &["CommitConflict", "\"/workspace/a\" was changed outside this run"]);
    assert_eq!(state(&folder), "a b six");
}

#[test]
fn a_killed_host_commits_nothing() {
    let folder = data();
    let mut running = folder.start(format!("{EDIT}print('edited', flush=True)\ninput()"), &format!("{MOUNT} --commit"));
    assert_eq!(running.line(), "edited");
    running.0.kill().unwrap();
    running.0.wait().unwrap();
    assert_eq!(state(&folder), "a b one");
}

#[test]
fn the_flag_needs_an_overlay() {
    data().run("", "--mount data:/workspace --commit").fails(125, &["no mount is an overlay"]);
}

#[tokio::test]
async fn a_replay_commits_nothing() {
    let (folder, mut config) = (data(), Config::default());
    config.mounts.push(Mount::open(folder.path("data"), "/workspace", Access::Overlay).unwrap());
    let runtime = Runtime::new(&ENGINE, config).unwrap();
    let recording = runtime.run(EDIT).record().await.unwrap().recording().unwrap().clone();
    let replayed = runtime.run(EDIT).replay(recording).commit_overlays().await.unwrap();
    assert_eq!((replayed.exit_code, replayed.committed, &*state(&folder)), (0, false, "a b one"));
    assert!(runtime.run(EDIT).commit_overlays().await.unwrap().committed);
}
