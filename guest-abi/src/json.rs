//! Values as JSON. Key order and integers of any size survive in both directions.

use std::borrow::Cow;
use std::collections::HashSet;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, JsonValue, Peek};
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{MAX_DEPTH, Value};

const TOO_DEEP: JiterErrorType = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);

/// Why text is not JSON, or a value has no JSON form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

impl Value {
    /// Parses JSON as Python's `json.loads` does, except that half of a surrogate pair becomes U+FFFD.
    pub fn from_json(text: &[u8]) -> Result<Self, JsonError> {
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        parse(text).or_else(|_| parse(&without_lone_surrogates(text)))
    }

    /// Writes JSON, and refuses what JSON cannot hold: bytes, floats that are not finite, and keys that it would
    /// spell alike.
    pub fn to_json(&self) -> Result<String, JsonError> {
        serde_json::to_string(&Json { value: self, strict: true }).map_err(|error| JsonError(error.to_string()))
    }
}

/// Serialises for a report: what JSON cannot hold appears as its Python literal, in a string. A key that would be
/// spelled like another is followed by its type, as in `"1 (int)"`.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Json { value: self, strict: false }.serialize(serializer)
    }
}

struct Json<'a> {
    value: &'a Value,
    strict: bool,
}

impl<'a> Json<'a> {
    fn of(&self, value: &'a Value) -> Self {
        Self { value, strict: self.strict }
    }

    /// Spells each key as `json.dumps` does, but no two alike.
    fn keys<E: Error>(&self, entries: &'a [(Value, Value)]) -> Result<Vec<Cow<'a, str>>, E> {
        let mut taken: Option<HashSet<Cow<'a, str>>> = None;
        let spell = |key: &'a Value| {
            let plain = match key {
                Value::Str(text) => return Ok(text.into()),
                Value::None => "null".into(),
                Value::Bool(flag) => flag.to_string(),
                Value::Bytes(_) if self.strict => return Err(E::custom("JSON cannot hold bytes as a key; decode it")),
                other => other.to_string(),
            };
            let texts = || entries.iter().filter_map(|(key, _)| key.as_str().map(Cow::from)).collect();
            let taken = taken.get_or_insert_with(texts);
            let mut spelled = Cow::from(plain.clone());
            if self.strict && taken.contains(&spelled) {
                return Err(E::custom(format!("JSON would spell two keys of one dict as {plain:?}; use str keys")));
            }
            // Only NaN can meet its like more than once, and counting from the size keeps that linear.
            let mut numbers = [None].into_iter().chain((taken.len()..).map(Some));
            while !taken.insert(spelled.clone()) {
                let number = numbers.next().flatten().map(|number| format!(" {number}")).unwrap_or_default();
                spelled = format!("{plain} ({}{number})", key.type_name()).into();
            }
            Ok(spelled)
        };
        entries.iter().map(|(key, _)| key).map(spell).collect()
    }
}

impl schemars::JsonSchema for Value {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({})
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::None => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Int(number) => serializer.serialize_i64(*number),
            Value::BigInt(number) => {
                RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(serializer)
            }
            Value::Float(number) if number.is_finite() => serializer.serialize_f64(*number),
            Value::Str(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items.iter().map(|item| self.of(item))),
            Value::Dict(entries) => {
                let items = entries.iter().map(|(_, item)| self.of(item));
                serializer.collect_map(self.keys::<S::Error>(entries)?.into_iter().zip(items))
            }
            other if !self.strict => serializer.collect_str(other),
            Value::Bytes(_) => Err(S::Error::custom("JSON cannot hold bytes; decode them, or use base64")),
            other => Err(S::Error::custom(format!("JSON cannot hold the float {other}; pass None or a string"))),
        }
    }
}

