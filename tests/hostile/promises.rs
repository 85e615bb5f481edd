//! Each promise in the threat model names tests, and those exist.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// Adds the names of the tests below a folder, apart from ignored ones.
fn find_tests(folder: &Path, found: &mut HashSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() && name != "target" && !name.starts_with('.') {
            find_tests(&path, found);
        } else if name.ends_with(".rs") {
            let text = fs::read_to_string(&path).unwrap();
            let tests = ["#[test]", "#[tokio::test"].into_iter().flat_map(|mark| text.split(mark).skip(1));
            let heads =
                tests.filter_map(|rest| rest.split_once("fn ")).filter(|(marks, _)| !marks.contains("#[ignore"));
            found.extend(heads.filter_map(|(_, rest)| Some(rest.split_once('(')?.0.to_owned())));
        } else if name.starts_with("test_") && name.ends_with(".py") {
            let text = fs::read_to_string(&path).unwrap();
            let heads = text.split("def test_").skip(1);
            found.extend(heads.filter_map(|rest| Some(format!("test_{}", rest.split_once('(')?.0))));
        }
    }
}

#[test]
fn every_promise_names_tests_that_exist() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut tests = HashSet::new();
    for folder in ["guest-abi", "host", "python-wasi/merge", "tests"] {
        find_tests(&root.join(folder), &mut tests);
    }

    let page = fs::read_to_string(root.join("docs/threat-model.md")).unwrap();
    let promises = page.split("\n## ").find(|section| section.starts_with("Promises")).unwrap();
    let rows: Vec<_> =
        promises.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Promise |")).collect();
    assert!(rows.len() > 40);
    for row in rows {
        for name in row.trim_end_matches('|').rsplit('|').next().unwrap().split(',') {
            assert!(tests.contains(name.trim_matches([' ', '`'])), "there is no test{name}, which this names:\n{row}");
        }
    }
}
