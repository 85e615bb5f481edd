//! The names that Python can spell, and the mapping to them from those that it cannot.

use std::collections::HashSet;
use std::sync::LazyLock;

const KEYWORDS: &str = "False None True __debug__ and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";

/// The name by which Python knows a foreign one: `get-user` is `get_user`, `from` is `from_`, and `2fa` is `_2fa`.
pub fn python_name(foreign: &str) -> String {
    let mut name: String = foreign.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).collect();
    // Inside a class, Python would rename what begins with two underscores.
    let underscores = name.len() - name.trim_start_matches('_').len();
    name.drain(..underscores.saturating_sub(1));
    if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if is_keyword(&name) {
        name.push('_');
    }
    name
}

/// A foreign name in snake case: `getUserByID` is `get_user_by_id`, and `X-Request-Id` is `x_request_id`.
pub fn snake_case(foreign: &str) -> String {
    python_name(&words(foreign).filter(|word| word.is_ascii()).collect::<Vec<_>>().join("_"))
}

/// The words of a name or a text, in lower case.
pub(crate) fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric()).flat_map(|run| {
        let letters: Vec<_> = run.chars().collect();
        let is_lower = |at: usize| letters.get(at).is_some_and(|letter| letter.is_lowercase());
        // The `s` of `IDs` begins no word.
        let ends_acronym = |at: usize| is_lower(at + 1) && (letters[at + 1] != 's' || is_lower(at + 2));
        let mut words = Vec::<String>::new();
        for (at, letter) in letters.iter().enumerate() {
            let begins = at > 0 && letter.is_uppercase() && (!letters[at - 1].is_uppercase() || ends_acronym(at));
            match words.last_mut() {
                Some(word) if !begins => word.extend(letter.to_lowercase()),
                _ => words.push(letter.to_lowercase().collect()),
            }
        }
        words
    })
}

/// Whether it is one of the public names in the guest's `sys.stdlib_module_names`.
pub fn is_standard_module(name: &[u8]) -> bool {
    static NAMES: LazyLock<HashSet<&[u8]>> =
        LazyLock::new(|| include_str!("standard_modules.txt").split_whitespace().map(str::as_bytes).collect());
    NAMES.contains(name)
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_plain) && !is_keyword(name)
}

fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snake_case_finds_the_words() {
        let foreign = ["getUserByID", "X-Request-Id", "listIDsForHTTPServer", "repos/get-v2", "a__b_", "import", "2FA"];
        let snake = ["get_user_by_id", "x_request_id", "list_ids_for_http_server", "repos_get_v2", "a_b", "import_"];
        assert_eq!(foreign.map(snake_case), [&snake[..], &["_2_fa"]].concat()[..]);
    }

    #[test]
    fn every_foreign_name_becomes_an_identifier() {
        let cases = [
            ("get_user", "get_user"),
            ("get-user.v2", "get_user_v2"),
            ("from", "from_"),
            ("2fa", "_2fa"),
            ("", "_"),
            ("__debug__", "_debug__"),
            ("größe", "gr__e"),
            (&"_".repeat(4 << 20), "_"),
        ];
        for (foreign, python) in cases {
            assert_eq!(python_name(foreign), python);
            assert!(is_identifier(python), "{python}");
        }
    }
}
