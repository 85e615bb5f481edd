//! A cache that starts without packages.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::cli::support::{Ended, Folder, Running, run};

pub fn users_cache() -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    variable("PYSOLATE_CACHE_DIR").unwrap_or(user.join("pysolate"))
}

/// Another machine: its cache has no packages, and it has no Python.
pub struct Machine(pub Folder);

impl Machine {
    /// The cache starts with this user's native code, only because compiling it again is slow.
    pub fn new() -> Self {
        run("", "").prints("");
        let this = Self(Folder::new());
        DirBuilder::new().mode(0o700).create(this.0.path("cache")).unwrap();
        for entry in fs::read_dir(users_cache()).unwrap().flatten() {
            let (original, copy) = (entry.path(), this.0.path("cache").join(entry.file_name()));
            if original.extension().is_some_and(|it| it == "cwasm") && fs::hard_link(&original, &copy).is_err() {
                fs::copy(&original, &copy).unwrap();
                File::open(copy).unwrap().set_modified(entry.metadata().unwrap().modified().unwrap()).unwrap();
            }
        }
        this
    }

    /// Its cache also has these parts of this user's builds.
    pub fn with_built(parts: &[&str]) -> Self {
        super::set_up(pysolate::Package::Numpy);
        let this = Self::new();
        let build = this.0.path("cache/packages/build");
        DirBuilder::new().mode(0o700).recursive(true).create(&build).unwrap();
        let entries = fs::read_dir(users_cache().join("packages/build")).unwrap().flatten();
        let mut entries: Vec<_> = entries.collect();
        // Other versions of Pysolate may have left older ones.
        entries.sort_by_key(|entry| entry.metadata().unwrap().modified().unwrap());
        for part in parts {
            let entry = entries.iter().rfind(|it| it.file_name().to_string_lossy().starts_with(part)).unwrap();
            symlink(entry.path(), build.join(entry.file_name())).unwrap();
        }
        this
    }

    /// A command that has this machine's Python after all.
    pub fn builder(&self, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        command.env_remove("PYSOLATE_PYTHON");
        command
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
