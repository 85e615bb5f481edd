//! The names that Python can spell, and the mapping to them from those that it cannot.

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
