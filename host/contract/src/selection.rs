//! Finds the tools that a source spells, in time that does not depend on the size of the catalogue.

use std::collections::{BTreeSet, HashMap, HashSet};

use pysolate_abi::ToolId;

use crate::Toolset;

impl Toolset {
    /// The tools whose names are made of these words, and a member of each outermost namespace that is one of them.
    pub fn spelled_by(&self, words: &HashSet<&str>) -> Vec<ToolId> {
        let verbs = self.verbs.get_or_init(|| {
            let mut verbs = HashMap::<_, Vec<_>>::new();
            (0..).map(ToolId).zip(self.iter()).for_each(|(id, it)| verbs.entry(it.verb().into()).or_default().push(id));
            verbs
        });
        let named = words.iter().filter_map(|word| verbs.get(*word)).flatten();
        let named = named.filter(|id| self[**id].name.split('.').all(|part| words.contains(part)));
        let members = words.iter().filter_map(|word| self.members(word).first());
        named.chain(members).map(|id| id.0).collect::<BTreeSet<_>>().into_iter().map(ToolId).collect()
    }
}
