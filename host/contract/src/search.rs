//! Finds tools by the words of their names, descriptions and parameters, ranked by BM25.
//!
//! Invariant: what it finds depends only on what a recording holds of the tools.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use pysolate_abi::ToolId;

use crate::names::words;
use crate::{ToolDef, Toolset};

const MAX_QUERY: usize = 4000;
const MAX_FOUND: usize = 50;
/// The room in an answer for `TypedDict`s, in bytes. Those nearest to the tools come first.
const DEFINITIONS: usize = 8 << 10;
/// BM25's `k1` and `b`.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;

#[derive(Debug, Default)]
pub(crate) struct Index {
    /// For each stem, the tools that have it, and with what weight.
    postings: HashMap<String, Vec<(ToolId, f64)>>,
    lengths: Vec<f64>,
}

impl Index {
    fn of<'a>(tools: impl Iterator<Item = &'a ToolDef>) -> Self {
        let mut index = Self::default();
        for (id, tool) in (0..).map(ToolId).zip(tools) {
            let (first, rest) = tool.description.trim().split_once('\n').unwrap_or((&tool.description, ""));
            let params = tool.params.iter().map(|param| (&*param.name, 0.5));
            let mut weights = HashMap::<_, f64>::new();
            for (text, weight) in [(&*tool.name, 3.0), (first, 2.0), (rest, 0.25)].into_iter().chain(params) {
                stems(text).for_each(|stem| *weights.entry(stem).or_default() += weight);
            }
            index.lengths.push(weights.values().sum());
            weights.into_iter().for_each(|(stem, weight)| index.postings.entry(stem).or_default().push((id, weight)));
        }
        index
    }

    fn rank(&self, query: &str) -> Vec<ToolId> {
        let count = self.lengths.len() as f64;
        let (mean, mut scores) = (self.lengths.iter().sum::<f64>() / count, HashMap::<_, f64>::new());
        for postings in stems(query).collect::<BTreeSet<_>>().iter().filter_map(|stem| self.postings.get(stem)) {
            let rarity = ((count + 1.0) / (postings.len() as f64 + 0.5)).ln();
            for (id, weight) in postings {
                let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * self.lengths[id.index()] / mean;
                *scores.entry(*id).or_default() += rarity * weight / (weight + SATURATION * length);
            }
        }
        let mut ranked = Vec::from_iter(scores);
        ranked.sort_unstable_by(|(a, first), (b, second)| second.total_cmp(first).then(a.0.cmp(&b.0)));
        ranked.into_iter().map(|(id, _)| id).collect()
    }
}

/// English words without their endings. Each letter of a script that has no spaces is a word.
fn stems(text: &str) -> impl Iterator<Item = String> {
    words(text).flat_map(|word| {
        if word.contains(|letter| letter >= '\u{2e80}') {
            return word.chars().map(String::from).collect();
        }
        let mut stem = &*word;
        for endings in [&["ss", "ies", "s"][..], &["ation", "ing", "ied", "ed"], &["ate", "at", "e", "y"]] {
            let shorter = endings.iter().find_map(|ending| stem.strip_suffix(ending).filter(|rest| rest.len() > 2));
            stem = shorter.unwrap_or(stem);
        }
        let mut letters: Vec<_> = stem.chars().collect();
        letters.dedup_by(|next, letter| next == letter && letter.is_alphabetic());
        vec![String::from_iter(letters)]
    })
}

impl Toolset {
    /// The stubs of the `limit` tools that match best, each under its full name, and then the types that they name.
    pub fn search(&self, query: &str, limit: usize) -> String {
        let query = query[..query.floor_char_boundary(MAX_QUERY)].trim();
        let (mut found, named) = (self.index.get_or_init(|| Index::of(self.iter())).rank(query), self.find(query));
        found.retain(|id| Some(*id) != named);
        let (catalogue, mut blocks, mut annotations) = (self.catalogue(), Vec::new(), VecDeque::new());
        for id in named.into_iter().chain(found).take(limit.clamp(1, MAX_FOUND)) {
            let signature = catalogue.signature(id);
            blocks.push(format!("# {}\n{}", self[id].name, self[id].stub(signature, false)));
            annotations
                .extend(signature.params.iter().map(|(_, annotation, _)| annotation).chain([&signature.returns]));
        }
        let (mut room, mut seen) = (DEFINITIONS, HashSet::new());
        while let Some(annotation) = annotations.pop_front() {
            let names = annotation.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            for definition in names.filter(|name| seen.insert(*name)).filter_map(|name| catalogue.definition(name)) {
                if let Some(left) = room.checked_sub(definition.text.len()) {
                    room = left;
                    blocks.push(definition.text.clone());
                    annotations.extend(&definition.annotations);
                }
            }
        }
        if blocks.is_empty() {
            "# No tool matches. Try other words, or a namespace's name.\n".into()
        } else {
            blocks.join("\n")
        }
    }
}
