//! Setting packages up, in caches that start without them.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use pysolate::Package::Numpy;
use pysolate::{Config, Engine, Runtime, Status};

use super::machine::{Machine, users_cache};
use super::set_up;
use crate::cli::support::Running;

impl Machine {
    pub fn receive_export(&self) -> Vec<u8> {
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
    machine.run("from PIL import Image", "").fails(1, &["`pysolate-wasm setup pillow`"]);
    machine.run("import lzma", "").fails(1, &["`pysolate-wasm setup compression`"]);
    machine.run("import importlib.util\nprint(importlib.util.find_spec('numpy'))", "").prints("None\n");

    machine.0.write("numpy.py", "print('my own')");
    machine.run("import numpy", "--mount .:/workspace").prints("my own\n");
}

#[test]
fn a_set_up_that_cannot_go_ahead_says_how_to_fix_it() {
    let machine = Machine::new();
    machine.pysolate("setup tabulate --export file").fails(125, &["only a guest with compiled packages"]);
    machine.pysolate("setup science").fails(125, &["Python 3.10 or later", "PYSOLATE_PYTHON", "import a guest"]);

    let mut offline = machine.builder("setup numpy");
    offline.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", machine.0.path("cache"));
    Running::start(&mut offline)
        .finish()
        .fails(125, &["cannot download componentize-py", "package index", "build.log"]);
}

#[test]
fn sources_come_from_a_mirror_and_must_have_their_hashes() {
    let machine = Machine::with_built(&["compilers", "linker", "pip", "sysroot"]);
    let set_up = || Running::start(machine.builder("setup compression").env("PYSOLATE_MIRROR", "mirror")).finish();
    machine.0.write("mirror/other", "");
    set_up()
        .fails(125, &["About", "minutes to go", "cannot download python3.13_3.13.5.orig.tar.xz", "PYSOLATE_MIRROR"]);
    machine.0.write("mirror/python3.13_3.13.5.orig.tar.xz", "not it");
    set_up().fails(125, &["python3.13_3.13.5.orig.tar.xz does not have its pinned hash"]);
    let downloaded = users_cache().join("packages/build/downloads/python3.13_3.13.5.orig.tar.xz");
    fs::copy(downloaded, machine.0.path("mirror/python3.13_3.13.5.orig.tar.xz")).unwrap();
    set_up().fails(125, &["cannot download bzip2-sys"]);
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
