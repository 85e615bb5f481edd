//! Python programs from PyPI that the tests and benchmarks talk to. The first use installs them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

const REQUIREMENTS: &str = include_str!("requirements.txt");

/// A Python that can import every package in `requirements.txt`.
pub fn python() -> &'static Path {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    PYTHON.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        let (python, installed) = (folder.join("bin/python"), folder.join("requirements.txt"));
        let lock = File::create(folder.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !fs::read_to_string(&installed).is_ok_and(|listed| listed == REQUIREMENTS) {
            let wanted = folder.join("wanted.txt");
            succeed(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder));
            fs::write(&wanted, REQUIREMENTS).unwrap();
            succeed(Command::new(&python).args(["-m", "pip", "install", "--no-user", "--quiet", "-r"]).arg(&wanted));
            fs::rename(wanted, installed).unwrap();
        }
        python
    })
}

fn succeed(command: &mut Command) {
    let output = command.output().expect("the tests need python3, with venv and pip");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
