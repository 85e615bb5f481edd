//! Cuts arriving bytes into top-level statements.
//!
//! Invariant: the statements do not depend on where the chunks were cut, and each byte is looked at once.

/// One top-level statement, with its line ends made `\n`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Statement {
    pub text: Vec<u8>,
    pub line: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Code,
    Comment,
    /// After `count` equal quotes in a row, which may open a short, an empty or a triple-quoted string.
    Opening {
        quote: u8,
        count: u8,
    },
    Text {
        quote: u8,
        triple: bool,
        closing: u8,
    },
}

#[derive(Default)]
pub(crate) struct Splitter {
    /// The open statement, and then the logical line being read.
    text: Vec<u8>,
    line_start: usize,
    lines_before: u32,
    mode: Mode,
    escaped: bool,
    after_carriage_return: bool,
    brackets: u32,
    /// The last byte of the logical line that is neither blank nor comment.
    last: Option<u8>,
    /// Whether the start of the logical line has been looked at.
    classified: bool,
    /// A compound statement is open: it ends only when another begins.
    compound: bool,
    after_decorator: bool,
}

const OPENERS: [&[u8]; 8] = [b"if", b"for", b"while", b"try", b"with", b"def", b"class", b"async"];
const CONTINUERS: [&[u8]; 4] = [b"else", b"elif", b"except", b"finally"];
const BOM: &[u8] = b"\xef\xbb\xbf";

impl Splitter {
    /// Reads a chunk, and adds the statements that it closes to `closed`.
    pub fn feed(&mut self, chunk: &[u8], closed: &mut Vec<Statement>) {
        for &byte in chunk {
            let second_half = std::mem::replace(&mut self.after_carriage_return, byte == b'\r') && byte == b'\n';
            if !second_half {
                self.read(if byte == b'\r' { b'\n' } else { byte }, closed);
            }
        }
    }

    /// Closes whatever is open at the end of the source.
    pub fn finish(&mut self, closed: &mut Vec<Statement>) {
        self.read(b'\n', closed);
        self.close(self.text.len(), closed);
    }

    fn read(&mut self, byte: u8, closed: &mut Vec<Statement>) {
        self.text.push(byte);
        if self.lines_before == 0 && self.text == BOM {
            self.text.clear();
            self.last = None;
            return;
        }
        let escaped = std::mem::take(&mut self.escaped);
        if !self.in_string(byte, escaped) {
            self.code(byte, escaped);
        }
        if !self.classified && self.last.is_some() && !is_word(byte) {
            self.classify(closed);
        }
        if byte == b'\n' && self.mode == Mode::Code && self.brackets == 0 && !escaped {
            self.end_line(closed);
        }
    }

    /// Follows strings, and says whether the byte belongs to one.
    fn in_string(&mut self, byte: u8, escaped: bool) -> bool {
        self.mode = match self.mode {
            Mode::Code | Mode::Comment => return false,
            Mode::Opening { quote, count: 1 } if byte == quote => Mode::Opening { quote, count: 2 },
            Mode::Opening { quote, .. } if byte == quote => Mode::Text { quote, triple: true, closing: 0 },
            Mode::Opening { quote, count: 1 } => {
                self.mode = Mode::Text { quote, triple: false, closing: 0 };
                return self.in_string(byte, false);
            }
            Mode::Opening { .. } => {
                self.mode = Mode::Code;
                return false;
            }
            Mode::Text { quote, triple, closing } if byte == quote && !escaped => match closing {
                0 | 1 if triple => Mode::Text { quote, triple, closing: closing + 1 },
                _ => Mode::Code,
            },
            Mode::Text { triple: false, .. } if byte == b'\n' && !escaped => Mode::Code,
            Mode::Text { quote, triple, .. } => {
                self.escaped = byte == b'\\' && !escaped;
                Mode::Text { quote, triple, closing: 0 }
            }
        };
        true
    }

