use std::fs;

use crate::{Config, ConfigError};

const MAIL: &str = "[mail.m]\nserver = 'smtp.example.com'\nfrom = 'a@example.com'\nallow = ['*']\n";

/// Loads a file that has a folder `data` and a bare repository `data/bare` beside it.
fn load(text: &str) -> Result<Config, ConfigError> {
    let folder = tempfile::tempdir().unwrap();
    for name in ["objects", "refs"] {
        fs::create_dir_all(folder.path().join("data/bare").join(name)).unwrap();
    }
    fs::write(folder.path().join("data/bare/HEAD"), "ref: refs/heads/main\n").unwrap();
    Config::parse(text, folder.path().join("tools.toml"), |name| (name == "SET").then(|| "hunter2!".into()))
}

#[test]
fn a_folder_is_read_only_unless_it_says_otherwise() {
    let names = |text| load(text).unwrap().tools.iter().map(|tool| tool.name.to_string()).collect::<Vec<_>>();
    assert_eq!(names("[files.a]\npath = 'data'"), ["a.read", "a.read_bytes", "a.list"]);
    assert_eq!(names("[files.a]\npath = 'data'\naccess = 'rw'"), ["a.read", "a.read_bytes", "a.write", "a.list"]);
}

#[test]
fn a_mistake_is_named_at_its_line() {
    let mail = |old: &str, new: &str| MAIL.replace(old, new);
    let cases = [
        ("[files]\npath = 'data'".into(), 2, "write [files.NAME]"),
        ("[files.a]\npath = 'absent'".into(), 2, "name a folder that exists"),
        ("[files.a]\npath = 'data'\nmax_written = 5".into(), 3, "read-only"),
        ("[files.my-notes]\npath = 'data'".into(), 1, "Python cannot call this name"),
        ("[files.a]\npath = 'data'\n[git.a]\npath = 'data/bare'".into(), 3, "rename one"),
        ("[git.a]\npath = 'data'".into(), 2, "cannot be read as a Git repository"),
        ("[files.a]\npath = 'data'\naccess = 'rw'\n[git.b]\npath = 'data/bare'".into(), 5, "repository's own data"),
        (mail("smtp.example.com", "smtp://user:${SET}@example.com"), 2, "not HOST or HOST:PORT"),
        (mail("a@example.com", "${SET}"), 3, "not one address"),
        (mail("allow = ['*']", ""), 1, "\"allow\" is missing"),
        (mail("'*'", ""), 4, "\"allow\" is empty"),
        (mail("'*'", "'a@example.com', '*.example.com'"), 4, "item 2"),
        (format!("{MAIL}security = 'none'"), 5, "only to this machine"),
        (format!("{MAIL}password = '${{SET}}'"), 1, "\"username\" is missing"),
        (format!("{MAIL}username = 'a'\npassword = '${{UNSET}}'"), 6, "UNSET is not set"),
    ];
    for (text, line, phrase) in cases {
        let error = load(&text).expect_err(&text);
        assert!(error.line == line && error.problem.to_string().contains(phrase), "{text}\n{error}");
        assert!(!error.problem.to_string().contains("hunter2"), "{error}");
    }
}
