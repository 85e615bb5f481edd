//! Packages in the guest. The tests of those beyond numpy are ignored, since their first set-up takes long.

mod choice;
mod compression;
mod machine;
mod matplotlib;
mod numpy;
mod pandas;
mod pure;
mod science;
mod setup;
mod unwinding;

use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use pysolate::Package;

use crate::cli::support::{Folder, Running};

/// Sets a package up in the user's cache, as `pysolate-wasm setup` does. The first time ever takes minutes.
pub fn set_up(package: Package) {
    static OUTCOMES: [OnceLock<(i32, String)>; Package::ALL.len()] = [const { OnceLock::new() }; _];
    let (code, log) = OUTCOMES[package as usize].get_or_init(|| {
        let ended = Running::start(&mut Folder::new().command(&format!("setup {package}"))).finish();
        (ended.code, ended.stderr)
    });
    assert_eq!(*code, 0, "{log}");
}

/// Checks that a program in `programs/` prints its `.out` file, which native CPython with the same packages wrote.
fn prints_as_on_a_desktop(name: &str, flags: &str) {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/packages/programs").join(name);
    let expected = fs::read_to_string(program.with_extension("out")).unwrap();
    let ended = Folder::new().run(fs::read(program).unwrap(), &format!("--timeout 5m {flags}"));
    for (line, expected) in ended.stdout.lines().zip(expected.lines()) {
        assert_eq!(line, expected, "{}", ended.stderr);
    }
    ended.prints(&expected);
}
