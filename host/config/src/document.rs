//! Settings as a tree, whether they come from a file or from an embedder's values.

use pysolate_abi::{BigInt, Value};
use toml::de::DeValue;

/// A value, with its key and its place in the file. An item of a list has the list's key.
pub(crate) struct Node {
    pub key: String,
    pub at: usize,
    pub data: Data,
}

pub(crate) enum Data {
    Scalar(Value),
    List(Vec<Node>),
    /// In the file's order.
    Table(Vec<Node>),
}

impl Node {
    pub fn of_toml(key: &str, at: usize, value: &DeValue<'_>) -> Self {
        let data = match value {
            DeValue::String(text) => Data::Scalar((**text).into()),
            DeValue::Boolean(flag) => Data::Scalar((*flag).into()),
            DeValue::Float(number) => Data::Scalar(number.as_str().parse().map_or(Value::None, Value::Float)),
            DeValue::Integer(number) => {
                Data::Scalar(BigInt::parse_bytes(number.as_str().as_bytes(), number.radix()).unwrap_or_default().into())
            }
            DeValue::Datetime(_) => Data::Scalar(Value::None),
            DeValue::Array(items) => {
                Data::List(items.iter().map(|it| Self::of_toml(key, it.span().start, it.get_ref())).collect())
            }
            DeValue::Table(table) => {
                let entries =
                    table.iter().map(|(key, it)| Self::of_toml(key.get_ref(), key.span().start, it.get_ref()));
                let mut entries: Vec<_> = entries.collect();
                entries.sort_by_key(|entry| entry.at);
                Data::Table(entries)
            }
        };
        Self { key: key.into(), at, data }
    }

    /// A key whose value is `None` is left out.
    pub fn of_value(key: &str, value: &Value) -> Self {
        let entry = |(key, value): &(Value, Value)| {
            (*value != Value::None).then(|| Self::of_value(key.as_str().unwrap_or_default(), value))
        };
        let data = match value {
            Value::List(items) => Data::List(items.iter().map(|item| Self::of_value(key, item)).collect()),
            Value::Dict(entries) => Data::Table(entries.iter().filter_map(entry).collect()),
            scalar => Data::Scalar(scalar.clone()),
        };
        Self { key: key.into(), at: 0, data }
    }
}
