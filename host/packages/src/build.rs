//! Runs the recipes in `python-wasi/packages`, from the copy of them that is embedded.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pysolate_merge::Unwinder;
use pysolate_runtime::{Error, Package};

use crate::stored::{Store, fault};

pub(crate) fn component(store: &Store, package: Package, progress: &mut impl FnMut(&str)) -> Result<Vec<u8>, Error> {
    let cache = store.folder.join("build");
    let arguments = [cache.as_ref(), package.name().as_ref()];
    let libraries = run(store, package.name(), "build.py", arguments, progress)?;
    let stage = store.folder.join("stage");
    let libraries: Vec<_> = String::from_utf8_lossy(&libraries).lines().map(|name| stage.join(name)).collect();
    add_unwinding(&libraries)
        .map_err(|error| fault(&stage, error, &format!("delete {}, and set it up again", cache.display())))?;
    run(store, package.name(), "link.py", arguments, progress)
}

/// The first is the support library.
fn add_unwinding(libraries: &[PathBuf]) -> Result<(), Box<dyn std::error::Error>> {
    let unwinder = Unwinder::new(&fs::read(libraries.first().ok_or("the build listed no library")?)?)?;
    libraries.iter().try_for_each(|file| Ok(fs::write(file, unwinder.rewrite(&fs::read(file)?)?)?))
}

/// Gives the file that a script makes, whose path is its last argument.
pub(crate) fn run(
    store: &Store,
    what: &str,
    script: &str,
    arguments: [&OsStr; 2],
    progress: &mut impl FnMut(&str),
) -> Result<Vec<u8>, Error> {
    let failed = |cause: &str, fix: &str| Error::Setup((format!("cannot set up {what}: {cause}"), fix).into());
    let found = python().args(["-c", "import sys; sys.exit(sys.version_info < (3, 10))"]).output();
    if !found.is_ok_and(|found| found.status.success()) {
        let fix = "put python3 on PATH or name one in PYSOLATE_PYTHON, or import a guest from another machine";
        return Err(failed("it needs Python 3.10 or later, with pip", fix));
    }

    let (sources, log) = (store.folder.join("sources"), store.folder.join("build.log"));
    let mut command = python();
    command.arg(sources.join("python-wasi/packages").join(script)).args(arguments);
    let made = make(store, command, &sources, &log, progress);
    // What cannot be removed only takes up space.
    let _ = fs::remove_dir_all(&sources);
    match made {
        Ok(Some(made)) => Ok(made),
        Ok(None) => {
            let text = fs::read(&log).unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            let cause = text.lines().last().unwrap_or("the build was stopped");
            Err(failed(cause, &format!("the log is {}, and the next set-up carries on from here", log.display())))
        }
        Err(error) => {
            Err(failed(&error.to_string(), &format!("check that {} is writable and has room", store.folder.display())))
        }
    }
}

fn python() -> Command {
    let mut command = Command::new(env::var_os("PYSOLATE_PYTHON").unwrap_or_else(|| "python3".into()));
    command.env_remove("PYTHONSAFEPATH").env("PYTHONUTF8", "1");
    command
}

/// Gives nothing if the recipe failed.
fn make(
    store: &Store,
    mut command: Command,
    sources: &Path,
    log: &Path,
    progress: &mut impl FnMut(&str),
) -> io::Result<Option<Vec<u8>>> {
    if sources.exists() {
        fs::remove_dir_all(sources)?;
    }
    for (name, contents) in pysolate_guest::SOURCES {
        let path = sources.join(name);
        fs::create_dir_all(path.parent().unwrap_or(sources))?;
        fs::write(path, contents)?;
    }
    let output = sources.join("output");
    let mut recipe = command
        .arg(&output)
        // Should this process be killed, the build holds the lock for as long as it lives on.
        .stdin(store.lock.try_clone()?)
        .stdout(Stdio::piped())
        .stderr(File::create(log)?)
        .spawn()?;
    if let Some(steps) = recipe.stdout.take() {
        BufReader::new(steps).lines().map_while(Result::ok).for_each(|step| progress(&step));
    }
    recipe.wait()?.success().then(|| fs::read(output)).transpose()
}
