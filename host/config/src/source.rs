//! Gets from a file's bytes to a TOML document, whichever editor wrote it.
//!
//! Invariant: tidying keeps every line's number and the spaces within strings.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use toml::de::DeTable;

use crate::error::{ConfigError, Fault};
use crate::format_size;

const LARGEST: u64 = 16 << 20;

pub(crate) fn read(path: &Path) -> Result<String, ConfigError> {
    let whole = |problem: String| Fault::new(0, problem).locate(path, "");
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .map_err(|error| whole(unreadable(&error)))?;
    if bytes.len() as u64 > LARGEST {
        return Err(whole(format!("the file is larger than {}; check that it is the right one", format_size(LARGEST))));
    }
    decode(bytes).map_err(|good| {
        Fault::new(good.len(), "the file is not UTF-8 text; save it with the UTF-8 encoding").locate(path, good)
    })
}

fn unreadable(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "there is no such file; check the path".into(),
        ErrorKind::IsADirectory => "this is a directory; name the TOML file in it".into(),
        ErrorKind::PermissionDenied => "this user may not read the file; change its permissions".into(),
        _ => format!("the file cannot be read: {error}; check the path"),
    }
}

/// The text, or else as much as came before the first bad byte.
fn decode(bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        // UTF-16 with no byte order mark, or no text at all.
        [0, ..] | [_, 0, ..] => return Err(Vec::new()),
        _ => {
            return String::from_utf8(bytes)
                .map_err(|error| error.as_bytes()[..error.utf8_error().valid_up_to()].to_vec());
        }
    };
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::new();
    for letter in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(letter) = letter else { return Err(text.into_bytes()) };
        text.push(letter);
    }
    if odd.is_empty() { Ok(text) } else { Err(text.into_bytes()) }
}

/// Makes line endings plain, and also the no-break spaces and byte order marks that pasting leaves between tokens.
pub(crate) fn tidy(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains(['\r', '\x0b', '\x0c']) {
        return text.into();
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut tidy, mut rest) = (String::with_capacity(text.len()), text.as_str());
    // What ends the string or comment that the scan is in.
    let mut closer = None;
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        match closer {
            Some(end) if rest.starts_with(end) => {
                // A multi-line string may end in quotes of its own.
                length = if str::len(end) == 3 { rest.len() - rest.trim_start_matches(letter).len() } else { 1 };
                closer = None;
            }
            Some("\"" | "\"\"\"") if letter == '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            Some(_) => {}
            None if letter == '#' => closer = Some("\n"),
            None if letter != '\n' && (letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{feff}')) => {
                tidy.push(' ');
                rest = &rest[length..];
                continue;
            }
            None => {
                closer = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
                length = closer.map_or(length, str::len);
            }
        }
        tidy.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    tidy.into()
}

pub(crate) fn parse(text: &str) -> Result<DeTable<'_>, Fault> {
    // The error's own `Display` quotes the line, which may hold a secret. Its message does not.
    DeTable::parse(text).map(|document| document.into_inner()).map_err(|error| {
        let (at, cause) = (error.span().map_or(0, |span| span.start), error.message().replace('\n', ", "));
        let mend = if cause.starts_with("duplicate key") {
            "remove or rename one of the two"
        } else if text.get(at..).is_some_and(|rest| rest.starts_with(['“', '”', '‘', '’'])) {
            "replace the curly quotes with straight ones"
        } else if cause.contains("escape") || cause.contains("unicode") {
            "double each backslash, or use 'single quotes'"
        } else {
            "write [section] or key = value, with text in quotes, as in timeout = \"30s\""
        };
        Fault::new(at, format!("this is not valid TOML: {cause}; {mend}"))
    })
}
