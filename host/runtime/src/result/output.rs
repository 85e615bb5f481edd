//! What a program shows with `display`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pysolate_abi::{Value, weight};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

const MAX_TYPE: usize = 255;
/// What one form takes beyond its contents.
const FORM_OVERHEAD: usize = 256;

/// One thing in all its forms, by their MIME types, as Jupyter has it. In JSON, bytes are base64.
/// The program chose all of it, so never put its HTML or SVG into a page as it is.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
pub struct Output(pub BTreeMap<String, Value>);

impl Output {
    /// Text has a `str`, a JSON type any plain data, and other types a `str` or `bytes`.
    pub(crate) fn decode(bundle: &[u8]) -> Option<Self> {
        let Ok(Value::Dict(forms)) = Value::decode(bundle) else { return None };
        let is_name =
            |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"+-._".contains(&it));
        let check = |(kind, data): (Value, Value)| {
            let Value::Str(kind) = kind else { return None };
            let fits = match data {
                Value::Str(_) => true,
                Value::Bytes(_) => !kind.starts_with("text/"),
                _ => kind.ends_with("/json") || kind.ends_with("+json"),
            };
            let is_type = kind.split_once('/').is_some_and(|(left, right)| is_name(left) && is_name(right));
            (fits && is_type && kind.len() <= MAX_TYPE).then_some((kind, data))
        };
        forms.into_iter().map(check).collect::<Option<BTreeMap<_, _>>>().filter(|forms| !forms.is_empty()).map(Self)
    }

    /// Its `text/plain`, or else the types that it has.
    pub fn text(&self) -> String {
        let types = || format!("<{}>", self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", "));
        self.0.get("text/plain").and_then(Value::as_str).map_or_else(types, str::to_owned)
    }

    /// Roughly the memory that it holds.
    pub(crate) fn weight(&self) -> usize {
        self.0.iter().map(|(kind, data)| FORM_OVERHEAD + kind.len() + weight(data)).sum()
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(kind, data)| match data {
            Value::Bytes(bytes) => (kind, Cow::Owned(BASE64_STANDARD.encode(bytes).into())),
            data => (kind, Cow::Borrowed(data)),
        }))
    }
}
