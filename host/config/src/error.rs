//! What is wrong with a configuration, and where.
//!
//! Invariant: an error holds its message and position only, never the file's text. The message is one line, apart
//! from a server's log.

use std::path::{Path, PathBuf};

/// Why a configuration cannot be used. It displays as `FILE:LINE: cause; mend`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {problem}", file.display())]
#[non_exhaustive]
pub struct ConfigError {
    /// The file, as it was named.
    pub file: PathBuf,
    /// The line, from 1. It is 1 for a problem with the file as a whole.
    pub line: usize,
    /// The cause and the mend.
    pub problem: String,
}

/// A problem at a byte offset. Lines are counted only once there is one.
pub(crate) struct Fault {
    at: usize,
    problem: String,
}

impl Fault {
    pub(crate) fn new(at: usize, problem: impl Into<String>) -> Self {
        // A library's words may quote a value as it is.
        let spell =
            |letter: char| if letter.is_control() { letter.escape_debug().collect() } else { letter.to_string() };
        Self { at, problem: problem.into().chars().map(spell).collect() }
    }

    /// The same fault, followed by lines that are already fit to print.
    pub(crate) fn followed_by(self, lines: &str) -> Self {
        Self { problem: self.problem + lines, ..self }
    }

    /// The same fault, with whom it concerns in front.
    pub(crate) fn about(self, subject: &str) -> Self {
        Self { problem: format!("{subject}: {}", self.problem), ..self }
    }

    pub(crate) fn locate(self, file: &Path, text: impl AsRef<[u8]>) -> ConfigError {
        let line = 1 + text.as_ref().iter().take(self.at).filter(|&&byte| byte == b'\n').count();
        ConfigError { file: file.to_owned(), line, problem: self.problem }
    }
}
