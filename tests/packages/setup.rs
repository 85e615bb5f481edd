//! Setting packages up, in caches that start without them.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use pysolate::Package::Numpy;
use pysolate::{Config, Engine, Runtime, Status};

use super::set_up;
use crate::cli::support::{Ended, Folder, Running, run};

/// Another machine: its cache has no packages, and it has no Python.
struct Machine(Folder);

impl Machine {
    /// The cache starts with this user's native code, only because compiling it again is slow.
    fn new() -> Self {
        run("", "").prints("");
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user = variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
        let ours = variable("PYSOLATE_CACHE_DIR").unwrap_or(user.join("pysolate"));
        let this = Self(Folder::new());
        DirBuilder::new().mode(0o700).create(this.0.path("cache")).unwrap();
        for entry in fs::read_dir(ours).unwrap().flatten() {
            let (original, copy) = (entry.path(), this.0.path("cache").join(entry.file_name()));
            if original.extension().is_some_and(|it| it == "cwasm") && fs::hard_link(&original, &copy).is_err() {
                fs::copy(&original, &copy).unwrap();
                File::open(copy).unwrap().set_modified(entry.metadata().unwrap().modified().unwrap()).unwrap();
            }
        }
        this
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(arguments);
        command.env("PYSOLATE_CACHE_DIR", self.0.path("cache")).env("TMPDIR", self.0.path(""));
        command.env("PYSOLATE_PYTHON", self.0.path("python"));
        command
    }

    fn pysolate(&self, arguments: &str) -> Ended {
        Running::start(&mut self.command(arguments)).finish()
    }

    fn run(&self, source: &str, flags: &str) -> Ended {
        self.0.write("main.py", source);
        self.pysolate(&format!("run main.py {flags}"))
    }

    fn receive_export(&self) -> Vec<u8> {
        set_up(Numpy);
        Running::start(&mut self.0.command("setup numpy --export exported")).finish().fails(0, &[]);
        fs::read(self.0.path("exported")).unwrap()
    }
}

#[test]
fn importing_a_package_that_is_not_set_up_names_the_command() {
    let machine = Machine::new();
    let ended = machine.run("from numpy.linalg import inv", "");
    ended.fails(1, &["ModuleNotFoundError: No module named 'numpy'", "`pysolate-wasm setup numpy`"]);
    assert_eq!(ended.stderr.matches("File ").count(), 1, "{}", ended.stderr);
    machine.run("import pandas", "").fails(1, &["`pysolate-wasm setup pandas`"]);
    machine.run("import importlib.util\nprint(importlib.util.find_spec('numpy'))", "").prints("None\n");

    machine.0.write("numpy.py", "print('my own')");
    machine.run("import numpy", "--mount .:/workspace").prints("my own\n");
}

#[test]
fn a_set_up_that_cannot_go_ahead_says_how_to_fix_it() {
    let machine = Machine::new();
    machine.pysolate("setup scipy").fails(125, &["scipy", "numpy or pandas"]);
    machine.pysolate("setup numpy").fails(125, &["Python 3.10 or later", "PYSOLATE_PYTHON", "import a guest"]);

    let mut offline = machine.command("setup numpy");
    offline.env_remove("PYSOLATE_PYTHON").env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", machine.0.path("cache"));
    Running::start(&mut offline)
        .finish()
        .fails(125, &["cannot download componentize-py", "package index", "build.log"]);
}

#[test]
fn a_set_up_waits_for_a_build_even_if_what_started_it_was_killed() {
    let machine = Machine::new();
    let script = "#!/bin/sh\n[ \"$1\" = -c ] && exit\n[ -e began ] && { cat ended >&2; exit 1; }\n\
        touch began; echo Working; cat gate; echo 'the first build had ended' > ended\n";
    machine.0.write("python", script);
    fs::set_permissions(machine.0.path("python"), PermissionsExt::from_mode(0o755)).unwrap();
    assert!(Command::new("mkfifo").arg(machine.0.path("gate")).status().unwrap().success());
    let started = |step: &str| {
        let mut running = Running::start(&mut machine.command("setup numpy"));
        let mut line = String::new();
        BufReader::new(running.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains(step), "{line}");
        running
    };
    let mut first = started("Working");
    first.0.kill().unwrap();
    first.0.wait().unwrap();
    let second = started("Waiting for another set-up");
    machine.0.write("gate", "");
    second.finish().fails(125, &["the first build had ended"]);
}

#[test]
fn a_file_that_is_not_this_versions_whole_guest_is_refused() {
    let machine = Machine::new();
    let exported = machine.receive_export();
    let (mut flipped, mut other_version) = (exported.clone(), exported.clone());
    flipped[exported.len() / 2] ^= 1;
    other_version["pysolate-guest numpy ".len()] = b'x';
    for (contents, problem) in [
        (&b""[..], "not an exported guest"),
        (&exported[..exported.len() / 2], "cut short or damaged"),
        (&flipped, "cut short or damaged"),
        (&other_version, "another version of Pysolate"),
    ] {
        machine.0.write("offered", contents);
        machine.pysolate("setup --import offered").fails(125, &["offered", problem]);
    }
    machine.pysolate("setup --import absent").fails(125, &["absent", "exported"]);
    machine.run("import numpy", "").fails(1, &["setup numpy"]);
}

#[tokio::test]
async fn an_imported_guest_reaches_a_running_process_and_replays_keep_their_own() {
    let machine = Machine::new();
    machine.receive_export();
    let optional = "try: import numpy\nexcept ImportError: print('without')\nelse: print('with')";
    machine.run(optional, "--record without").prints("without\n");
    machine.0.run(optional, "--record with").prints("with\n");
    machine.run(optional, "--replay with").fails(125, &["`pysolate-wasm setup numpy`"]);

    let engine = Engine::builder().max_guests(4).cache_dir(machine.0.path("cache")).build().unwrap();
    let runtime = Runtime::new(&engine, Config::default()).unwrap();
    assert_eq!(runtime.run("import numpy").await.unwrap().status, Status::Error);
    assert_eq!(engine.packages(), []);

    let imports = [(); 2].map(|()| Running::start(&mut machine.command("setup --import exported")));
    for import in imports {
        assert_eq!(import.finish().fails(0, &[]).stdout, "Programs can import numpy.\n");
    }
    assert_eq!(engine.packages(), [Numpy]);
    let runs = (0..6).map(|n| runtime.run(format!("import numpy\nint(numpy.ones({n}).sum())")).into_future());
    for (n, result) in (0_i64..).zip(futures::future::join_all(runs).await) {
        assert_eq!(result.unwrap().value, n.into());
    }
    machine.run(optional, "--replay without").prints("without\n");
    machine.run(optional, "--replay with").prints("with\n");
    machine.run("import numpy\nimport pandas", "").fails(1, &["line 2", "`pysolate-wasm setup pandas`"]);
}
