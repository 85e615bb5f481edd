//! A disk that is really full. It is a small tmpfs where the test may mount one, and a limit on file sizes everywhere.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pysolate::{Access, Mount, Run, Value};

use super::alone::{is_alone, rerun};
use super::bystander::beside;
use super::{assert_fails, case, program, tenant, value};
use crate::cli::support::{Folder, Running};

/// A folder that takes at most 1 MiB, and the error past that. If there is none, the test has passed elsewhere.
fn small_disk() -> Option<(PathBuf, String)> {
    if is_alone() {
        return Some((env::var_os("DISK")?.into(), env::var("FULL").ok()?));
    }
    let folder = tempfile::tempdir().unwrap();
    let mounting = || {
        let mut command = Command::new("unshare");
        let script = r#"mount -t tmpfs -o size=1m none "$DISK" && exec "$@""#;
        command.args(["--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]);
        command.env("DISK", folder.path()).env("FULL", "ENOSPC");
        command
    };
    if mounting().arg("true").output().is_ok_and(|output| output.status.success()) {
        rerun(&mut mounting());
    }
    let script = r#"trap '' XFSZ; ulimit -f 1024; exec "$@""#;
    rerun(Command::new("sh").args(["-c", script, "sh"]).env("DISK", folder.path()).env("FULL", "EFBIG"));
    None
}

fn run_in(folder: &Path, access: Access, inputs: Value) -> Run {
    let (runtime, _) = tenant(|config| {
        config.limits.disk = 8 << 20;
        config.mounts.push(Mount::open(folder, "/workspace", access).unwrap());
    });
    runtime.run(program!("disk")).inputs(inputs)
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn a_full_disk_under_an_rw_mount_raises_and_blames_no_limit() {
    let Some((disk, full)) = small_disk() else { return };
    let result = beside(run_in(&disk, Access::ReadWrite, case("fill_and_recover"))).await.unwrap();
    assert_eq!((value(&result), names(&disk)), (format!("{full:?}"), vec!["small".into()]));

    fs::write(disk.join("old"), "old").unwrap();
    let result = beside(run_in(&disk, Access::ReadWrite, case("fill"))).await.unwrap();
    assert_fails(&result, "OSError", if full == "ENOSPC" { "No space left" } else { "File too large" });
    assert_eq!(result.limit, None);
}

#[tokio::test]
async fn a_commit_to_a_full_disk_changes_nothing() {
    let Some((disk, _)) = small_disk() else { return };
    fs::write(disk.join("old"), "old").unwrap();
    let result = beside(run_in(&disk, Access::Overlay, case("fill")).commit_overlays()).await.unwrap();
    assert_fails(&result, "CommitFailed", "nothing was committed: \"/workspace/big\"");
    assert_eq!((names(&disk), fs::read(disk.join("old")).unwrap()), (vec!["old".into()], b"old".into()));
    assert_eq!(result.changes.len(), 2);
}

#[tokio::test]
async fn hard_links_do_not_take_a_commit_past_the_disk_limit() {
    let folder = tempfile::tempdir().unwrap();
    let commit = async |links| {
        let inputs = Value::dict([("case", "many_links".into()), ("links", Value::Int(links))]);
        beside(run_in(folder.path(), Access::Overlay, inputs).commit_overlays()).await.unwrap()
    };
    assert_fails(&commit(8).await, "CommitFailed", "--max-disk");
    assert_eq!(names(folder.path()).len(), 0);
    assert!(commit(7).await.committed);
    assert_eq!(names(folder.path()).len(), 8);
}

#[test]
fn a_report_or_recording_that_does_not_fit_keeps_the_old_file_and_leaves_no_new_one() {
    let Some((disk, _)) = small_disk() else { return };
    let [report, recording] = ["report", "recording"].map(|name| disk.join(name));
    fs::write(&report, "old").unwrap();
    let folder = Folder::new();
    let mut command = folder.program("print('x' * (2 << 20))", "--timeout 10m");
    let ended = Running::start(command.arg("--report").arg(&report).arg("--record").arg(recording)).finish();
    ended.fails(125, &["--report ", "--record ", "the program ran, but", "free some space"]);
    assert_eq!(ended.stdout.len(), (2 << 20) + 1);
    assert_eq!((names(&disk), fs::read(report).unwrap()), (vec!["report".into()], b"old".into()));
}

#[test]
fn a_report_that_cannot_be_written_does_not_cost_the_recording() {
    let folder = Folder::new();
    folder.write("run.rec", "longer than a recording ".repeat(1000));
    folder.run("print(1)", "--report /dev/full --record run.rec").fails(125, &["--report /dev/full", "No space left"]);
    folder.run("print(1)", "--replay run.rec").prints("1\n");
}

#[test]
fn a_limit_on_file_sizes_raises_in_the_program_and_does_not_kill_the_command() {
    let folder = Folder::new();
    folder.run("pass", "").prints("");
    let plain = folder.program("open('big', 'wb').write(bytes(1 << 20))", "--mount .:/workspace:rw");
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 8; exec "$@""#, "sh"]).arg(plain.get_program()).args(plain.get_args());
    let output = limited.current_dir(folder.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("File too large"), "{output:?}");
}
