//! The encoding on the wire: the plain-data subset of CPython's `marshal` format, version 2.
//!
//! The guest reads and writes it in C. Version 2 has no back-references, so a decoded value is a tree whose size
//! is proportional to its encoding. Encoding is canonical: equal bytes mean equal types and contents.

use num_bigint::{BigInt, Sign};

use crate::{MAX_DEPTH, Value};

const DIGIT_BITS: u32 = 15;
/// Enough for the 4,300 decimal digits that Python converts to text. Printing longer ones takes quadratic time.
const MAX_DIGITS: usize = 1000;

/// Why a value cannot cross the boundary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WireError {
    /// Lists and dicts nest more than 200 levels deep.
    #[error("it is nested more than {MAX_DEPTH} levels deep; flatten it")]
    TooDeep,
    /// An integer has more than 15,000 bits.
    #[error("it holds an integer of more than 15000 bits; pass that as bytes or text")]
    HugeInteger,
    /// A string or container has more than 2³¹ items.
    #[error("it holds more than 2**31 items in one place; split it")]
    TooLong,
    /// A string holds half of a surrogate pair.
    #[error("it holds a string that is not valid Unicode; fix it with text.encode(errors='replace').decode()")]
    NotUnicode,
    /// A dict key is a list or a dict.
    #[error("it holds a dict whose key is not a str, number, bytes or None; use such keys")]
    ContainerKey,
    /// The bytes are not an encoded value.
    #[error("it is not an encoded value")]
    Malformed,
}

impl Value {
    /// Encodes the value for the guest.
    #[doc(hidden)]
    pub fn encode(&self) -> Result<Vec<u8>, WireError> {
        let mut out = Vec::with_capacity(64);
        self.encode_into(&mut out)?;
        Ok(out)
    }

    /// Appends the value's encoding to `out`.
    #[doc(hidden)]
    pub fn encode_into(&self, out: &mut Vec<u8>) -> Result<(), WireError> {
        write(self, out, MAX_DEPTH)
    }

    /// What [`decode_nested`](Self::decode_nested) reads.
    #[doc(hidden)]
    pub fn encode_nested(&self, wrappers: usize) -> Result<Vec<u8>, WireError> {
        let mut out = Vec::new();
        write(self, &mut out, MAX_DEPTH + wrappers).map(|()| out)
    }

    /// Decodes exactly one value.
    #[doc(hidden)]
    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        Self::decode_nested(bytes, 0)
    }

    /// Decodes exactly one value, whose outer `wrappers` levels are an envelope that the depth limit ignores.
    #[doc(hidden)]
    pub fn decode_nested(bytes: &[u8], wrappers: usize) -> Result<Self, WireError> {
        Reader { rest: bytes, lenient: false }.whole(MAX_DEPTH + wrappers)
    }

    /// How many items the encoding of a list has.
    #[doc(hidden)]
    pub fn encoded_list_length(bytes: &[u8]) -> Option<usize> {
        Reader { rest: bytes.strip_prefix(b"[")?, lenient: false }.count().ok()
    }

    /// Decodes a program's final value, which nobody could send again. Half of a surrogate pair becomes its escape, and
    /// an integer that is too long its hexadecimal text.
    #[doc(hidden)]
    pub fn decode_final(bytes: &[u8]) -> Result<Self, WireError> {
        Reader { rest: bytes, lenient: true }.whole(MAX_DEPTH)
    }
}

fn write(value: &Value, out: &mut Vec<u8>, room: usize) -> Result<(), WireError> {
    if value.is_container() && room == 0 {
        return Err(WireError::TooDeep);
    }
    match value {
        Value::None => out.push(b'N'),
        Value::Bool(flag) => out.push(if *flag { b'T' } else { b'F' }),
        Value::Int(number) => match i32::try_from(*number) {
            Ok(small) => write_head(out, b'i', small),
            Err(_) => write_long(out, &BigInt::from(*number))?,
        },
        Value::BigInt(number) => match i32::try_from(number) {
            Ok(small) => write_head(out, b'i', small),
            Err(_) => write_long(out, number)?,
        },
        Value::Float(number) => {
            out.push(b'g');
            out.extend(number.to_le_bytes());
        }
        Value::Str(text) => write_bytes(out, b'u', text.as_bytes())?,
        Value::Bytes(bytes) => write_bytes(out, b's', bytes)?,
        Value::List(items) => {
            write_head(out, b'[', length(items.len())?);
            for item in items {
                write(item, out, room - 1)?;
            }
        }
        Value::Dict(entries) => {
            out.push(b'{');
            for (key, item) in entries {
                if key.is_container() {
                    return Err(WireError::ContainerKey);
                }
                write(key, out, room - 1)?;
                write(item, out, room - 1)?;
            }
            out.push(b'0');
        }
    }
    Ok(())
}

