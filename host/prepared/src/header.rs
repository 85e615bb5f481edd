//! Decodes the header of an NPY file, versions 1 to 3.
//!
//! Invariant: the header is matched against a fixed grammar and never evaluated, and no number in it sizes an
//! allocation. A file is accepted only if its length is exactly what the header describes.

use crate::schema::{Dtype, MAX_DIMENSIONS, Schema};

const MAGIC: &[u8] = b"\x93NUMPY";
/// `np.load` refuses a longer header, unless it is told otherwise.
const MAX_TEXT: usize = 10_000;

/// Why bytes are not a plain numeric array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NpyError {
    /// They do not start as an NPY file does.
    #[error("it is not an NPY file; write it with np.save")]
    Magic,
    /// The format's version is unknown.
    #[error("its NPY version is not 1.0, 2.0 or 3.0; write it again with np.save")]
    Version,
    /// The header is cut short, too long or malformed.
    #[error("its header is not one that numpy writes today; write it again with np.save")]
    Header,
    /// The items are objects, text, dates or records.
    #[error("its dtype is not a boolean, integer, float or complex one; use one such as \"<i8\" or \"float32\"")]
    Dtype,
    /// No array in a guest can have this shape.
    #[error("its shape has more than 64 axes, or spans 2 GiB or more; split the array")]
    Shape,
    /// The body does not have the size that the dtype and shape give.
    #[error("its body has {found} bytes where its dtype and shape need {needed}; supply exactly one whole array")]
    Length {
        /// The bytes that there are.
        found: u64,
        /// The bytes that there should be.
        needed: u64,
    },
}

/// What precedes the body of an NPY file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Header {
    /// What the body holds.
    pub schema: Schema,
    /// Where the body starts.
    pub offset: usize,
}

impl Header {
    /// No header is longer than this, with its magic, version and length.
    pub(crate) const MAX_BYTES: usize = MAGIC.len() + 6 + MAX_TEXT;

    /// Decodes the first bytes of a file that has `file_len` in all.
    pub fn decode(start: &[u8], file_len: u64) -> Result<Self, NpyError> {
        let (text_len, rest) = match start.strip_prefix(MAGIC).ok_or(NpyError::Magic)? {
            [1, 0, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
            [2 | 3, 0, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
            [1..=3, 0, ..] | [] | [_] => return Err(NpyError::Header),
            _ => return Err(NpyError::Version),
        };
        let text = rest.get(..text_len as usize).filter(|text| text.len() <= MAX_TEXT).ok_or(NpyError::Header)?;
        let schema = Text(text).schema()?;
        let offset = start.len() - rest.len() + text.len();
        let (found, needed) = (file_len.checked_sub(offset as u64).ok_or(NpyError::Header)?, schema.bytes()?);
        if found == needed { Ok(Self { schema, offset }) } else { Err(NpyError::Length { found, needed }) }
    }
}

/// What is left of a header's text.
struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    fn schema(mut self) -> Result<Schema, NpyError> {
        let (mut dtype, mut fortran_order, mut shape) = (None, None, None);
        self.expect("{")?;
        while !self.eat("}") {
            let key = self.string()?;
            self.expect(":")?;
            match key {
                // The description of a record is a list.
                "descr" if self.eat("[") => return Err(NpyError::Dtype),
                "descr" if dtype.is_none() => dtype = Some(Dtype::from_descr(self.string()?)?),
                "fortran_order" if fortran_order.is_none() => fortran_order = Some(self.flag()?),
                "shape" if shape.is_none() => shape = Some(self.shape()?),
                _ => return Err(NpyError::Header),
            }
            if !self.eat(",") {
                self.expect("}")?;
                break;
            }
        }
        self.expect("\n")?;
        match (dtype, shape, fortran_order, self.0) {
            (Some(dtype), Some(shape), Some(fortran_order), []) => Ok(Schema { dtype, shape, fortran_order }),
            _ => Err(NpyError::Header),
        }
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        taken
    }

    /// Skips spaces, and then `token` if it is next.
    fn eat(&mut self, token: &str) -> bool {
        self.take_while(|&byte| byte == b' ');
        self.0.strip_prefix(token.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), NpyError> {
        if self.eat(token) { Ok(()) } else { Err(NpyError::Header) }
    }

    /// It knows no escapes, and no key or dtype that is accepted has a backslash.
    fn string(&mut self) -> Result<&'a str, NpyError> {
        let quote = ["'", "\""].into_iter().find(|quote| self.eat(quote)).ok_or(NpyError::Header)?;
        let text = self.take_while(|byte| !quote.as_bytes().contains(byte));
        self.expect(quote)?;
        str::from_utf8(text).map_err(|_| NpyError::Header)
    }

    fn flag(&mut self) -> Result<bool, NpyError> {
        if self.eat("True") { Ok(true) } else { self.expect("False").map(|()| false) }
    }

    fn shape(&mut self) -> Result<Vec<u64>, NpyError> {
        let mut shape = Vec::new();
        self.expect("(")?;
        while !self.eat(")") {
            let digits = self.take_while(u8::is_ascii_digit);
            if matches!(digits, [] | [b'0', _, ..]) {
                return Err(NpyError::Header);
            }
            let length = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
            shape.push(length.filter(|_| shape.len() < MAX_DIMENSIONS).ok_or(NpyError::Shape)?);
            if !self.eat(",") {
                // `(3)` is a number, not a tuple.
                return if shape.len() > 1 && self.eat(")") { Ok(shape) } else { Err(NpyError::Header) };
            }
        }
        Ok(shape)
    }
}
