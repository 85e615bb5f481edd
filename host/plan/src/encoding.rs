//! Reads a program's coding line, to tell whether CPython sees the same text as the planner.

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Utf8,
    /// ASCII means what it seems to, and nothing else does.
    ExtendsAscii,
    /// Even ASCII may hide other text, as in UTF-7.
    Other,
}

impl Encoding {
    /// The encoding that the first two lines of `text` declare.
    pub fn declared_in(text: &[u8]) -> Self {
        let lines = text.split(|&byte| byte == b'\n').take(2).map(<[u8]>::trim_ascii_start);
        let Some(name) = lines.take_while(|line| matches!(line, [] | [b'#', ..])).find_map(coding) else {
            return Self::Utf8;
        };
        let name = String::from_utf8_lossy(name).to_ascii_lowercase().replace(['-', '_'], "");
        match name.as_str() {
            "utf8" | "utf8sig" => Self::Utf8,
            "ascii" | "usascii" | "latin1" | "iso88591" | "iso885915" | "cp1252" | "windows1252" => Self::ExtendsAscii,
            _ => Self::Other,
        }
    }

    pub fn agrees_with_utf8(self, text: &[u8]) -> bool {
        match self {
            Self::Utf8 => true,
            Self::ExtendsAscii => text.is_ascii(),
            Self::Other => false,
        }
    }
}

/// The name after `coding:` or `coding=`.
fn coding(comment: &[u8]) -> Option<&[u8]> {
    (0..comment.len()).find_map(|at| {
        let [b':' | b'=', rest @ ..] = comment[at..].strip_prefix(b"coding")? else { return None };
        let mut words = rest.trim_ascii_start().split(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte));
        words.next().filter(|name| !name.is_empty())
    })
}
