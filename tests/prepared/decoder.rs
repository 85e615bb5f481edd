//! The decoder against files that native numpy writes, and against what numpy makes of damaged ones.

use std::fs;
use std::path::Path;
use std::process::Command;

use pysolate_prepared::Header;
use serde_json::{Value, json};

use super::native;

fn listing(command: &mut Command) -> Vec<Value> {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// Each has a `name`, the `bytes` of its body, and a `schema` if it is one plain numeric array.
pub fn write_files(folder: &Path) -> Vec<Value> {
    listing(native("write_files.py").arg(folder))
}

fn decode(bytes: &[u8]) -> Option<Header> {
    Header::decode(bytes, bytes.len() as u64).ok()
}

#[test]
fn it_takes_every_plain_array_that_numpy_writes_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let files = write_files(folder.path());
    assert!(files.len() > 80);
    for file in files {
        let bytes = fs::read(folder.path().join(file["name"].as_str().unwrap())).unwrap();
        let header = decode(&bytes);
        assert_eq!(json!(header.as_ref().map(|header| &header.schema)), file["schema"], "{file}");
        assert!(header.is_none_or(|header| file["bytes"] == bytes.len() - header.offset), "{file}");
    }
}

#[test]
fn numpy_agrees_with_it_on_every_damaged_file_that_it_takes() {
    const LETTERS: &[u8] = b"{}()[],:'\"\\ \n\t#0123456789-+.eL<>|=biufcOTF\0\x01\x02\x03\xff";
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6));
    let read = |file: &Value| fs::read(folder.path().join(file["name"].as_str().unwrap())).unwrap();
    let originals: Vec<_> =
        write_files(folder.path()).iter().map(read).filter(|it| (128..2000).contains(&it.len())).collect();
    let (mut names, mut headers) = (Vec::new(), Vec::new());
    for _ in 0..40_000 {
        let original = &originals[rng.usize(..originals.len())];
        let mut bytes = original.clone();
        for _ in 0..rng.usize(1..=3) {
            let (at, other, letter) = (rng.usize(..100), rng.usize(10..100), LETTERS[rng.usize(..LETTERS.len())]);
            match rng.u8(..4) {
                0 => bytes[at] = letter,
                1 => bytes[at] ^= 1 << rng.u8(..8),
                2 => bytes.swap(at, other),
                _ => {
                    bytes.remove(other);
                    bytes.insert(at, letter);
                }
            }
        }
        assert_eq!(decode(&bytes[..rng.usize(..128)]).filter(|_| decode(&bytes).is_some()), None);
        if let Some(Header { schema, offset, .. }) = decode(&bytes).filter(|_| bytes != *original) {
            names.push(format!("damaged-{}.npy", names.len()));
            fs::write(folder.path().join(names.last().unwrap()), bytes).unwrap();
            headers.push(json!([schema, offset]));
        }
    }
    assert!(headers.len() > 50, "{}", headers.len());
    assert_eq!(listing(native("read_files.py").args(names).current_dir(folder.path())), headers);
}
