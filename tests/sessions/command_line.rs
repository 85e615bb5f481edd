//! `run --session` and `repl`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, Signal, setrlimit};

use crate::cli::support::{Folder, Running};

#[test]
fn a_session_file_is_private_and_goes_on_through_a_link() {
    let folder = Folder::new();
    folder.run("n = 1", "--session s").prints("");
    fs::set_permissions(folder.path("s"), fs::Permissions::from_mode(0o644)).unwrap();
    symlink("s", folder.path("link")).unwrap();
    folder.run("n += 1", "--session link").prints("");
    folder.run("n = 0\nprint('.' * 99)", "--session s --max-output 9").fails(124, &["as it was before this cell"]);
    folder.run("print(n)", "--session s --record r --timeline t.html").prints("2\n");
    folder.run("print(n)", "--replay r").prints("2\n");
    assert_eq!(fs::metadata(folder.path("s")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 5);
}

#[test]
fn a_file_that_is_no_session_is_refused_before_the_cell_runs() {
    let folder = Folder::new();
    folder.write("empty", "").write("notes", "my notes").write("d/f", "");
    fs::File::create(folder.path("huge")).unwrap().set_len(1 << 40).unwrap();
    for (flags, cause) in [
        ("empty", "it is empty"),
        ("notes", "not a saved session"),
        ("main.py", "not a saved session"),
        ("d", "not a file"),
        ("huge", "more than any session"),
        ("missing/s", "a folder that exists"),
        ("s --report s", "would overwrite"),
    ] {
        assert_eq!(folder.run("print(1)", &format!("--session {flags}")).fails(125, &[cause]).stdout, "");
    }
    assert_eq!(folder.read("notes"), "my notes");
}

#[test]
fn a_second_process_is_refused_and_a_kill_loses_only_its_own_cell() {
    let folder = Folder::new();
    folder.run("n = 1", "--session s").prints("");
    let mut first = folder.start("n = 2\nprint('begun', flush=True)\ninput()", "--session s");
    assert_eq!(first.line(), "begun");
    folder.run("n = 3", "--session s").fails(125, &["running another cell"]);
    first.signal(Signal::KILL);
    first.0.wait().unwrap();
    folder.run("print(n)", "--session s").prints("1\n");
}

#[test]
fn a_full_disk_leaves_the_last_state_and_the_cell_is_not_reported_as_kept() {
    let folder = Folder::new();
    folder.run("n = 1", "--session s").prints("");
    let mut command = folder.program("import os\nn = os.urandom(2 << 20)", "--session s --json");
    let limit = Rlimit { current: Some(1 << 20), maximum: Some(1 << 20) };
    // SAFETY: between fork and exec, this makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Fsize, limit)?)) };
    let result = Running::start(&mut command).finish().fails(125, &[]).json();
    assert!(result["kept"] == false && result["error"]["type"] == "SessionNotStored", "{result}");
    folder.run("print(n)", "--session s").prints("1\n");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn the_repl_takes_blocks_shows_values_and_saves_each_entry() {
    let folder = Folder::new();
    let mut repl = Running::start(&mut folder.command("repl --session s"));
    repl.send("import functools\n@functools.cache\ndef f(n):\n    m = n\n\n    return (m,\n  'é')\nf(1)\n_[0] + 1\n");
    repl.send(
        "if 0: 1\nelse: print('else')\n1 / 0\nNone\nprint('spinning', flush=True); f = 0; exec('while 1: pass')\n",
    );
    assert_eq!([(); 4].map(|()| repl.line()), ["(1, 'é')", "2", "else", "spinning"]);
    repl.signal(Signal::INT);
    repl.send("f(2)\nexit()\nprint('never')\n");
    assert_eq!(repl.finish().fails(0, &["ZeroDivisionError", "as it was before"]).stdout, "(2, 'é')\n");
    folder.run("print(f.cache_info().currsize)", "--session s").prints("2\n");
}

#[test]
fn the_prompt_says_what_is_kept() {
    let folder = Folder::new();
    let mount = |guest, access| format!("[[mounts]]\nhost = '.'\nguest = '/{guest}'\naccess = '{access}'\n");
    folder.write("p.toml", mount("a", "rw") + &mount("b", "overlay"));
    for (flag, kept) in [("", "dropped after the run"), ("--session", "kept in the session")] {
        let stubs = Running::start(&mut folder.command(&format!("tools --config p.toml {flag}"))).finish().stdout;
        let folders = format!(
            "/tmp (private, {kept}), /a (writable; changes are permanent), /b (writable; changes are private, and {kept})"
        );
        assert!(stubs.contains(&folders) && stubs.contains("No variable is kept") == flag.is_empty(), "{stubs}");
    }
}
