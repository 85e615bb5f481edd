//! What is wrong, and what to do about it.

/// A mistake that a person can correct. It displays as `cause; fix`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {fix}")]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl Problem {
    /// The same problem, with what it concerns in front.
    #[must_use]
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { cause: format!("{subject}: {}", self.cause), ..self }
    }
}

impl<C: Into<String>, F: Into<String>> From<(C, F)> for Problem {
    fn from((cause, fix): (C, F)) -> Self {
        Self { cause: cause.into(), fix: fix.into() }
    }
}
