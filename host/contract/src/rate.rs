//! How often a tool may be called.

use std::sync::Arc;
use std::time::Duration;

use crate::parse_duration;

/// Never more than so many physical calls in any such period. One tenant's runs share it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RateLimit {
    /// How many.
    pub calls: u32,
    /// The period.
    pub per: Duration,
    /// The tools that give the same name keep to it together.
    pub group: Option<Arc<str>>,
}

impl RateLimit {
    /// One for a single tool.
    pub fn new(calls: u32, per: Duration) -> Self {
        Self { calls, per, group: None }
    }

    /// The same, for all the tools that name this group.
    #[must_use]
    pub fn shared_by(self, group: &str) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// Reads one such as `600/m` or `5/10s`, whose period is at most a year.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Option<Self> {
        let (calls, per) = text.split_once('/').filter(|(_, per)| !per.trim().is_empty())?;
        let per = parse_duration(per.trim()).or_else(|_| parse_duration(&format!("1{}", per.trim()))).ok()?;
        let sane = Duration::from_millis(1)..=Duration::from_secs(366 * 86_400);
        Some(Self::new(calls.trim().parse().ok()?, per)).filter(|rate| rate.calls > 0 && sane.contains(&per))
    }
}
