//! What is wrong with a configuration, and where.
//!
//! Invariant: an error holds its problem and position only, never the file's text. The problem is one line.

use std::fmt;
use std::path::{Path, PathBuf};

use pysolate_contract::Problem;

/// Why a configuration cannot be used. It displays as `FILE:LINE: cause; fix`, followed by any log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct ConfigError {
    /// The file, as it was named.
    pub file: PathBuf,
    /// The line, from 1. It is 1 for a problem with the file as a whole.
    pub line: usize,
    /// The cause and the fix.
    pub problem: Problem,
    /// The last lines that an MCP server wrote, if it could not start.
    pub log: Vec<String>,
}

/// A problem at a byte offset. Lines are counted only once there is one.
pub(crate) struct Fault {
    pub at: usize,
    pub problem: Problem,
}

impl Fault {
    pub(crate) fn new(at: usize, problem: impl Into<Problem>) -> Self {
        // A library's words may quote a value as it is.
        let spell =
            |letter: char| if letter.is_control() { letter.escape_debug().collect() } else { letter.to_string() };
        let (Problem { cause, fix, .. }, line) =
            (problem.into(), |text: String| text.chars().map(spell).collect::<String>());
        Self { at, problem: (line(cause), line(fix)).into() }
    }

    pub(crate) fn locate(self, file: &Path, text: impl AsRef<[u8]>) -> ConfigError {
        let line = 1 + text.as_ref().iter().take(self.at).filter(|&&byte| byte == b'\n').count();
        ConfigError { file: file.to_owned(), line, problem: self.problem, log: Vec::new() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = if self.log.is_empty() { "" } else { ". It last wrote:" };
        write!(f, "{}:{}: {}{heading}", self.file.display(), self.line, self.problem)?;
        self.log.iter().try_for_each(|line| write!(f, "\n  | {line}"))
    }
}
