//! Suggests what a misspelt word should have been.
//!
//! Invariant: a suggestion is always one of the known words, so it reveals nothing of what was written.

/// The mend for `word`, which is none of `known`.
pub(crate) fn suggest(word: &str, known: &[&str]) -> String {
    let word = word.to_ascii_lowercase().replace('_', "-");
    // A limit's flag is its key with this in front.
    let word = word.strip_prefix("max-").unwrap_or(&word);
    let near = known.iter().filter(|_| word.len() <= 40).filter_map(|known| {
        let distance = distance(word.as_bytes(), known.as_bytes());
        let shares_start = word.len().min(known.len()) >= 3 && (known.starts_with(word) || word.starts_with(known));
        (distance <= known.len().div_ceil(3).min(known.len().saturating_sub(2)) || shares_start)
            .then_some((distance, known))
    });
    match near.min_by_key(|(distance, _)| *distance) {
        Some((_, known)) => format!("did you mean {known:?}?"),
        None => format!("use one of {}", known.iter().map(|known| format!("{known:?}")).collect::<Vec<_>>().join(", ")),
    }
}

/// How many insertions, deletions and substitutions turn one into the other.
fn distance(from: &[u8], to: &[u8]) -> usize {
    let mut row: Vec<_> = (0..=to.len()).collect();
    for (done, old) in from.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], done + 1);
        for (index, new) in to.iter().enumerate() {
            let cost = (diagonal + usize::from(old != new)).min(row[index] + 1).min(row[index + 1] + 1);
            diagonal = std::mem::replace(&mut row[index + 1], cost);
        }
    }
    row[to.len()]
}
