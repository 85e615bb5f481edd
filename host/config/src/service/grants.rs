//! A tenant's `tools`: which of the file's tools it may call.
//!
//! Invariant: a tool is granted only by its whole name, by `GROUP.*` or by `*`.

use std::collections::HashSet;

use pysolate_contract::{Problem, python_name};

use crate::error::Fault;
use crate::spelling::suggest;
use crate::table::Entry;

const ALL: &str = "*";

/// Names and patterns, spelled as Python spells them.
#[derive(Clone, Debug, Default)]
pub(super) struct Grants {
    patterns: HashSet<String>,
    /// The part of each pattern before its dot.
    groups: HashSet<String>,
}

impl Grants {
    pub(super) fn read(entry: Entry<'_>) -> Result<Self, Fault> {
        let patterns: HashSet<_> = entry.names()?.into_iter().map(spelled).collect();
        let groups = patterns.iter().filter_map(|pattern| Some(pattern.split_once('.')?.0.to_owned())).collect();
        Ok(Self { patterns, groups })
    }

    pub(super) fn allow(&self, tool: &str) -> bool {
        covering(tool).any(|pattern| self.patterns.contains(&pattern))
    }

    /// Whether some tool of the group could be granted.
    pub(super) fn reach(&self, group: &str) -> bool {
        self.patterns.contains(ALL) || self.groups.contains(group)
    }

    /// Refuses a pattern that grants none of `known`, unless its group is one whose tools are still `unlisted`.
    pub(super) fn check(&self, known: &[&str], unlisted: &[&str]) -> Result<(), Problem> {
        let useful: HashSet<_> = known.iter().flat_map(|tool| covering(tool)).chain([ALL.into()]).collect();
        let waits = |pattern: &str| pattern.split_once('.').is_some_and(|(group, _)| unlisted.contains(&group));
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
    pattern.split_once('.').map_or_else(|| pattern.into(), |(group, verb)| format!("{}.{}", part(group), part(verb)))
}

/// The patterns that grant a tool.
fn covering(tool: &str) -> impl Iterator<Item = String> {
    [spelled(tool), ALL.into()].into_iter().chain(tool.split_once('.').map(|(group, _)| format!("{group}.*")))
}