fn parse(text: &[u8]) -> Result<Value, JsonError> {
    let mut reader = Jiter::new(text).with_allow_inf_nan();
    let value = reader.peek().and_then(|next| read(&mut reader, next, MAX_DEPTH));
    value.and_then(|value| reader.finish().map(|()| value)).map_err(|error| {
        JsonError(match error.error_type {
            TOO_DEEP => format!("it is nested more than {MAX_DEPTH} levels deep"),
            _ => error.description(&reader),
        })
    })
}

/// Builds the value as it reads. jiter's own tree would take up to a hundred times the text's size.
fn read(reader: &mut Jiter<'_>, next: Peek, levels: usize) -> Result<Value, JiterError> {
    Ok(match next {
        Peek::Array | Peek::Object if levels == 0 => {
            return Err(JiterError { error_type: TOO_DEEP, index: reader.current_index() });
        }
        Peek::Array => {
            let (mut items, mut more) = (Vec::new(), reader.known_array()?);
            while let Some(next) = more {
                items.push(read(reader, next, levels - 1)?);
                more = reader.array_step()?;
            }
            items.shrink_to_fit();
            Value::List(items)
        }
        Peek::Object => {
            let (mut entries, mut more) = (Vec::new(), reader.known_object()?.map(Value::from));
            while let Some(key) = more {
                let next = reader.peek()?;
                entries.push((key, read(reader, next, levels - 1)?));
                more = reader.next_key()?.map(Value::from);
            }
            entries.shrink_to_fit();
            Value::Dict(entries)
        }
        Peek::String => reader.known_str()?.into(),
        _ => match reader.known_value(next)? {
            JsonValue::Bool(flag) => Value::Bool(flag),
            JsonValue::Int(number) => Value::Int(number),
            JsonValue::BigInt(number) => number.into(),
            JsonValue::Float(number) => Value::Float(number),
            _ => Value::None,
        },
    })
}

/// Services that cut text by UTF-16 length leave such escapes in otherwise good JSON.
fn without_lone_surrogates(text: &[u8]) -> Vec<u8> {
    let unit = |text: &[u8], at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut fixed = text.to_vec();
    let mut at = 0;
    while at < text.len() {
        at += match (unit(text, at), unit(text, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                fixed[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ if text[at] == b'\\' => 2,
            _ => 1,
        };
    }
    fixed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_and_big_integers_survive() {
        let text = r#"{"z":123456789012345678901234567890,"a":[1.5,null,true,"é"]}"#;
        assert_eq!(Value::from_json(text.as_bytes()).unwrap().to_json().unwrap(), text);
    }

    #[test]
    fn a_bom_and_half_a_surrogate_pair_are_read() {
        let text = [&b"\xef\xbb\xbf"[..], br#""\ud83e\udd80 \\ud83e \ud83e""#].concat();
        assert_eq!(Value::from_json(&text), Ok("🦀 \\ud83e \u{fffd}".into()));
    }

    #[test]
    fn what_json_cannot_hold_is_refused_or_shown_as_a_literal() {
        let value = Value::List(vec![Value::Bytes(b"a\n".to_vec()), f64::NAN.into()]);
        assert!(value.to_json().unwrap_err().to_string().contains("bytes"));
        assert_eq!(serde_json::to_string(&value).unwrap(), r#"["b'a\\n'","nan"]"#);
    }

    #[test]
    fn keys_that_json_would_spell_alike_lose_no_entry() {
        let value = Value::Dict(vec![(1.into(), "a".into()), ("1".into(), "b".into()), (2.into(), "c".into())]);
        assert_eq!(serde_json::to_string(&value).unwrap(), r#"{"1 (int)":"a","1":"b","2":"c"}"#);
        assert!(value.to_json().unwrap_err().to_string().contains("two keys"));
        let nans = Value::Dict(vec![(f64::NAN.into(), Value::None); 1000]);
        assert_eq!(serde_json::to_value(&nans).unwrap().as_object().unwrap().len(), 1000);
    }

    #[test]
    fn deep_json_is_refused() {
        assert!(Value::from_json("[".repeat(100_000).as_bytes()).unwrap_err().to_string().contains("nested"));
    }
}
