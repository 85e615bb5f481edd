//! Gets from a file's bytes to a TOML document, whichever editor wrote it.
//!
//! Invariant: tidying keeps every line's number and the spaces within strings.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use pysolate_contract::{Problem, format_size};
use pysolate_tools::Env;
use toml::de::{DeTable, DeValue};

use crate::document::Node;
use crate::error::{ConfigError, Fault};
use crate::sections::KINDS;
use crate::table::{Entry, Table};

const LARGEST: u64 = 16 << 20;

/// A parsed file, and where its variables come from.
pub(crate) struct File<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub root: Table<'a>,
    pub env: Env<'a>,
}

impl File<'_> {
    /// Has `reader` read `text`, as the file at `path`.
    pub fn parse<T>(
        text: &str,
        path: &Path,
        env: Env<'_>,
        reader: impl FnOnce(&File<'_>) -> Result<T, Fault>,
    ) -> Result<T, ConfigError> {
        let text = tidy(text);
        let known = [
            &["limits", "mounts", "packages", "prepared", "tools"][..],
            &KINDS.map(|(kind, _)| kind),
            &["service", "tenants"],
        ];
        let read =
            |root| reader(&File { path, text: &text, root: Entry::of(&root).table("")?.only(&known.concat())?, env });
        parse(&text).and_then(read).map_err(|fault| fault.locate(path, &*text))
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

pub(crate) fn read(path: &Path) -> Result<String, ConfigError> {
    let whole = |problem: Problem| Fault::new(0, problem).locate(path, "");
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes))
        .map_err(|error| whole(unreadable(&error)))?;
    if bytes.len() as u64 > LARGEST {
        return Err(whole(
            (format!("the file is larger than {}", format_size(LARGEST)), "check that it is the right one").into(),
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(['\u{fffd}', '\0']).filter(|_| malformed || text.contains('\0')) {
        Some(at) => {
            Err(Fault::new(at, ("the file is not UTF-8 text", "save it with the UTF-8 encoding")).locate(path, &*text))
        }
        None => Ok(text.into_owned()),
    }
}

fn unreadable(error: &io::Error) -> Problem {
    match error.kind() {
        ErrorKind::NotFound => ("there is no such file", "check the path").into(),
        ErrorKind::IsADirectory => ("this is a directory", "name the TOML file in it").into(),
        ErrorKind::PermissionDenied => ("this user may not read the file", "change its permissions").into(),
        _ => (format!("the file cannot be read: {error}"), "check the path").into(),
    }
}

/// Makes line endings plain, and also the no-break spaces and byte order marks that pasting leaves between tokens.
fn tidy(text: &str) -> Cow<'_, str> {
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

fn parse(text: &str) -> Result<Node, Fault> {
    // The error's own `Display` quotes the line, which may hold a secret. Its message does not.
    let document = DeTable::parse(text).map_err(|error| {
        let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let fix = match text.split_at(at) {
            (_, rest) if rest.starts_with(['“', '”', '‘', '’']) => {
                "replace the curly quotes with straight ones"
            }
            (before, _) if before.rsplit('\n').next().is_some_and(|line| line.contains('\\')) => {
                "double each backslash, or use 'single quotes'"
            }
            _ => "write each [section] and each key = value once, with text in quotes, as in timeout = \"30s\"",
        };
        Fault::new(at, (format!("this is not valid TOML: {}", error.message().replace('\n', ", ")), fix))
    })?;
    Ok(Node::of_toml("", 0, &DeValue::Table(document.into_inner())))
}
