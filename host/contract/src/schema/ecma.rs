//! Spells a JSON Schema pattern, which is an ECMA-262 regular expression, in the syntax of the `regex` crates.
//!
//! Invariant: a translation matches what its pattern matches. What the dialects in use disagree on has none.

use std::iter::Peekable;
use std::str::Chars;

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const LINE_END: &str = r"\n\r\x{2028}\x{2029}";
const SPACE: &str = r"\t-\r\x20\xA0\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}";

type Source<'a> = Peekable<Chars<'a>>;

/// What one character, or one escape, stands for.
enum Atom {
    Letter(char),
    Set(String),
}

pub(super) fn translate(pattern: &str) -> Option<String> {
    let (mut source, mut out) = (pattern.chars().peekable(), String::new());
    while let Some(letter) = source.next() {
        match letter {
            '\\' if source.next_if_eq(&'b').is_some() => out += r"(?-u:\b)",
            '\\' if source.next_if_eq(&'B').is_some() => out += r"(?-u:\B)",
            '\\' => out += &escape(&mut source)?.spell(),
            '[' => out += &class(&mut source)?,
            '.' => out += &format!("[^{LINE_END}]"),
            // ECMA has no flags within a pattern.
            '(' if source.next_if_eq(&'?').is_some() => {
                out.extend(['(', '?', source.next_if(|it| ":<".contains(*it))?])
            }
            _ => out.push(letter),
        }
    }
    Some(out)
}

impl Atom {
    fn spell(self) -> String {
        match self {
            Self::Letter(letter) => format!(r"\x{{{:X}}}", u32::from(letter)),
            Self::Set(set) => set,
        }
    }
}

/// Reads up to and past the closing bracket.
fn class(source: &mut Source<'_>) -> Option<String> {
    let negated = source.next_if_eq(&'^').is_some();
    let mut members = String::new();
    while source.next_if_eq(&']').is_none() {
        let first = member(source)?;
        let is_range = source.peek() == Some(&'-') && source.clone().nth(1) != Some(']');
        let last = if is_range { source.next().and_then(|_| member(source)) } else { None };
        members += &match (first, last) {
            (first, None) if !is_range => first.spell(),
            (first @ Atom::Letter(_), Some(last @ Atom::Letter(_))) => format!("{}-{}", first.spell(), last.spell()),
            (first, last) => [first, Atom::Letter('-'), last?].map(Atom::spell).concat(),
        };
    }
    let (negated, members) = if members.is_empty() { (!negated, r"\x00-\x{10FFFF}") } else { (negated, &*members) };
    Some(format!("[{}{members}]", if negated { "^" } else { "" }))
}

fn member(source: &mut Source<'_>) -> Option<Atom> {
    match source.next()? {
        '\\' if source.next_if_eq(&'b').is_some() => Some(Atom::Letter('\x08')),
        '\\' => escape(source),
        // Other dialects begin a named class so.
        '[' if source.peek() == Some(&':') => None,
        letter => Some(Atom::Letter(letter)),
    }
}

/// Reads what follows a backslash.
fn escape(source: &mut Source<'_>) -> Option<Atom> {
    let letter = source.next()?;
    let set = |members| Some(Atom::Set(format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" })));
    let code = match letter {
        'd' | 'D' => return set(DIGIT),
        'w' | 'W' => return set(WORD),
        's' | 'S' => return set(SPACE),
        'p' | 'P' => return Some(Atom::Set(format!(r"\{letter}{{{}}}", braced(source)?))),
        't' => 9,
        'n' => 10,
        'v' => 11,
        'f' => 12,
        'r' => 13,
        '0' if !source.peek().is_some_and(char::is_ascii_digit) => 0,
        'c' => u32::from(source.next_if(char::is_ascii_alphabetic)?) % 32,
        'x' => hexadecimal(source, 2)?,
        'u' if source.peek() == Some(&'{') => u32::from_str_radix(&braced(source)?, 16).ok()?,
        'u' => match hexadecimal(source, 4)? {
            high @ 0xD800..=0xDBFF if source.by_ref().take(2).eq(['\\', 'u']) => {
                let pair = [high as u16, hexadecimal(source, 4)? as u16];
                char::decode_utf16(pair).next()?.ok()?.into()
            }
            unit => unit,
        },
        _ if letter.is_ascii_alphanumeric() => return None,
        _ => letter.into(),
    };
    char::from_u32(code).map(Atom::Letter)
}

fn hexadecimal(source: &mut Source<'_>, digits: usize) -> Option<u32> {
    (0..digits).try_fold(0, |sum, _| Some(sum * 16 + source.next()?.to_digit(16)?))
}

fn braced(source: &mut Source<'_>) -> Option<String> {
    source.next_if_eq(&'{')?;
    Some(source.by_ref().take_while(|letter| *letter != '}').collect())
}

#[cfg(test)]
mod tests {
    use regex_automata::nfa::thompson::pikevm::PikeVM;

    use super::*;

    fn matches(pattern: &str, text: &str) -> Option<bool> {
        let matcher = PikeVM::new(&translate(pattern)?).ok()?;
        Some(matcher.is_match(&mut matcher.create_cache(), text))
    }

    #[test]
    fn a_pattern_means_what_it_does_in_javascript() {
        let cases = [
            (r"^\d+$", "09", "\u{663}"),
            (r"^[^\d]+$", "x\u{663}", "x3"),
            (r"^\w$", "_", "é"),
            (r"^[\W]$", "é", "e"),
            (r"a\b", "aé", "ab"),
            (r"^\s$", "\u{feff}", "\u{85}"),
            (r"^a.b$", "a🦀b", "a\rb"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[[a]$", "[", "]"),
            (r"^[+--]$", ",", "."),
            (r"^[\w-.]+$", "a-.", ","),
            (r"^[a-]$", "-", "b"),
            (r"^[^]$", "\n", ""),
            (r"^a[]?$", "a", "ab"),
            (r"^\<a\>\/$", "<a>/", "a/"),
            (r"^\u00e9\ud83e\udd80\u{41}\x42\cJ\0$", "é🦀AB\n\0", "é"),
            (r"^(?:a|(?<name>\p{Lu}))$", "É", "é"),
        ];
        for (pattern, good, bad) in cases {
            assert_eq!((matches(pattern, good), matches(pattern, bad)), (Some(true), Some(false)), "{pattern}");
        }
    }

    #[test]
    fn what_dialects_disagree_on_is_not_checked() {
        for pattern in [r"\Aa\Z", "(?i)a", "[[:alpha:]]", r"(a)\1", "(?=a)", "(?<!a)", r"[\ud800-\udfff]", "[a", "\\"] {
            assert_eq!(matches(pattern, "a"), None, "{pattern}");
        }
    }
}
