//! Builds the Python package's wheel, installs it outside the checkout, and runs the tests in this folder on it.

mod types;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pysolate::Package;

const REQUIREMENTS: &str = include_str!("requirements.txt");

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}:\n{printed}");
    printed
}

/// A folder with the packages in `requirements.txt`. They stay out of the environment that gets the wheel.
fn helpers() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wheel-helpers");
    let (record, wanted) = (folder.join("installed.txt"), succeed(Command::new("python3").arg("-V")) + REQUIREMENTS);
    if !fs::read_to_string(&record).is_ok_and(|installed| installed == wanted) {
        let _unless_it_is_new = fs::remove_dir_all(&folder);
        let mut pip = Command::new(crate::peers::python());
        pip.args(["-m", "pip", "install", "--no-user", "--quiet", "--target"]).arg(&folder);
        succeed(pip.arg("-r").arg(root().join("tests/wheel/requirements.txt")));
        fs::write(record, wanted).unwrap();
    }
    folder
}

/// Builds it from what this test's own build has already compiled.
fn build_wheel(helpers: &Path, out: &Path) -> PathBuf {
    let mut maturin = Command::new(helpers.join("bin/maturin"));
    maturin.current_dir(root().join("host/python"));
    maturin.args(["build", "--profile", if cfg!(debug_assertions) { "dev" } else { "release" }]);
    maturin.args(["--compatibility", "linux", "--auditwheel", "skip", "--compression-method", "stored"]);
    maturin.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()).arg("--out").arg(out);
    // Cargo gives these to a test, and some build scripts run again when they change.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            maturin.env_remove(name);
        }
    }
    succeed(&mut maturin);
    fs::read_dir(out).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn the_wheel_passes_its_tests_in_a_clean_environment() {
    let (scratch, helpers) = (tempfile::tempdir().unwrap(), helpers());
    let wheel = build_wheel(&helpers, &scratch.path().join("wheels"));
    assert!(wheel.to_string_lossy().contains("-cp310-abi3-"), "{wheel:?}");

    let python = || {
        let mut command = Command::new(scratch.path().join("venv/bin/python"));
        command.current_dir(scratch.path()).env_remove("PYTHONPATH").env("PYTHONDONTWRITEBYTECODE", "1");
        command
    };
    succeed(Command::new("python3").args(["-m", "venv"]).arg(scratch.path().join("venv")));
    succeed(python().args(["-m", "pip", "install", "--no-user", "--quiet"]).arg(wheel));
    let alone = succeed(python().args(["-c", "import pysolate; print(pysolate.Runtime().run('6 * 7').value)"]));
    assert_eq!(alone, "42\n");
    let notices =
        "from importlib.resources import files; print((files('pysolate') / 'THIRD-PARTY-NOTICES.txt').read_text())";
    assert_eq!(succeed(python().args(["-X", "utf8", "-c", notices])).trim(), pysolate_notices::TEXT.trim());

    crate::packages::set_up(Package::Numpy);
    let mut pytest = python();
    pytest.env("PYTHONPATH", helpers).env("PEERS_PYTHON", crate::peers::python()).env("NO_PROXY", "127.0.0.1");
    println!(
        "{}",
        succeed(pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]).arg(root().join("tests/wheel")))
    );
}
