//! What `rw` mounts and commits may do to a real folder: modes, locks, Git's files, and a commit that is killed.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;

use crate::cli::support::Folder;

const WRITERS: [&str; 2] = ["--mount w:/workspace:rw", "--mount w:/workspace:overlay --commit"];

fn mode(folder: &Folder, name: &str) -> u32 {
    fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o7777
}

#[test]
fn modes_reach_the_real_files() {
    let source = "import os
os.close(os.open('key', os.O_CREAT | os.O_WRONLY, 0o600)); os.mkdir('private', 0o700)
os.close(os.open('new', os.O_CREAT | os.O_WRONLY, 0o400)); os.replace('new', 'replaced')
open('script', 'w').close(); os.chmod('script', 0o4755)
os.chmod('old', 0o640); os.fchmod(os.open('read', os.O_RDONLY), 0o604); os.chmod('folder', 0o710)
os.rename('moving', 'moved'); os.chmod('moved', 0o600); os.chmod('.', 0o707)
os.umask(0o077); open('masked', 'w').close()";
    for flags in WRITERS {
        let folder = Folder::new();
        ["old", "read", "replaced", "moving", "folder/f"]
            .iter()
            .for_each(|name| _ = folder.write(&format!("w/{name}"), "x"));
        fs::set_permissions(folder.path("w"), Permissions::from_mode(0o750)).unwrap();
        folder.run(source, flags).prints("");
        let names = ["key", "private", "replaced", "script", "old", "read", "folder", "moved", "", "masked"];
        let expected = [0o600, 0o700, 0o400, 0o755, 0o640, 0o604, 0o710, 0o600, 0o700, 0o600];
        assert_eq!(names.map(|name| mode(&folder, &format!("w/{name}"))), expected, "{flags}");
    }
}

#[test]
fn real_files_behave_as_private_ones_do() {
    let programs = [
        (include_str!("programs/file_modes.py"), include_str!("programs/file_modes.out")),
        (include_str!("programs/sqlite_connections.py"), include_str!("programs/sqlite_connections.out")),
    ];
    for (source, printed) in programs {
        let folder = Folder::new();
        folder.write("w/f", "").run(source, &format!("{} --record a.rec", WRITERS[0])).prints(printed);
        folder.run(source, "--replay a.rec").prints(printed);
    }
}

#[test]
fn a_module_of_the_workspace_comes_first_also_in_a_replay() {
    let (folder, source) = (Folder::new(), "import json, statistics\nprint(statistics.MINE)");
    folder.write("w/statistics.py", "MINE = 1").run(source, "--mount w:/workspace --record a.rec").prints("1\n");
    folder.run(source, "--replay a.rec").prints("1\n");
}

#[test]
fn a_database_is_locked_against_other_runs_until_its_writer_is_gone() {
    let folder = Folder::new();
    let open = "import sqlite3, sys\ndb = sqlite3.connect('db', timeout=0)\n";
    let holding = "db.execute('create table t(n)'); db.execute('insert into t values (1)'); print('held'); input()";
    let mut writer =
        folder.write("w/f", "").start(format!("{open}{holding}"), &format!("{} --timeout 10m", WRITERS[0]));
    assert_eq!(writer.line(), "held");
    let second =
        format!("{open}print(*db.execute('select * from t')); db.execute('insert into t values (2)'); db.commit()");
    folder.run(&second, WRITERS[0]).fails(1, &["database is locked"]);
    writer.signal(Signal::KILL);
    writer.0.wait().unwrap();
    folder.run(&second, WRITERS[0]).prints("\n");
}

#[test]
fn nothing_that_git_acts_on_can_be_changed() {
    let guarded = ["w/.git/config", "w/.git/hooks/sample", "w/bare/config", "w/sub/.git"];
    for step in [
        "open('.git/config', 'a').write('x')",
        "open('alias/config', 'a').write('x')",
        "open('bare/config', 'a').write('x')",
        "open('sub/.git', 'w').write('x')",
        "os.makedirs('new/.GIT')",
        "os.rename('file', '.git/config')",
        "os.rename('.git', 'old')",
        "os.remove('.git/config')",
        "os.link('.git/config', 'twin')",
        "os.chmod('.git/hooks/sample', 0o755)",
        "os.fchmod(os.open('.git/hooks/sample', os.O_RDONLY), 0o755)",
        "open('.pysolate-commit', 'w').close()",
    ] {
        for (flags, code, phrase) in [(WRITERS[0], 1, "PermissionError"), (WRITERS[1], 125, "nothing was committed")] {
            let folder = Folder::new();
            let others = ["w/file", "w/bare/HEAD", "w/bare/objects/a", "w/bare/refs/a"];
            guarded.iter().chain(&others).for_each(|name| _ = folder.write(name, "old"));
            symlink(".git", folder.path("w/alias")).unwrap();
            folder.run(format!("import os\n{step}"), flags).fails(code, &[phrase]);
            assert!(
                guarded.iter().all(|name| folder.read(name) == "old" && mode(&folder, name) & 0o111 == 0),
                "{step}"
            );
        }
    }
    let folder = Folder::new();
    folder
        .write("w/.git/HEAD", "a")
        .run("open('.gitignore', 'w').write(open('.git/HEAD').read())", WRITERS[0])
        .prints("");
}

#[test]
fn the_next_use_of_a_folder_finishes_or_undoes_a_commit_that_was_killed() {
    const FILES: usize = 400;
    for waits_for_publishing in [false, true] {
        let folder = Folder::new();
        (0..FILES).for_each(|name| _ = folder.write(&format!("w/{name}"), "old"));
        let mut run = folder.start(format!("for n in range({FILES}): open(str(n), 'w').write('new')"), WRITERS[1]);
        let has_begun = || {
            if waits_for_publishing { folder.read("w/0") == "new" } else { folder.path("w/.pysolate-commit").exists() }
        };
        while !has_begun() && run.0.try_wait().unwrap().is_none() {}
        let _unless_it_has_ended = run.0.kill();
        run.0.wait().unwrap();
        let source = "import os\nprint(len(os.listdir()), len({open(name).read() for name in os.listdir()}))";
        folder.run(source, "--mount w:/workspace").prints(&format!("{FILES} 1\n"));
    }
}
