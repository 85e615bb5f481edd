//! A cache that starts without packages.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Command;

use crate::cli::support::{Ended, Folder, Running, run};

/// Another machine: its cache has no packages, and it has no Python.
pub struct Machine(pub Folder);

impl Machine {
    /// The cache starts with this user's native code, only because compiling it again is slow.
    pub fn new() -> Self {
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

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(arguments);
        command.env("PYSOLATE_CACHE_DIR", self.0.path("cache")).env("TMPDIR", self.0.path(""));
        command.env("PYSOLATE_PYTHON", self.0.path("python"));
        command
    }

    pub fn pysolate(&self, arguments: &str) -> Ended {
        Running::start(&mut self.command(arguments)).finish()
    }

    pub fn run(&self, source: &str, flags: &str) -> Ended {
        self.0.write("main.py", source);
        self.pysolate(&format!("run main.py {flags}"))
    }
}
