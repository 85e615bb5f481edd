//! Finds which request a message answers when the message cannot be parsed: it is too large, too deep or malformed.
//!
//! Invariant: it takes constant memory, and is misled by no `id` that lies in a string or a nested object.

/// Longer than any key that matters, and any id that was issued.
const KEPT: usize = 24;

#[derive(Default)]
pub(super) struct Sniffer {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the outermost object's present member, without quotes or spaces, as in `id:7`.
    member: Vec<u8>,
    id: Option<i64>,
    is_request: bool,
}

impl Sniffer {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                b'\\' if self.in_string => self.escaped = true,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b',' | b'}' | b']' if !self.in_string => {
                    if self.depth == 1 {
                        self.end_member();
                    }
                    self.depth = self.depth.saturating_sub(usize::from(byte != b','));
                }
                _ if self.depth == 1 && self.member.len() < KEPT && !byte.is_ascii_whitespace() => {
                    self.member.push(byte);
                }
                _ => {}
            }
        }
    }

    /// The id, if what was fed is a response.
    pub(super) fn id(&self) -> Option<i64> {
        self.id.filter(|_| !self.is_request)
    }

    fn end_member(&mut self) {
        self.is_request |= self.member.starts_with(b"method:");
        if let Some(digits) = self.member.strip_prefix(b"id:") {
            self.id = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        }
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_id_of_a_response_is_found_however_it_is_cut() {
        let cases = [
            (r#"{"jsonrpc": "2.0", "id": 7, "result": {"id": 8, "text": "cut of"#, Some(7)),
            (r#"{"result": {"id": 8, "a": ["}\\", "\", \"id\": 9,"]}, "id" : "12"}"#, Some(12)),
            (r#"{"id": 3, "method": "ping"}"#, None),
            (r#"{"result": {"id": 8}}"#, None),
            ("listening, id: 4, ready", None),
        ];
        for (text, id) in cases {
            for size in [1, 5, text.len()] {
                let mut sniffer = Sniffer::default();
                text.as_bytes().chunks(size).for_each(|chunk| sniffer.feed(chunk));
                assert_eq!(sniffer.id(), id, "{text}");
            }
        }
    }
}
