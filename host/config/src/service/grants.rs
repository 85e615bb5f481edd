//! A tenant's `tools`: which of the file's tools it may call.
//!
//! Invariant: a tool is granted only by its whole name, by `GROUP.*` or by `*`.

use std::collections::HashSet;

use pysolate_contract::{Problem, python_name};

use crate::error::Fault;
use crate::sections::is_in;
use crate::spelling::suggest;
use crate::table::Entry;

const ALL: &str = "*";

/// Names and patterns, spelled as Python spells them.
#[derive(Clone, Debug, Default)]
pub(super) struct Grants {
    patterns: HashSet<String>,
}

impl Grants {
    pub(super) fn read(entry: Entry<'_>) -> Result<Self, Fault> {
        Ok(Self { patterns: entry.names()?.into_iter().map(spelled).collect() })
    }

    pub(super) fn allow(&self, tool: &str) -> bool {
        covering(tool).any(|pattern| self.patterns.contains(&pattern))
    }

    /// Whether some tool of the group could be granted.
    pub(super) fn reach(&self, group: &str) -> bool {
        self.allow(&format!("{group}.*")) || self.patterns.iter().any(|pattern| is_in(pattern, group))
    }

    /// Refuses a pattern that grants none of `known`, unless its group is one whose tools are still `unlisted`.
    pub(super) fn check(&self, known: &[&str], unlisted: &[&str]) -> Result<(), Problem> {
        let useful: HashSet<_> = known.iter().flat_map(|tool| covering(tool)).chain([ALL.into()]).collect();
        let waits = |pattern: &str| unlisted.iter().any(|group| is_in(pattern, group));
        let idle = self.patterns.iter().filter(|pattern| !useful.contains(*pattern) && !waits(pattern));
        let Some(pattern) = idle.min() else { return Ok(()) };
        let fix = if useful.contains(&format!("{pattern}.*")) {
            format!("write \"{pattern}.*\" for the whole group")
        } else if known.is_empty() {
            "define it, or take it off the list".into()
        } else {
            suggest(pattern, known)
        };
        Err((format!("there is no tool {pattern:?} to grant"), fix).into())
    }
}

fn spelled(pattern: &str) -> String {
    let part = |part: &str| if part.contains(ALL) { part.into() } else { python_name(part) };
    if pattern.contains('.') { pattern.split('.').map(part).collect::<Vec<_>>().join(".") } else { pattern.into() }
}

/// The patterns that grant a tool.
fn covering(tool: &str) -> impl Iterator<Item = String> {
    let namespaces = tool.match_indices('.').map(|(dot, _)| format!("{}.*", &tool[..dot]));
    [spelled(tool), ALL.into()].into_iter().chain(namespaces)
}
