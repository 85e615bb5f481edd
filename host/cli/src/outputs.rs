//! Saves what a program has displayed.
//!
//! Invariant: the program chooses no file's name, and no file is replaced.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, anyhow};
use pysolate::{Output, Value};

const EXTENSIONS: [(&str, &str); 11] = [
    ("image/png", "png"),
    ("image/jpeg", "jpg"),
    ("image/gif", "gif"),
    ("image/webp", "webp"),
    ("image/svg+xml", "svg"),
    ("application/pdf", "pdf"),
    ("text/html", "html"),
    ("text/markdown", "md"),
    ("text/latex", "tex"),
    ("application/json", "json"),
    ("text/plain", "txt"),
];

fn unwritable(folder: &Path, error: io::Error) -> anyhow::Error {
    anyhow!("--outputs {}: {error}; name a folder that is writable and has room", folder.display())
}

pub fn prepare(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| unwritable(folder, error))
}

/// The richest form of each goes in a file, whose number follows those that are there.
pub fn save(outputs: &[Output], folder: &Path) -> Result<()> {
    let save = || {
        let number = |entry: fs::DirEntry| entry.path().file_stem()?.to_str()?.parse::<u32>().ok();
        let last = fs::read_dir(folder)?.flatten().filter_map(number).max().unwrap_or(0);
        for (number, output) in (u64::from(last) + 1..).zip(outputs) {
            let richest = EXTENSIONS.iter().find_map(|(kind, extension)| Some((*extension, output.0.get(*kind)?)));
            let (extension, contents) = match richest {
                Some((extension, Value::Bytes(bytes))) => (extension, bytes.clone()),
                Some((extension, Value::Str(text))) if extension != "json" => (extension, text.clone().into()),
                Some((extension, data)) => (extension, serde_json::to_vec(data)?),
                None => ("json", serde_json::to_vec(output)?),
            };
            File::create_new(folder.join(format!("{number}.{extension}")))?.write_all(&contents)?;
        }
        Ok(())
    };
    save().map_err(|error| unwritable(folder, error))
}

/// What to tell a user whose terminal could show only the text.
pub fn unseen(outputs: &[Output]) -> Option<String> {
    let count = outputs.iter().filter(|output| output.0.keys().any(|kind| kind.starts_with("image/"))).count();
    (count > 0).then(|| format!("to save the images that the program displays ({count}), pass --outputs FOLDER"))
}
