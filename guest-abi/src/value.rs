//! Plain Python data, as the Host holds it.

use std::fmt::{self, Write};

use num_bigint::BigInt;

/// A tool's argument or result: Python's plain data. A tuple arrives as a list.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `None`.
    #[default]
    None,
    /// A `bool`.
    Bool(bool),
    /// An `int` that fits 64 bits.
    Int(i64),
    /// An `int` that does not fit 64 bits.
    BigInt(BigInt),
    /// A `float`, finite or not.
    Float(f64),
    /// A `str`.
    Str(String),
    /// A `bytes`.
    Bytes(Vec<u8>),
    /// A `list`.
    List(Vec<Value>),
    /// A `dict`, in insertion order. No key may be a list or a dict.
    Dict(Vec<(Value, Value)>),
}

impl Value {
    /// Builds a dict with string keys.
    pub fn dict<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Dict(entries.into_iter().map(|(key, value)| (Self::Str(key.into()), value)).collect())
    }

    /// The text, if this is a `str`.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The number, if this is an `int` that fits 64 bits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The entry under a string key, if this is a dict. As in Python, the last of equal keys counts.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Self::Dict(entries) = self else { return None };
        entries.iter().rev().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// The name of the Python type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Dict(_) => "dict",
        }
    }

    /// Whether this is a list or a dict.
    #[doc(hidden)]
    pub fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Dict(_))
    }
}

/// The bytes of memory that a value takes. That can be 32 times its encoding, so budgets for holding values use this.
pub fn weight(value: &Value) -> usize {
    let inner = match value {
        Value::BigInt(number) => number.bits().div_ceil(8) as usize,
        Value::Str(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.iter().map(weight).sum(),
        Value::Dict(entries) => entries.iter().map(|(key, item)| weight(key) + weight(item)).sum(),
        Value::None | Value::Bool(_) | Value::Int(_) | Value::Float(_) => 0,
    };
    size_of::<Value>() + inner
}

/// Whether a value's [`weight`] is at most `limit`. It looks at no more of the value than that.
pub fn weight_within(value: &Value, limit: usize) -> bool {
    fn left(room: usize, value: &Value) -> Option<usize> {
        let inner = || room.checked_sub(size_of::<Value>());
        match value {
            Value::List(items) => items.iter().try_fold(inner()?, left),
            Value::Dict(entries) => entries.iter().flat_map(|(key, item)| [key, item]).try_fold(inner()?, left),
            scalar => room.checked_sub(weight(scalar)),
        }
    }
    left(limit, value).is_some()
}

/// Writes the value as a Python literal. Numbers, `None` and booleans match Python's `repr` exactly.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Bool(flag) => f.write_str(if *flag { "True" } else { "False" }),
            Self::Int(number) => write!(f, "{number}"),
            Self::BigInt(number) => write!(f, "{number}"),
            Self::Float(number) => write_float(f, *number),
            Self::Str(text) => f.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?),
            Self::Bytes(bytes) => write!(f, "b'{}'", bytes.escape_ascii()),
            Self::List(items) => {
                f.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
                }
                f.write_char(']')
            }
            Self::Dict(entries) => {
                f.write_char('{')?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{key}: {value}", if index == 0 { "" } else { ", " })?;
                }
                f.write_char('}')
            }
        }
    }
}

fn write_float(f: &mut fmt::Formatter<'_>, number: f64) -> fmt::Result {
    if number.is_nan() {
        return f.write_str("nan");
    }
    // Rust and Python pick the same digits and switch to an exponent at the same sizes, but spell it differently.
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => write!(f, "{digits}e{exponent:+03}"),
        None => f.write_str(&text),
    }
}

macro_rules! conversions {
    ($($type:ty => $case:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$case(value.into())
            }
        }
    )*};
}

conversions!(bool => Bool, i64 => Int, f64 => Float, &str => Str, String => Str);

impl From<BigInt> for Value {
    fn from(number: BigInt) -> Self {
        i64::try_from(&number).map_or(Self::BigInt(number), Self::Int)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_python_prints_them() {
        let cases = [
            (1.0, "1.0"),
            (-0.0, "-0.0"),
            (0.0001, "0.0001"),
            (0.00001, "1e-05"),
            (1e15, "1000000000000000.0"),
            (1.5e16, "1.5e+16"),
            (1e300, "1e+300"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::NAN, "nan"),
        ];
        for (number, text) in cases {
            assert_eq!(Value::Float(number).to_string(), text);
        }
    }

    #[test]
    fn the_last_of_equal_keys_counts() {
        assert_eq!(Value::dict([("a", 1.into()), ("a", 2.into())]).get("a"), Some(&Value::Int(2)));
    }
}
