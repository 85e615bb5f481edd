//! The note of an effect, which is stored before the effect is sent and again once its tool has answered.
//!
//! Invariant: a note is whole or absent. One that a kill cut short stands for an effect that was never sent.

use serde::{Deserialize, Serialize};

/// What each note starts with. No text does, so that a line end added to a file is not taken for a note cut short.
const MARKER: &[u8] = b"\xffeffect ";

/// An effect of a cell that has yet to store its state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// A later note with the same one replaces it.
    pub serial: u64,
    /// The tool's name.
    pub tool: String,
    /// Its arguments, encoded.
    pub args: Vec<u8>,
    /// The line of its call.
    pub line: u32,
    /// Whether it took effect, if that is known.
    pub took_effect: Option<bool>,
}

impl Note {
    /// As it follows a saved session, or stands alone in a store.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("a note is plain data");
        let length = body.len() as u32;
        [MARKER, &length.to_le_bytes(), &(!length).to_le_bytes(), &body, blake3::hash(&body).as_bytes()].concat()
    }

    /// Reads notes up to the end, and gives the length of the whole ones. It gives nothing if one is damaged.
    pub fn read_all(bytes: &[u8]) -> Option<(Vec<Self>, usize)> {
        let (mut notes, mut rest) = (Vec::new(), bytes);
        while !MARKER.starts_with(rest) {
            let Some((head, after)) = rest.strip_prefix(MARKER)?.split_first_chunk::<8>() else { break };
            let head = u64::from_le_bytes(*head);
            let length = Some(head as u32).filter(|length| !length == (head >> 32) as u32)? as usize;
            let Some((body, after)) = after.split_at_checked(length) else { break };
            let Some((digest, after)) = after.split_first_chunk::<32>() else { break };
            notes.push(postcard::from_bytes(body).ok().filter(|_| blake3::hash(body) == *digest)?);
            rest = after;
        }
        Some((notes, bytes.len() - rest.len()))
    }
}