fn length(count: usize) -> Result<i32, WireError> {
    i32::try_from(count).map_err(|_| WireError::TooLong)
}

fn write_head(out: &mut Vec<u8>, tag: u8, word: i32) {
    out.push(tag);
    out.extend(word.to_le_bytes());
}

fn write_bytes(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) -> Result<(), WireError> {
    write_head(out, tag, length(bytes.len())?);
    out.extend_from_slice(bytes);
    Ok(())
}

fn write_long(out: &mut Vec<u8>, number: &BigInt) -> Result<(), WireError> {
    let count = number.bits().div_ceil(DIGIT_BITS.into()) as usize;
    if count > MAX_DIGITS {
        return Err(WireError::HugeInteger);
    }
    write_head(out, b'l', if number.sign() == Sign::Minus { -(count as i32) } else { count as i32 });
    let mut bytes = number.magnitude().to_bytes_le().into_iter();
    let (mut pending, mut bits) = (0u32, 0);
    for _ in 0..count {
        while bits < DIGIT_BITS {
            pending |= u32::from(bytes.next().unwrap_or(0)) << bits;
            bits += 8;
        }
        out.extend((pending as u16 & 0x7fff).to_le_bytes());
        pending >>= DIGIT_BITS;
        bits -= DIGIT_BITS;
    }
    Ok(())
}

struct Reader<'a> {
    rest: &'a [u8],
    lenient: bool,
}

impl<'a> Reader<'a> {
    fn whole(mut self, levels: usize) -> Result<Value, WireError> {
        let value = self.value(levels)?;
        if self.rest.is_empty() { Ok(value) } else { Err(WireError::Malformed) }
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], WireError> {
        self.rest.split_off(..count).ok_or(WireError::Malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], WireError> {
        self.take(N)?.try_into().map_err(|_| WireError::Malformed)
    }

    fn word(&mut self) -> Result<i32, WireError> {
        self.array().map(i32::from_le_bytes)
    }

    fn count(&mut self) -> Result<usize, WireError> {
        usize::try_from(self.word()?).map_err(|_| WireError::Malformed)
    }

    fn bytes(&mut self) -> Result<&'a [u8], WireError> {
        let count = self.count()?;
        self.take(count)
    }

    fn value(&mut self, levels: usize) -> Result<Value, WireError> {
        let inner = levels.checked_sub(1).ok_or(WireError::TooDeep);
        Ok(match self.array::<1>()?[0] {
            b'N' => Value::None,
            b'T' => Value::Bool(true),
            b'F' => Value::Bool(false),
            b'i' => Value::Int(self.word()?.into()),
            b'l' => self.long()?,
            b'g' => Value::Float(f64::from_le_bytes(self.array()?)),
            b'u' => self.text()?.into(),
            b's' => Value::Bytes(self.bytes()?.to_vec()),
            b'[' | b'(' => self.list(inner?)?,
            b'{' => self.dict(inner?)?,
            _ => return Err(WireError::Malformed),
        })
    }

    fn list(&mut self, levels: usize) -> Result<Value, WireError> {
        // A long list grows as its items arrive: the count is only the sender's word.
        let count = self.count()?;
        let mut items = Vec::with_capacity(count.min(64));
        for _ in 0..count {
            items.push(self.value(levels)?);
        }
        items.shrink_to_fit();
        Ok(Value::List(items))
    }

    fn dict(&mut self, levels: usize) -> Result<Value, WireError> {
        let mut entries = Vec::new();
        while self.rest.first() != Some(&b'0') {
            let key = self.value(levels)?;
            if key.is_container() {
                return Err(WireError::ContainerKey);
            }
            entries.push((key, self.value(levels)?));
        }
        self.take(1)?;
        entries.shrink_to_fit();
        Ok(Value::Dict(entries))
    }

