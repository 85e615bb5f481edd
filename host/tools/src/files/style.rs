//! Spells new text the way that the file it replaces was saved, so that reading, editing and writing changes only the edit.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// `text` with the byte order mark, the encoding and the line endings of `old`.
pub(super) fn restyle<'a>(text: &'a str, old: &[u8]) -> Cow<'a, [u8]> {
    let (encoding, mark) = Encoding::for_bom(old).unwrap_or((UTF_8, 0));
    let Some(before) = encoding.decode_without_bom_handling_and_without_replacement(&old[mark..]) else {
        return text.as_bytes().into();
    };
    let text = if before.contains('\r') { with_endings(text, &before).into() } else { Cow::from(text) };
    let units = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let body = match text {
        _ if encoding == UTF_16LE => units(u16::to_le_bytes).into(),
        _ if encoding == UTF_16BE => units(u16::to_be_bytes).into(),
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => Cow::from(text.into_bytes()),
    };
    if mark == 0 || body.starts_with(&old[..mark]) { body } else { [&old[..mark], &body].concat().into() }
}

/// Gives each `\n` the ending that its line had. A changed line takes that of the line that it follows from.
fn with_endings(text: &str, before: &str) -> String {
    let old: Vec<_> = lines(before).filter(|(_, ending)| !ending.is_empty()).collect();
    let mut places: HashMap<&str, VecDeque<usize>> = HashMap::new();
    old.iter().enumerate().for_each(|(at, (line, _))| places.entry(line).or_default().push_back(at));
    let in_place = lines(text).filter(|(_, ending)| !ending.is_empty()).count() == old.len();
    let (mut styled, mut next) = (String::with_capacity(text.len()), 0);
    for (number, (line, ending)) in lines(text).enumerate() {
        let same = places.get_mut(line).and_then(|places| {
            let skipped = places.partition_point(|at| *at < next).min(places.len().checked_sub(1)?);
            places.drain(..=skipped).next_back()
        });
        let at = if in_place { number } else { same.unwrap_or(next) }.min(old.len() - 1);
        next = same.map_or(next, |same| same + 1);
        styled.extend([line, if ending == "\n" { old[at].1 } else { ending }]);
    }
    styled
}

/// Each line, and its ending.
fn lines(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        let ending;
        (ending, text) = rest.split_at(if rest.starts_with("\r\n") { 2 } else { rest.len().min(1) });
        (!line.is_empty() || !ending.is_empty()).then_some((line, ending))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::decode;

    fn edited(old: &[u8], from: &str, to: &str) -> Vec<u8> {
        restyle(&decode(old, "f").unwrap().replace(from, to), old).into_owned()
    }

    #[test]
    fn an_edit_changes_only_itself() {
        assert_eq!(edited(b"\xef\xbb\xbfa\r\nb\r\n", "b", "x\ny"), b"\xef\xbb\xbfa\r\nx\r\ny\r\n");
        assert_eq!(edited(b"\xff\xfea\0\r\0\n\0", "a", "\u{e9}"), b"\xff\xfe\xe9\0\r\0\n\0");
        assert_eq!(edited(b"\xfe\xff\0a\0\n", "a", "b"), b"\xfe\xff\0b\0\n");
        assert_eq!(edited(b"1,\"a\nb\"\r\n2,c\r\n", "a", "x"), b"1,\"x\nb\"\r\n2,c\r\n");
        assert_eq!(edited(b"0\r\n1,\"a\nb\"\r\n2,c\r", "0\n", ""), b"1,\"a\nb\"\r\n2,c\r");
    }

    #[test]
    fn any_text_that_is_written_back_is_as_it_was() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let old: String = (0..rng.usize(..12)).map(|_| ["a", "b", "\r", "\n", "\r\n"][rng.usize(..5)]).collect();
            assert_eq!(edited(old.as_bytes(), "?", ""), old.as_bytes(), "{old:?}");
        }
    }

    #[test]
    fn endings_that_the_program_spells_out_stay_and_other_bytes_give_no_style() {
        assert_eq!(&*restyle("a\r\nb\n", b"x\n"), b"a\r\nb\n");
        assert_eq!(&*restyle("a\r\nb\n", b"x\r\n"), b"a\r\nb\r\n");
        assert_eq!(&*restyle("a\n", b"\x89PNG\r\n"), b"a\n");
    }
}
