//! Decides what is a secret, and removes secrets from what a server sends back.
//!
//! Invariant: text is searched whole before it is cut, so no cut leaves half a secret. A program can have its guesses
//! echoed and time the search, so past a secret's first `SHORTEST` bytes a comparison takes constant time.

use std::ops::Range;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use pysolate_abi::Value;

use super::escapes;

const MASK: &str = "[redacted]";
/// Anything shorter occurs in every result, and is guessed at once.
const SHORTEST: usize = 4;
/// From this length on, a match is no accident.
const DISTINCT: usize = 8;
/// How many layers of escapes are searched, such as a URL in JSON in a JSON string.
const LAYERS: usize = 3;

/// Whether the name of a header, a query key or a variable says that it holds a credential.
pub(crate) fn names_a_credential(name: &str) -> bool {
    const WORDS: [&str; 8] = ["auth", "credentials", "jwt", "pass", "pin", "pwd", "session", "sig"];
    const ENDINGS: [&str; 9] =
        ["authentication", "authorization", "cookie", "credential", "key", "password", "secret", "signature", "token"];
    name.to_ascii_lowercase()
        .split(|letter: char| !letter.is_ascii_alphabetic())
        .any(|word| WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// Whether `text` is at least `length` long and mixes letters and digits, as tokens do and words do not.
pub(super) fn looks_random(text: &str, length: usize) -> bool {
    let has = |test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    text.len() >= length && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
}

/// The byte strings that must not reach a program. It grows only while tools are defined.
#[derive(Default)]
pub(crate) struct Secrets(RwLock<Vec<Vec<u8>>>);

impl Secrets {
    /// Protects `value`, unless it is short and nothing suggests a credential: a region, say, or a version.
    pub(crate) fn add(&self, value: &str, credential: bool) {
        if value.len() < DISTINCT && !credential && !looks_random(value, 6) {
            return;
        }
        let as_latin1: String = value.bytes().map(char::from).collect();
        let spellings = [value.to_owned(), value.replace(' ', "+"), value.replace('+', " "), as_latin1];
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // Peeling an echo also peels whatever looks like an escape in the secret itself.
        for form in spellings.map(String::into_bytes).into_iter().chain(escapes::peel(value.as_bytes())) {
            if form.len() >= SHORTEST && !known.contains(&form) {
                known.push(form);
            }
        }
    }

    pub(super) fn occur_in(&self, text: &str) -> bool {
        !find(&self.known(), text.as_bytes(), LAYERS).is_empty()
    }

    /// Masks the secrets in a result, in place.
    pub(crate) fn redact(&self, value: &mut Value) {
        let known = self.known();
        if !known.is_empty() {
            let numeric = known.iter().any(|secret| secret.iter().all(u8::is_ascii_digit));
            redact(&known, numeric, value);
        }
    }

    /// The first `limit` bytes of `text`, with secrets masked, including one that lies across the cut.
    pub(crate) fn excerpt(&self, text: &str, limit: usize) -> String {
        let end = text.floor_char_boundary(limit);
        let spans = find(&self.known(), text.as_bytes(), LAYERS);
        String::from_utf8_lossy(&mask(&text.as_bytes()[..end], &spans)).into_owned()
    }

    fn known(&self) -> RwLockReadGuard<'_, Vec<Vec<u8>>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn redact(known: &[Vec<u8>], numeric: bool, value: &mut Value) {
    let masked = |text: &[u8]| {
        let spans = find(known, text, LAYERS);
        (!spans.is_empty()).then(|| mask(text, &spans))
    };
    match value {
        Value::Str(text) => {
            if let Some(masked) = masked(text.as_bytes()) {
                *text = String::from_utf8_lossy(&masked).into_owned();
            }
        }
        Value::Bytes(bytes) => {
            if let Some(masked) = masked(bytes) {
                *bytes = masked;
            }
        }
        Value::Int(_) | Value::BigInt(_) if numeric && known.contains(&value.to_string().into_bytes()) => {
            *value = MASK.into();
        }
        Value::List(items) => items.iter_mut().for_each(|item| redact(known, numeric, item)),
        Value::Dict(entries) => {
            entries.iter_mut().flat_map(|(key, item)| [key, item]).for_each(|part| redact(known, numeric, part));
        }
        _ => {}
    }
}

/// Where secrets lie in `text`, under up to `layers` of escapes. The spans ascend and do not overlap.
fn find(known: &[Vec<u8>], text: &[u8], layers: usize) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    if layers > 0
        && !known.is_empty()
        && let Some(peeled) = escapes::peel(text)
    {
        spans = find(known, &peeled, layers - 1);
        escapes::trace(text, spans.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]));
    }
    let in_word = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
    for secret in known {
        for (start, window) in text.windows(secret.len()).enumerate() {
            let end = start + secret.len();
            if window[..SHORTEST] == secret[..SHORTEST]
                && window.iter().zip(secret).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
                && (secret.len() >= DISTINCT || !(in_word(start.checked_sub(1)) || in_word(Some(end))))
            {
                spans.push(start..end);
            }
        }
    }
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// Replaces `spans`, which may run past the end of `text`.
fn mask(text: &[u8], spans: &[Range<usize>]) -> Vec<u8> {
    let (mut masked, mut done) = (Vec::with_capacity(text.len()), 0);
    for span in spans.iter().take_while(|span| span.start < text.len()) {
        masked.extend_from_slice(&text[done..span.start]);
        masked.extend_from_slice(MASK.as_bytes());
        done = span.end.min(text.len());
    }
    masked.extend_from_slice(&text[done..]);
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secret: &str, credential: bool, text: &str) -> String {
        let secrets = Secrets::default();
        secrets.add(secret, credential);
        secrets.excerpt(text, usize::MAX)
    }

    #[test]
    fn a_secret_is_found_however_it_is_escaped() {
        let echoes = [
            "a/b \"é🦀&%41",
            r#"a\/b \"\u00e9\ud83e\udd80\u0026%41"#,
            "a%2Fb%20%22%C3%A9%F0%9F%A6%80%26%2541",
            "a/b+%22%c3%a9%f0%9f%a6%80%26%2541",
            "a%252Fb%2520%2522%25C3%25A9%25F0%259F%25A6%2580%2526%252541",
            "a&#x2F;b &quot;&#233;🦀&amp;%41",
        ];
        for echo in echoes {
            let text = format!("%20\\né {echo}, {echo}%");
            assert_eq!(masked(echoes[0], false, &text), "%20\\né [redacted], [redacted]%", "{echo}");
        }
    }

    #[test]
    fn no_cut_leaves_part_of_a_secret() {
        let secrets = Secrets::default();
        secrets.add("XYZ/XYZ/XYZ", false);
        let text = "é XYZ/XYZ/XYZ/XYZ é XYZ%2FXYZ%2FXYZ é";
        for limit in 0..=text.len() {
            assert!(!secrets.excerpt(text, limit).contains(['X', 'Y', 'Z', '\u{fffd}']), "{limit}");
        }
    }

    #[test]
    fn short_values_do_not_mangle_results() {
        assert_eq!(masked("prod", false, "prod"), "prod");
        assert_eq!(masked("1", true, "1"), "1");
        assert_eq!(masked("test", true, "test latest tests =test"), "[redacted] latest tests =[redacted]");
        assert_eq!(masked("hunter2", false, "a%20hunter2"), "a%20[redacted]");
    }

    #[test]
    fn keys_numbers_and_bytes_are_masked_too() {
        let secrets = Secrets::default();
        secrets.add("12345678", false);
        let of = |key: &str, number: Value, bytes: &[u8]| {
            Value::dict([(key, Value::List(vec![number, Value::Bytes(bytes.to_vec()), 7.into()]))])
        };
        let mut value = of("k12345678", 12_345_678.into(), b"\xff12345678");
        secrets.redact(&mut value);
        assert_eq!(value, of("k[redacted]", MASK.into(), b"\xff[redacted]"));
    }
}
