//! A file that changes after it was staged is never claimed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::Duration;

use pysolate::ObjectState::{Claimed, Rejected};
use pysolate::{Access, RunResult};

use super::{Workspace, native, npy, printed, states};

const LOAD: &str = "import numpy as np\nprint(np.load('input.npy'))\n";

#[track_caller]
fn assert_stale(result: &RunResult, contents: &str, case: &str) {
    assert_eq!((printed(result), states(result)), (contents, vec![Rejected]), "{case}");
    assert_eq!(result.objects[0].reason.as_deref(), Some("the file changed before the call"), "{case}");
}

/// Makes workspaces whose files are so old that their stamps are trusted, and then the same number of new ones.
fn old_and_new(count: usize, access: impl Fn(usize) -> Access) -> impl Iterator<Item = (usize, Workspace)> {
    let old: Vec<_> = (0..count).map(|case| (case, Workspace::new(access(case)))).collect();
    std::thread::sleep(Duration::from_millis(3100));
    old.into_iter().chain((0..count).map(move |case| (case, Workspace::new(access(case)))))
}

#[tokio::test(start_paused = true)]
async fn from_outside() {
    let changes: [fn(&Workspace); 3] = [
        |it| {
            let modified = fs::metadata(it.path("input.npy")).unwrap().modified().unwrap();
            fs::write(it.path("input.npy"), npy(&[4, 5, 6])).unwrap();
            File::open(it.path("input.npy")).unwrap().set_modified(modified).unwrap();
        },
        |it| {
            fs::write(it.path("new"), npy(&[4, 5, 6])).unwrap();
            fs::rename(it.path("new"), it.path("input.npy")).unwrap();
        },
        |it| {
            fs::write(it.path("new"), npy(&[4, 5, 6])).unwrap();
            fs::remove_file(it.path("input.npy")).unwrap();
            symlink("new", it.path("input.npy")).unwrap();
        },
    ];
    for (case, workspace) in old_and_new(changes.len(), |_| Access::ReadOnly) {
        assert_eq!(states(&workspace.stream(LOAD, |_| ()).await), [Claimed]);
        assert_stale(&workspace.stream(LOAD, |_| changes[case](&workspace)).await, "[4 5 6]", &case.to_string());
    }
}

#[tokio::test(start_paused = true)]
async fn by_the_program_on_either_kind_of_writable_mount() {
    let changes = [
        "np.save('input.npy', np.array([1, 2, 6], '<i8'))",
        "with open('input.npy', 'r+b') as file:\n  file.seek(-8, 2)\n  file.write(b'\\6')",
        "np.save('new.npy', np.array([1, 2, 6], '<i8'))\nos.replace('new.npy', 'input.npy')",
        "np.save('new.npy', np.array([1, 2, 6], '<i8'))\nos.remove('input.npy')\nos.link('new.npy', 'input.npy')",
    ];
    for (case, workspace) in old_and_new(2 * changes.len(), |case| [Access::ReadWrite, Access::Overlay][case % 2]) {
        let source = format!("import os, numpy as np\n{}\n{LOAD}", changes[case / 2]);
        assert_stale(&workspace.stream(&source, |_| ()).await, "[1 2 6]", &source);
    }
}

#[tokio::test(start_paused = true)]
async fn through_a_mapping_whose_page_was_already_dirty() {
    let workspace = Workspace::new(Access::ReadOnly);
    let mut command = native("mapped_writer.py");
    let mut writer =
        command.arg(workspace.path("input.npy")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(writer.stdout.take().unwrap()).lines();
    let mut add_one = || {
        writeln!(writer.stdin.as_mut().unwrap()).unwrap();
        answers.next().unwrap().unwrap();
    };
    add_one();
    std::thread::sleep(Duration::from_millis(3100));
    assert_stale(&workspace.stream(LOAD, |_| add_one()).await, "[3 2 3]", "mapped");
    assert!(writer.wait().unwrap().success());
}

#[tokio::test(start_paused = true)]
async fn an_overlay_still_claims_a_file_whose_contents_the_program_left_alone() {
    let source = format!("import os\nos.utime('input.npy', (1, 1))\nopen('other', 'w').write('x')\n{LOAD}");
    let result = Workspace::new(Access::Overlay).agrees_with_off(&source).await;
    assert_eq!((printed(&result), states(&result)), ("[1 2 3]", vec![Claimed]));
}

#[tokio::test(start_paused = true)]
async fn a_declared_symlink_does_not_lead_out_of_the_mounts() {
    let (workspace, elsewhere) = (Workspace::new(Access::ReadOnly), Workspace::new(Access::ReadOnly));
    fs::rename(workspace.path("input.npy"), workspace.path("inside.npy")).unwrap();
    symlink("inside.npy", workspace.path("input.npy")).unwrap();
    assert_eq!(states(&workspace.agrees_with_off(LOAD).await), [Claimed]);

    fs::remove_file(workspace.path("input.npy")).unwrap();
    symlink(elsewhere.path("input.npy"), workspace.path("input.npy")).unwrap();
    let result = workspace.agrees_with_off(LOAD).await;
    assert_eq!((states(&result), &result.objects[0].blake3), (vec![Rejected], &None));
    assert_eq!(result.error.unwrap().kind, "FileNotFoundError");
}
