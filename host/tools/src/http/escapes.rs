//! Undoes one layer of the escapes that servers put on what they echo: percent, JSON and HTML.
//!
//! Invariant: `peel` and `trace` read text alike, so an offset in the peeled text maps back to its source.

/// What one step of the source stands for.
enum Unit {
    Byte(u8),
    Char(char),
}

/// `text` without one layer of escapes, or `None` if it has none.
pub(super) fn peel(text: &[u8]) -> Option<Vec<u8>> {
    let is_mark = |byte: &u8| matches!(byte, b'%' | b'\\' | b'&');
    let (mut peeled, mut rest) = (Vec::new(), text);
    while let Some(mark) = rest.iter().position(is_mark) {
        peeled.extend_from_slice(&rest[..mark]);
        let (unit, length) = step(&rest[mark..]);
        match unit {
            Unit::Byte(byte) => peeled.push(byte),
            Unit::Char(letter) => peeled.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        rest = &rest[mark + length..];
    }
    (peeled.len() + rest.len() < text.len()).then(|| {
        peeled.extend_from_slice(rest);
        peeled
    })
}

/// Turns ascending offsets in `peel(text)` into offsets in `text`.
pub(super) fn trace<'a>(text: &[u8], offsets: impl Iterator<Item = &'a mut usize>) {
    let (mut source, mut peeled) = (0, 0);
    for offset in offsets {
        while peeled < *offset {
            let (unit, length) = step(&text[source..]);
            source += length;
            peeled += if let Unit::Char(letter) = unit { letter.len_utf8() } else { 1 };
        }
        *offset = source;
    }
}

/// The first unit of `text`, which is not empty, and its length there.
fn step(text: &[u8]) -> (Unit, usize) {
    let escape = match text[0] {
        b'%' => text.get(1..3).and_then(|digits| number(digits, 16)).map(|byte| (Unit::Byte(byte as u8), 3)),
        b'\\' => backslash(text).map(|(letter, length)| (Unit::Char(letter), length)),
        b'&' => entity(text).map(|(letter, length)| (Unit::Char(letter), length)),
        _ => None,
    };
    escape.unwrap_or((Unit::Byte(text[0]), 1))
}

fn backslash(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| Some(number(text.get(at..at + 6)?.strip_prefix(b"\\u")?, 16)? as u16);
    match *text.get(1)? {
        b'u' => {
            let letter = char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()?.ok()?;
            Some((letter, 6 * letter.len_utf16()))
        }
        b'n' => Some(('\n', 2)),
        b'r' => Some(('\r', 2)),
        b't' => Some(('\t', 2)),
        byte @ (b'"' | b'\'' | b'/' | b'\\') => Some((byte.into(), 2)),
        _ => None,
    }
}

fn entity(text: &[u8]) -> Option<(char, usize)> {
    let end = text.iter().take(10).position(|&byte| byte == b';')?;
    let letter = match &text[1..end] {
        b"amp" => '&',
        b"apos" => '\'',
        b"gt" => '>',
        b"lt" => '<',
        b"quot" => '"',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        _ => return None,
    };
    Some((letter, end + 1))
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits
        .iter()
        .try_fold(0, |sum: u32, &digit| sum.checked_mul(radix)?.checked_add(char::from(digit).to_digit(radix)?))
}