    fn code(&mut self, byte: u8, escaped: bool) {
        match (self.mode, byte) {
            (_, b'\n') => self.mode = Mode::Code,
            (Mode::Comment, _) | (_, b' ' | b'\t' | b'\x0c') => {}
            (_, b'#') => self.mode = Mode::Comment,
            _ => {
                self.last = Some(byte);
                match byte {
                    b'"' | b'\'' => self.mode = Mode::Opening { quote: byte, count: 1 },
                    b'(' | b'[' | b'{' => self.brackets = self.brackets.saturating_add(1),
                    b')' | b']' | b'}' => self.brackets = self.brackets.saturating_sub(1),
                    _ => self.escaped = byte == b'\\' && !escaped,
                }
            }
        }
    }

    /// Runs once a logical line's first word is whole.
    fn classify(&mut self, closed: &mut Vec<Statement>) {
        self.classified = true;
        let line = &self.text[self.line_start..];
        if matches!(line[0], b' ' | b'\t' | b'\x0c') {
            return;
        }
        let word = &line[..line.iter().take_while(|&&byte| is_word(byte)).count()];
        let decorator = line[0] == b'@';
        let (opens, continues) = (decorator || OPENERS.contains(&word), CONTINUERS.contains(&word));
        if !std::mem::replace(&mut self.after_decorator, decorator) && !continues {
            if self.compound {
                self.close(self.line_start, closed);
            }
            self.compound = opens;
        }
    }

    fn end_line(&mut self, closed: &mut Vec<Statement>) {
        self.classified = false;
        if let Some(last) = self.last.take() {
            // `match` is a keyword only on a line that ends like this.
            self.compound |= last == b':';
            if !self.compound {
                self.close(self.text.len(), closed);
            }
        }
        self.line_start = self.text.len();
    }

    fn close(&mut self, end: usize, closed: &mut Vec<Statement>) {
        let rest = self.text.split_off(end);
        let text = std::mem::replace(&mut self.text, rest);
        let line = self.lines_before.saturating_add(1);
        let lines = text.iter().filter(|&&byte| byte == b'\n').count();
        self.lines_before = self.lines_before.saturating_add(lines as u32);
        self.line_start = 0;
        closed.push(Statement { text, line });
    }
}

pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closed_by(source: &str) -> Vec<(u32, String)> {
        let mut closed = Vec::new();
        Splitter::default().feed(source.as_bytes(), &mut closed);
        closed.into_iter().map(|statement| (statement.line, String::from_utf8(statement.text).unwrap())).collect()
    }

    #[test]
    fn a_simple_statement_closes_at_its_own_line_end() {
        for statement in [
            "a = f('#(')  # ) '\n",
            "a = f(1,\n\n2)\n",
            "a = 1 + \\\n2\n",
            "a = '''x\n''\nif \\''' y'''\n",
            "a = '' + \"\\\\\" + 'x\\\ny'\n",
            "\n# note\niffy = 1\n",
            "match = 1\n",
        ] {
            assert_eq!(closed_by(statement), [(1, statement.to_owned())]);
            assert_eq!(closed_by(&statement[..statement.len() - 1]), []);
        }
    }

    #[test]
    fn a_compound_statement_closes_when_the_next_begins() {
        for statement in [
            "if a: b\nelif c:\n  d\n# note\n\nelse: e\n",
            "@one\n@two(\n1)\ndef f():\n\treturn\n",
            "try: a\nexcept: b\nfinally: c\n",
            "match a:\n  case 1: b\n",
        ] {
            assert_eq!(closed_by(&format!("{statement}else")), []);
            assert_eq!(closed_by(&format!("{statement}elsewhere(")), [(1, statement.to_owned())]);
        }
    }

    #[test]
    fn a_bom_and_other_line_ends_change_nothing() {
        let clean = closed_by("a = 1 + \\\n2\n\nb\nc\n");
        assert_eq!(closed_by("\u{feff}a = 1 + \\\r\n2\r\n\r\nb\rc\r\n"), clean);
        assert_eq!(clean.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [1, 3, 5]);
    }
}
