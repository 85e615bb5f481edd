//! What a program can see and change of the Host's files.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::cli::support::{Folder, run};

/// Defines `attempt`, which prints how an operation ended.
const ATTEMPT: &str = "import errno, os
def attempt(operation, *args):
    try: operation(*args); print('done')
    except OSError as error: print(errno.errorcode[error.errno])
";

fn with_data() -> Folder {
    let folder = Folder::new();
    folder.write("data/a", "one").write("data/b", "two").write("outside", "private");
    folder
}

#[test]
fn by_default_there_is_only_an_empty_private_tmp() {
    let folder = with_data();
    let source = format!(
        "{ATTEMPT}print(os.listdir('/'), os.listdir('/tmp'), os.getcwd())\n\
         attempt(open, {:?}); attempt(open, '/new', 'w'); attempt(open, 'left', 'w')",
        folder.path("outside")
    );
    for _ in 0..2 {
        folder.run(&source, "").prints("['tmp'] [] /tmp\nENOENT\nEROFS\ndone\n");
    }
    assert!(!folder.path("left").exists());
}

#[test]
fn a_mount_is_read_only_unless_it_says_otherwise() {
    let folder = with_data();
    let source = format!(
        "{ATTEMPT}print(os.getcwd(), open('a').read())\nattempt(open, 'a', 'w'); attempt(os.remove, 'a')\n\
         attempt(os.mkdir, 'c'); attempt(os.rename, 'a', 'c'); attempt(os.truncate, 'a', 0)"
    );
    folder.run(source, "--mount data:/workspace").prints(&format!("/workspace one\n{}", "EROFS\n".repeat(5)));
    assert_eq!(folder.read("data/a"), "one");
}

const EDITS: &str = "import os, pathlib\nopen('a', 'a').write('!'); os.remove('b'); open('c', 'w').write('new')\n\
                     print({path.name: path.read_text() for path in sorted(pathlib.Path().iterdir())})";
const EDITED: &str = "{'a': 'one!', 'c': 'new'}\n";

#[test]
fn an_rw_mount_changes_the_folder() {
    let folder = with_data();
    folder.run(EDITS, "--mount data:/workspace:rw").prints(EDITED);
    assert_eq!([folder.read("data/a"), folder.read("data/c")], ["one!", "new"]);
    assert!(!folder.path("data/b").exists());
}

#[test]
fn an_overlay_lists_its_changes_and_leaves_the_folder() {
    let folder = with_data();
    folder.write("etc/run.toml", "[[mounts]]\nhost = '../data'\nguest = '/workspace'\naccess = 'overlay'");
    folder.run(EDITS, "--config etc/run.toml --report report.json").prints(EDITED);
    let change = |path, change, bytes| json!({"path": path, "change": change, "kind": "file", "bytes": bytes});
    assert_eq!(
        folder.json("report.json")["changes"],
        json!([
            change("/workspace/a", "modified", 4),
            change("/workspace/b", "deleted", 0),
            change("/workspace/c", "created", 3)
        ])
    );
    assert_eq!([folder.read("data/a"), folder.read("data/b")], ["one", "two"]);
    assert!(!folder.path("data/c").exists());
}

#[test]
fn dots_and_symlinks_never_lead_out() {
    let folder = with_data();
    symlink("../outside", folder.path("data/relative")).unwrap();
    symlink(folder.path("outside"), folder.path("data/absolute")).unwrap();
    symlink("..", folder.path("data/up")).unwrap();
    symlink("a", folder.path("data/inside")).unwrap();
    let source = "import os
os.symlink('/workspace/../outside', '/tmp/own')
for path in '../outside', '/../outside', 'relative', 'absolute', 'up/outside', '/tmp/own':
    for mode in 'r', 'w':
        try: open(path, mode); print('opened', path, mode)
        except OSError: pass
print(open('inside').read())";
    for access in ["ro", "rw", "overlay"] {
        folder.run(source, &format!("--mount data:/workspace:{access}")).prints("one\n");
        assert_eq!(folder.read("outside"), "private");
    }
}

#[test]
fn no_symlink_is_left_in_a_real_folder() {
    let folder = with_data();
    folder.run("import os; os.symlink('../outside', 'link')", "--mount data:/workspace:rw").fails(1, &["Error"]);
    assert!(folder.path("data/link").symlink_metadata().is_err());
}

#[test]
fn a_full_disk_is_enospc_however_and_wherever_it_is_written() {
    let source = format!(
        "{ATTEMPT}def write(mode, buffering):\n    with open('big', mode, buffering) as file: file.write(bytes(5000))\n\
         attempt(write, 'wb', -1); attempt(write, 'ab', 0); attempt(os.truncate, 'big', 5000)\n\
         attempt(os.write, os.open('big', os.O_WRONLY), bytes(5000)); write('wb', 0)"
    );
    for mount in ["", "--mount data:/workspace:rw", "--mount data:/workspace:overlay"] {
        let ended = with_data().run(&source, &format!("--max-disk 4KiB {mount}"));
        ended.fails(1, &["No space left on device", "disk limit of 4 KiB", "--max-disk"]);
        assert_eq!(ended.stdout, "ENOSPC\n".repeat(4));
    }
}

#[test]
fn a_refused_append_changes_nothing() {
    let folder = with_data();
    let source = format!("{ATTEMPT}attempt(os.write, os.open('a', os.O_WRONLY | os.O_APPEND), b'xy')");
    folder.run(source, "--mount data:/workspace:rw --max-disk 1").prints("ENOSPC\n");
    assert_eq!(folder.read("data/a"), "one");
}

#[test]
fn the_disk_limit_is_named_when_a_library_wraps_the_error() {
    for source in [
        "import os, shutil; os.mkdir('a'); open('a/f', 'w').write('x' * 800); shutil.copytree('a', 'b')",
        "import sqlite3; sqlite3.connect('db').execute('create table t(a)')",
    ] {
        run(source, "--max-disk 1KiB").fails(1, &["--max-disk"]);
    }
}

#[test]
fn deleting_a_file_frees_its_quota() {
    let source = "import os\nfor _ in range(9): open('f', 'wb', 0).write(bytes(900)); os.remove('f')";
    run(source, "--max-disk 1KiB --max-files 1").prints("");
}

#[test]
fn entries_and_open_files_are_limited() {
    let ended = run("import os\nfor n in range(9): os.mkdir(str(n)); print(n)", "--max-files 2");
    assert_eq!(ended.fails(1, &["No space left on device", "--max-files"]).stdout, "0\n1\n");
    run("files = [open(str(n), 'w') for n in range(600)]", "").fails(1, &["512 files open"]);
}

#[test]
fn a_mounted_module_is_imported_ahead_of_the_librarys() {
    let folder = Folder::new();
    folder.write("data/helper.py", "x = 1").write("data/sched.py", "x = 2").write("data/wave/notes.txt", "");
    let source = "import helper, sched, wave; print(helper.x, sched.x, wave.__file__)";
    folder.run(source, "--mount data:/workspace").prints("1 2 /python/wave.py\n");
}

#[test]
fn a_mount_at_dev_takes_the_place_of_the_devices() {
    Folder::new().write("dev/null", "real").run("print(open('/dev/null').read())", "--mount dev:/dev").prints("real\n");
}
