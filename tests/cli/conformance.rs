//! Each program in `programs/` prints exactly its `.out` file. Those named `guest_*` check where the guest differs
//! from CPython on Linux, and the rest print the same there.

use std::fs;
use std::path::Path;

use crate::cli::support::Folder;

#[test]
fn programs_print_what_is_expected() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cli/programs");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "py")).collect();
    assert!(!programs.is_empty());
    let mut faults = String::new();
    for program in programs {
        let ended = Folder::new().run(fs::read(&program).unwrap(), "--timeout 5m");
        if ended.code != 0 || ended.bytes != fs::read(program.with_extension("out")).unwrap() {
            faults += &format!("{}: status {}\n{}{}\n", program.display(), ended.code, ended.stdout, ended.stderr);
        }
    }
    assert!(faults.is_empty(), "{faults}");
}
