//! What an array's bytes mean: a plain numeric type, a shape and an order.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::NpyError;

/// numpy's own limit.
pub(crate) const MAX_DIMENSIONS: usize = 64;

/// Each type's name in numpy, its kind, and its size in bytes.
const TYPES: [(&str, char, u8); 16] = [
    ("bool", 'b', 1),
    ("int8", 'i', 1),
    ("int16", 'i', 2),
    ("int32", 'i', 4),
    ("int64", 'i', 8),
    ("uint8", 'u', 1),
    ("uint16", 'u', 2),
    ("uint32", 'u', 4),
    ("uint64", 'u', 8),
    ("float16", 'f', 2),
    ("float32", 'f', 4),
    ("float64", 'f', 8),
    ("float128", 'f', 16),
    ("complex64", 'c', 8),
    ("complex128", 'c', 16),
    ("complex256", 'c', 32),
];

/// A boolean, integer, float or complex type, with its byte order. It displays as numpy's `dtype.str`.
///
/// It parses from that form (`"<i8"`, `">f4"`, `"|b1"`), or from a name (`"int64"`), which means little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dtype {
    order: char,
    kind: char,
    size: u8,
}

impl Dtype {
    fn new(big_endian: bool, kind: char, size: u8) -> Self {
        let order = match (size, big_endian) {
            (1, _) => '|',
            (_, true) => '>',
            (_, false) => '<',
        };
        Self { order, kind, size }
    }

    /// Takes only the spelling that numpy writes in a file.
    pub(crate) fn from_descr(descr: &str) -> Result<Self, NpyError> {
        let mut all = TYPES.iter().map(|&(_, kind, size)| Self::new(descr.starts_with('>'), kind, size));
        all.find(|dtype| dtype.to_string() == descr).ok_or(NpyError::Dtype)
    }
}

impl FromStr for Dtype {
    type Err = NpyError;

    fn from_str(text: &str) -> Result<Self, NpyError> {
        let named = TYPES.iter().find(|(name, ..)| *name == text);
        named.map_or_else(|| Self::from_descr(text), |&(_, kind, size)| Ok(Self::new(false, kind, size)))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.order, self.kind, self.size)
    }
}

impl Serialize for Dtype {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An array without its body.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Schema {
    /// The type of its items.
    #[schemars(with = "String")]
    pub dtype: Dtype,
    /// Its length along each axis. A 0-d array has no axes, and one item.
    pub shape: Vec<u64>,
    /// Whether the first index varies fastest.
    pub fortran_order: bool,
}

impl Schema {
    /// A schema from its parts.
    pub fn new(dtype: Dtype, shape: impl Into<Vec<u64>>, fortran_order: bool) -> Self {
        Self { dtype, shape: shape.into(), fortran_order }
    }

    /// The size of the body, if a guest's numpy can make such an array.
    pub fn bytes(&self) -> Result<u64, NpyError> {
        // numpy bounds the other axes of an empty array too.
        let mut axes = self.shape.iter().filter(|&&length| length > 0);
        let extent = axes.try_fold(u64::from(self.dtype.size), |bytes, &length| bytes.checked_mul(length));
        let extent = extent.filter(|&bytes| bytes <= i32::MAX as u64 && self.shape.len() <= MAX_DIMENSIONS);
        extent.map(|bytes| if self.shape.contains(&0) { 0 } else { bytes }).ok_or(NpyError::Shape)
    }
}
