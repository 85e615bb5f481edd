//! Decides what is a secret, and removes secrets from what a server sends back.
//!
//! Invariant: text is searched whole before it is cut, so no cut leaves half a secret. A program can have its guesses
//! echoed and time the search, so past a secret's first `SHORTEST` bytes a comparison takes constant time.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use pysolate_abi::Value;
use pysolate_contract::{Failure, RequestSecrets};

use super::escapes;

const MASK: &str = "[redacted]";
/// Anything shorter occurs in every result, and is guessed at once.
const SHORTEST: usize = 4;
/// From this length on, a match is no accident.
const DISTINCT: usize = 8;
/// A run of letters and digits from this length on may be a token, whatever it is named.
const TOKEN: usize = 12;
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

/// Whether `text` is a UUID, or holds a long run that changes between digits, capitals and small letters more often
/// than names such as `ProductionCluster2024` do.
fn looks_like_token(text: &str) -> bool {
    let is_token = |run: &str| {
        let changes =
            |class: fn(&u8) -> bool| run.as_bytes().windows(2).filter(|it| class(&it[0]) != class(&it[1])).count();
        let is_mixed = changes(u8::is_ascii_digit) >= 3 || changes(u8::is_ascii_uppercase) * 5 >= run.len() * 2;
        run.len() >= TOKEN && is_mixed || looks_random(run, 2 * TOKEN)
    };
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|it| it == b'-' || it.is_ascii_hexdigit());
    is_uuid || text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(is_token)
}

/// The byte strings that must not reach a program. It grows only while tools are defined.
#[derive(Default)]
pub(crate) struct Secrets(RwLock<Vec<Vec<u8>>>);

impl Secrets {
    /// A copy that can grow, with a run's own secrets too.
    pub(crate) fn extended(&self, own: &RequestSecrets) -> Arc<Self> {
        let copy = Self(self.0.read().clone().into());
        own.values().for_each(|value| copy.add(value.trim(), true));
        copy.into()
    }

    /// What must not reach the program that has these.
    pub(crate) fn for_run(self: &Arc<Self>, own: &RequestSecrets) -> Arc<Self> {
        if own.digest().is_none() { self.clone() } else { self.extended(own) }
    }

    /// Protects a variable's value. `credential` says that it stands where one does. Results are full of ids, which look
    /// like tokens.
    pub(crate) fn add_variable(&self, name: &str, value: &str, credential: bool) {
        let credential = credential || names_a_credential(name);
        if credential || !name.rsplit('_').next().is_some_and(|word| word.eq_ignore_ascii_case("id")) {
            self.add(value, credential);
        }
    }

    /// Protects `value` if it is a credential, or looks like a token. A region or an account's number is neither.
    pub(crate) fn add(&self, value: &str, credential: bool) {
        if !credential && !looks_like_token(value) {
            return;
        }
        let as_latin1: String = value.bytes().map(char::from).collect();
        let spellings = [value.to_owned(), value.replace(' ', "+"), value.replace('+', " "), as_latin1];
        let mut known = self.0.write();
        // Peeling an echo also peels whatever looks like an escape in the secret itself.
        for form in spellings.map(String::into_bytes).into_iter().chain(escapes::peel(value.as_bytes())) {
            if form.len() >= SHORTEST && !known.contains(&form) {
                known.push(form);
            }
        }
    }

    pub(super) fn occur_in(&self, text: &str) -> bool {
        !find(&self.0.read(), text.as_bytes(), LAYERS).is_empty()
    }

    /// Masks the secrets in a result, in place. Bytes cannot be masked without damage that nobody would see.
    pub(crate) fn redact(&self, value: &mut Value) -> Result<(), Failure> {
        let known = self.0.read();
        let numeric = known.iter().any(|secret| secret.iter().all(u8::is_ascii_digit));
        let withheld = "the result is binary, and holds one of the Host's credentials; ask the operator";
        if known.is_empty() || redact(&known, numeric, value) { Ok(()) } else { Err(Failure::definite(withheld)) }
    }

    /// The first `limit` bytes of `text`, with secrets masked, including one that lies across the cut.
    pub(crate) fn excerpt(&self, text: &str, limit: usize) -> String {
        let end = text.floor_char_boundary(limit);
        let spans = find(&self.0.read(), text.as_bytes(), LAYERS);
        String::from_utf8_lossy(&mask(&text.as_bytes()[..end], &spans)).into_owned()
    }
}

/// Says whether it could mask all that it found.
fn redact(known: &[Vec<u8>], numeric: bool, value: &mut Value) -> bool {
    match value {
        Value::Str(text) => {
            let spans = find(known, text.as_bytes(), LAYERS);
            if !spans.is_empty() {
                *text = String::from_utf8_lossy(&mask(text.as_bytes(), &spans)).into_owned();
            }
        }
        Value::Bytes(bytes) => return find(known, bytes, LAYERS).is_empty(),
        Value::Int(_) | Value::BigInt(_) if numeric && known.contains(&value.to_string().into_bytes()) => {
            *value = MASK.into();
        }
        Value::List(items) => return items.iter_mut().all(|item| redact(known, numeric, item)),
        Value::Dict(entries) => {
            return entries.iter_mut().flat_map(|(key, item)| [key, item]).all(|part| redact(known, numeric, part));
        }
        _ => {}
    }
    true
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
            assert_eq!(masked(echoes[0], true, &text), "%20\\né [redacted], [redacted]%", "{echo}");
        }
    }

    #[test]
    fn no_cut_leaves_part_of_a_secret() {
        let secrets = Secrets::default();
        secrets.add("XYZ/XYZ/XYZ", true);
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
        assert_eq!(masked("hunter2", true, "a%20hunter2"), "a%20[redacted]");
    }

    #[test]
    fn a_setting_is_a_secret_only_if_it_looks_like_a_token() {
        for plain in
            ["us-east-1", "12345678901234", "ProductionCluster2024", "my-bucket-2024-logs", "2024-10-21", "gpt-4o-2024"]
        {
            assert_eq!(masked(plain, false, plain), plain);
        }
        for token in [
            "tok-8f3a91c2d4e5",
            "xQzLmPvRtYwKdFgH",
            "123e4567-e89b-12d3-a456-426614174000",
            "ghp_abcdefghijklmnopqrstuv0123456789",
        ] {
            assert_eq!(masked(token, false, token), MASK);
        }
        let secrets = Secrets::default();
        secrets.add_variable("PROJECT_ID", "8f3a91c2d4e5", false);
        secrets.add_variable("SESSION_ID", "5e4d2c19a3f8", false);
        assert_eq!(secrets.excerpt("8f3a91c2d4e5 5e4d2c19a3f8", 99), "8f3a91c2d4e5 [redacted]");
    }

    #[test]
    fn keys_and_numbers_are_masked_and_bytes_are_withheld() {
        let secrets = Secrets::default();
        secrets.add("12345678", true);
        let of =
            |key: &str, number: Value| Value::dict([(key, Value::List(vec![number, Value::Bytes(b"\xff1".into())]))]);
        let mut value = of("k12345678", 12_345_678.into());
        assert_eq!(secrets.redact(&mut value), Ok(()));
        assert_eq!(value, of("k[redacted]", MASK.into()));
        assert!(secrets.redact(&mut Value::List(vec![Value::Bytes(b"\xff12345678".into())])).is_err());
    }
}