    fn text(&mut self) -> Result<String, WireError> {
        let (mut rest, mut text) = (self.bytes()?, String::new());
        loop {
            let valid = match str::from_utf8(rest) {
                Ok(tail) if text.is_empty() => return Ok(tail.into()),
                Ok(tail) => return Ok(text + tail),
                Err(error) => error.valid_up_to(),
            };
            let (true, &[0xed, high @ 0xa0..=0xbf, low, ref tail @ ..]) = (self.lenient, &rest[valid..]) else {
                return Err(WireError::NotUnicode);
            };
            let unit = 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f);
            text += &format!("{}\\u{unit:x}", String::from_utf8_lossy(&rest[..valid]));
            rest = tail;
        }
    }

    fn long(&mut self) -> Result<Value, WireError> {
        let signed = self.word()?;
        let count = signed.unsigned_abs() as usize;
        if count > MAX_DIGITS && !self.lenient {
            return Err(WireError::HugeInteger);
        }
        let mut bytes = Vec::with_capacity(count.min(MAX_DIGITS) * 2);
        let (mut pending, mut bits) = (0u32, 0);
        for _ in 0..count {
            let digit = u16::from_le_bytes(self.array()?);
            if digit >> DIGIT_BITS != 0 {
                return Err(WireError::Malformed);
            }
            pending |= u32::from(digit) << bits;
            bits += DIGIT_BITS;
            while bits >= 8 {
                bytes.push(pending as u8);
                pending >>= 8;
                bits -= 8;
            }
        }
        bytes.push(pending as u8);
        let number = BigInt::from_bytes_le(if signed < 0 { Sign::Minus } else { Sign::Plus }, &bytes);
        Ok(if count > MAX_DIGITS { format!("{number:#x}").into() } else { number.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arbitrary(rng: &mut fastrand::Rng, levels: u32) -> Value {
        let bytes = |rng: &mut fastrand::Rng| (0..rng.usize(..40)).map(|_| rng.u8(..)).collect::<Vec<_>>();
        match rng.u8(..if levels == 0 { 7 } else { 9 }) {
            0 => Value::None,
            1 => rng.bool().into(),
            2 => (rng.i64(..) >> rng.u32(..64)).into(),
            3 => BigInt::from_signed_bytes_le(&bytes(rng)).into(),
            4 => (rng.f64() * 1e9).into(),
            5 => (0..rng.usize(..6)).map(|_| rng.char(..)).collect::<String>().into(),
            6 => Value::Bytes(bytes(rng)),
            7 => (0..rng.usize(..4)).map(|_| arbitrary(rng, levels - 1)).collect(),
            _ => Value::Dict((0..rng.usize(..4)).map(|_| (arbitrary(rng, 0), arbitrary(rng, levels - 1))).collect()),
        }
    }

    fn nested(levels: usize) -> Value {
        (0..levels).fold(Value::None, |inner, _| Value::List(vec![inner]))
    }

    #[test]
    fn values_survive_a_round_trip_and_no_prefix_decodes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let value = arbitrary(&mut rng, 3);
            let bytes = value.encode().unwrap();
            assert_eq!(Value::decode(&bytes), Ok(value));
            assert_eq!(Value::decode(&bytes[..rng.usize(..bytes.len())]), Err(WireError::Malformed));
        }
    }

    #[test]
    fn long_integers_match_cpython() {
        // marshal.dumps(-(2**40 + 5), 2)
        let bytes = b"l\xfd\xff\xff\xff\x05\x00\x00\x00\x00\x04";
        assert_eq!(Value::Int(-(1 << 40) - 5).encode().unwrap(), bytes);
    }

    #[test]
    fn both_directions_stop_at_the_same_depth() {
        let deepest = nested(MAX_DEPTH).encode().unwrap();
        assert_eq!(Value::decode(&deepest), Ok(nested(MAX_DEPTH)));
        assert_eq!(nested(MAX_DEPTH + 1).encode(), Err(WireError::TooDeep));
        assert_eq!(Value::decode(&[b"[\x01\0\0\0", &deepest[..]].concat()), Err(WireError::TooDeep));
    }

    #[test]
    fn hostile_encodings_are_refused() {
        assert_eq!(Value::decode(b"[\xff\xff\xff\x7f"), Err(WireError::Malformed));
        assert_eq!(Value::decode(b"l\x00\x00\x00\x80"), Err(WireError::HugeInteger));
        assert_eq!(Value::decode(b"u\x03\0\0\0\xed\xa0\xbe"), Err(WireError::NotUnicode));
        assert_eq!(Value::decode(b"{[\0\0\0\0N0"), Err(WireError::ContainerKey));
        assert_eq!(Value::decode(b"NN"), Err(WireError::Malformed));
    }
}
