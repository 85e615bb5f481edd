//! Suggests what a misspelt word should have been.
//!
//! Invariant: a suggestion is always one of the known words, so it reveals nothing of what was written.

/// The fix for `word`, which is none of `known`.
pub(crate) fn suggest(word: &str, known: &[&str]) -> String {
    let word = word.to_ascii_lowercase().replace('_', "-");
    // A limit's flag is its key with this in front.
    let word = word.strip_prefix("max-").unwrap_or(&word);
    let near = known.iter().filter(|_| word.len() <= 40).filter_map(|known| {
        let distance = strsim::levenshtein(word, known);
        let shares_start = word.len().min(known.len()) >= 3 && (known.starts_with(word) || word.starts_with(known));
        (distance <= known.len().div_ceil(3).min(known.len().saturating_sub(2)) || shares_start)
            .then_some((distance, known))
    });
    match near.min_by_key(|(distance, _)| *distance) {
        Some((_, known)) => format!("did you mean {known:?}?"),
        None => format!("use one of {}", known.iter().map(|known| format!("{known:?}")).collect::<Vec<_>>().join(", ")),
    }
}
