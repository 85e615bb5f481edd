//! The third-party notices.

use super::support::{Folder, Running};

#[test]
fn the_notices_hold_the_licences_of_the_crates_and_of_the_guest() {
    let printed = Running::start(&mut Folder::new().command("notices")).finish().stdout;
    let sections: Vec<_> = printed.split(&"=".repeat(80)).collect();
    for (part, text) in [
        ("\nwasmtime ", "LLVM Exceptions"),
        ("\ntokio ", "Copyright (c) Tokio Contributors"),
        ("\nuluru ", "Mozilla Public License"),
        ("\npyo3 ", "PyO3 Project and Contributors"),
        ("CPython 3.14", "PYTHON SOFTWARE FOUNDATION LICENSE"),
        ("mpdecimal", "Redistributions in binary form"),
    ] {
        assert!(sections.iter().any(|section| section.contains(part) && section.contains(text)), "{part}");
    }
    assert!(!printed.contains("NOT FOUND"));
}
