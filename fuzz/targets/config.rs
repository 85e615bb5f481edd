//! A configuration either gives tools and mounts that a run can take, with stubs that are Python, or one line that
//! names a place in the file and a fix. It shows no secret, and a BOM and CRLF change nothing.
//!
//! It is only loaded, which starts no program and opens no connection, and only if its folders lie in a temporary one.

#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::{Corpus, fuzz_target};
use pysolate_config::{Config, ConfigError};
use pysolate_contract::Toolset;
use pysolate_fuzz::cost::within;
use pysolate_vfs::{Quota, Vfs};
use rustpython_parser::{Parse, ast};
use tempfile::TempDir;

/// The keys that can name a folder of the Host.
const PLACES: [&str; 3] = ["host", "path", "cwd"];

/// A folder with an empty git repository, and the folders that the examples name.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in ["data", "notes", "out", ".git/objects", ".git/refs"] {
        fs::create_dir_all(folder.path().join(name)).unwrap();
    }
    fs::write(folder.path().join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
    folder
}

fn names_only_its_own_folders(key: &str, value: &toml::Value) -> bool {
    match value {
        toml::Value::String(path) if PLACES.contains(&key) => {
            !path.trim_start().starts_with('/') && !path.contains("..") && !path.contains('$')
        }
        toml::Value::Array(items) => items.iter().all(|item| names_only_its_own_folders(key, item)),
        toml::Value::Table(table) => table.iter().all(|(key, item)| names_only_its_own_folders(key, item)),
        _ => true,
    }
}

fn stays_inside(text: &str) -> bool {
    match text.parse::<toml::Table>() {
        // The paths under `[[prepared]]` are the guest's.
        Ok(root) => root.iter().all(|(key, item)| key == "prepared" || names_only_its_own_folders(key, item)),
        // The loader is more lenient than that parser, and an escape can spell any key.
        Err(_) => !text.contains('\\') && !PLACES.iter().any(|key| text.contains(key)),
    }
}

/// All that anyone is shown of a configuration.
fn load(text: &str, folder: &Path, secret: &str) -> Result<String, ConfigError> {
    let env = |name: &str| (name != "UNSET").then(|| secret.to_owned());
    let config = Config::parse(text, folder.join("tools.toml"), env)?;
    Vfs::new(&config.mounts, Quota { bytes: 0, entries: 0, open_files: 0 }).expect("the mounts fit together");
    let stubs = Toolset::new(config.tools.clone()).expect("the tools fit together").stubs();
    let mounts: Vec<_> = config.mounts.iter().map(|mount| (mount.guest_path(), mount.access())).collect();
    let rest = (&config.limits, mounts, &config.tools, &config.servers, &config.prepared);
    Ok(format!("{stubs}\n# {rest:?}\n"))
}

fuzz_target!(|text: &str| -> Corpus {
    thread_local!(static FOLDER: TempDir = folder());
    if !stays_inside(text) {
        return Corpus::Reject;
    }
    // It depends on the input, so the fuzzer cannot learn to write it there.
    let secret = format!("s{:.24}", blake3::hash(text.as_bytes()));
    let load = |text: &str| FOLDER.with(|folder| load(text, folder.path(), &secret));

    let loaded = within((16 << 20) + text.len() * (16 << 10), || load(text));
    assert!(!format!("{loaded:?}").contains(&secret), "{loaded:?}");
    match &loaded {
        Ok(shown) => _ = ast::Suite::parse(shown, "").unwrap_or_else(|error| panic!("{error}:\n{shown}")),
        Err(ConfigError { line, problem, .. }) => {
            assert!((1..=text.split(['\r', '\n']).count()).contains(line), "{loaded:?}");
            assert!(!problem.cause.is_empty() && !problem.fix.is_empty(), "{loaded:?}");
            assert!(!problem.to_string().contains(char::is_control), "{loaded:?}");
        }
    }
    if !text.contains('\r') {
        let saved = load(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(saved.map_err(|error| error.line), loaded.map_err(|error| error.line));
    }
    Corpus::Keep
});
