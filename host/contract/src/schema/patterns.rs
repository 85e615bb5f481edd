//! A schema's `pattern`s, compiled within one budget and matched at a cost that is known beforehand.
//!
//! Invariant: which patterns are checked depends on the schema alone, so equal calls always get equal verdicts.

use std::collections::HashMap;

use pysolate_abi::Value;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Config, WhichCaptures};

use super::ecma;

const MAX_PATTERN_BYTES: usize = 1 << 20;
const MAX_SCHEMA_BYTES: usize = 16 << 20;
/// Parsing spells out each class before any size limit applies, so `\p{L}` takes kilobytes. This is what a byte of a
/// pattern's text is charged for that.
const CHARGE_PER_BYTE: usize = 256;

/// By their text. `None` stands for one that is too large, or that only a backtracking engine could match.
#[derive(Debug)]
pub(super) struct Patterns(HashMap<String, Option<PikeVM>>);

impl Patterns {
    /// Compiles the patterns in the order that they are written, until the budget is spent.
    pub(super) fn of(root: &Value) -> Self {
        let (mut patterns, mut spent, mut pending) = (HashMap::new(), 0, vec![root]);
        while let Some(node) = pending.pop().filter(|_| spent < MAX_SCHEMA_BYTES) {
            if let Some(text) = node.get("pattern").and_then(Value::as_str) {
                patterns.entry(text.to_owned()).or_insert_with(|| compile(text, &mut spent));
            }
            match node {
                Value::List(items) => pending.extend(items.iter().rev()),
                Value::Dict(entries) => pending.extend(entries.iter().rev().map(|(_, item)| item)),
                _ => {}
            }
        }
        Self(patterns)
    }

    /// Whether `text` matches, unless the pattern is not compiled or telling could take more than `work`, which
    /// counts each of the pattern's states once for each byte.
    pub(super) fn matches(&self, pattern: &str, text: &str, work: &mut usize) -> Option<bool> {
        let matcher = self.0.get(pattern)?.as_ref()?;
        *work = work.checked_sub(matcher.get_nfa().states().len().saturating_mul(text.len() + 1))?;
        Some(matcher.is_match(&mut matcher.create_cache(), text))
    }
}

fn compile(text: &str, spent: &mut usize) -> Option<PikeVM> {
    *spent += text.len().checked_mul(CHARGE_PER_BYTE).filter(|&charge| charge <= MAX_PATTERN_BYTES)?;
    let config = Config::new().nfa_size_limit(Some(MAX_PATTERN_BYTES)).which_captures(WhichCaptures::None);
    let compiled = PikeVM::builder().thompson(config).build(&ecma::translate(text)?);
    *spent += match &compiled {
        Ok(matcher) => matcher.get_nfa().memory_usage(),
        Err(error) => error.size_limit().unwrap_or(0),
    };
    compiled.ok()
}
