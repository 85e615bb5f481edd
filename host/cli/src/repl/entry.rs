//! Tells where an entry at the prompt ends. CPython alone says whether it is valid.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Whole,
    /// Within brackets or a string, or after a backslash.
    InLine,
    /// Within a compound statement.
    InBlock,
}

/// `source` ends with a line break.
pub fn progress(source: &str) -> Progress {
    let (mut rest, mut depth, mut last, mut is_compound) = (source.as_bytes(), 0_usize, b' ', source.starts_with('@'));
    while let Some((&byte, after)) = rest.split_first() {
        let taken = match byte {
            b'#' => rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len()),
            b'\\' if after == b"\n" => return Progress::InLine,
            b'\\' => rest.len().min(2),
            b'"' | b'\'' => match string_length(rest) {
                Some(length) => length,
                None => return Progress::InLine,
            },
            _ => 1,
        };
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'\n' => is_compound |= depth == 0 && last == b':',
            _ => {}
        }
        if byte != b'#' && !byte.is_ascii_whitespace() {
            last = byte;
        }
        rest = &rest[taken..];
    }
    let is_followed = ["if", "try", "for", "while"].contains(&first_word(source));
    match (depth, is_compound || is_followed) {
        (0, false) => Progress::Whole,
        (0, true) => Progress::InBlock,
        _ => Progress::InLine,
    }
}

/// That of the literal at the start, unless it goes on in a later line.
fn string_length(text: &[u8]) -> Option<usize> {
    let quote = &text[..if text.starts_with(&[text[0]; 3]) { 3 } else { 1 }];
    let mut at = quote.len();
    loop {
        match text.get(at..).filter(|rest| !rest.is_empty())? {
            rest if rest.starts_with(quote) => return Some(at + quote.len()),
            [b'\n', ..] if quote.len() == 1 => return Some(at),
            [b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

fn first_word(line: &str) -> &str {
    line.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default()
}

/// Whether `line` is no part of the compound statement so far. In a file, a blank line may lie within one.
pub fn ends_block(source: &str, line: &str, is_interactive: bool) -> bool {
    if line.trim().is_empty() {
        return is_interactive;
    }
    let is_decorated =
        source.starts_with('@') && !source.lines().any(|line| ["def", "class", "async"].contains(&first_word(line)));
    !is_decorated
        && !line.starts_with([' ', '\t', '#'])
        && !["else", "elif", "except", "finally"].contains(&first_word(line))
}

#[cfg(test)]
mod tests {
    use super::Progress::*;
    use super::*;

    #[test]
    fn an_entry_ends_where_pythons_prompt_ends_it() {
        for (source, expected) in [
            ("x = {'a:': '('}  # (:\n", Whole),
            ("'never closed\n", Whole),
            ("f(1,\n  2)\n", Whole),
            ("x = '''a\n\\''''\n", Whole),
            ("x = {1:\n", InLine),
            ("x = '''a\n", InLine),
            ("x = 1 + \\\n", InLine),
            ("def f():  # note\n", InBlock),
            ("if x: y\n", InBlock),
            ("@cache\n", InBlock),
            ("class A:\n  x = (\n\n", InLine),
        ] {
            assert_eq!(progress(source), expected, "{source}");
        }
    }
}
