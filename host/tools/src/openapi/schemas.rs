//! Copies a document's schemas into one that stands alone, in one dialect and of a bounded size.
//!
//! Invariant: what does not fit becomes a schema that admits anything, so no valid argument is refused.

use std::collections::{HashMap, HashSet, VecDeque};

use pysolate_abi::Value;
use serde_json::Value as Json;

use super::document::{Document, cut, entries, list};

const MAX_DEPTH: usize = 24;
const MAX_DESCRIPTION: usize = 500;
/// Copying this many bytes of text counts as one node.
const BYTES_PER_NODE: usize = 128;
const COMBINED: [&str; 3] = ["allOf", "anyOf", "oneOf"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Request,
    /// A request in which files can stand.
    Upload,
    Response,
}

pub(super) struct Schemas<'a> {
    document: &'a Document,
    pub purpose: Use,
    /// How many more nodes may be copied.
    pub room: usize,
    /// The name in `$defs` for each reference.
    names: HashMap<&'a str, String>,
    taken: HashSet<String>,
    wanted: VecDeque<(String, &'a Json)>,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(document: &'a Document, purpose: Use, room: usize) -> Self {
        let (names, taken, wanted) = Default::default();
        Self { document, purpose, room, names, taken, wanted }
    }

    /// Adds to `root` the definitions that the copies refer to, the nearest first, until they have `nodes`.
    /// `id` names the document.
    pub(super) fn finish(&mut self, mut root: Value, id: &str, nodes: usize) -> Result<Value, String> {
        let (mut definitions, enough) = (Vec::new(), self.room.saturating_sub(nodes));
        while let Some((name, schema)) = self.wanted.pop_front().filter(|_| self.room > enough) {
            definitions.push((name, self.copy(schema)?));
        }
        if let (Value::Dict(keywords), false) = (&mut root, definitions.is_empty()) {
            keywords.extend([("$id".into(), id.into()), ("$defs".into(), Value::dict(definitions))]);
        }
        Ok(root)
    }

    pub(super) fn copy(&mut self, schema: &'a Json) -> Result<Value, String> {
        self.copy_at(schema, 0)
    }

    fn copy_at(&mut self, schema: &'a Json, depth: usize) -> Result<Value, String> {
        if let Json::Bool(admits) = schema {
            return Ok((*admits).into());
        } else if depth > MAX_DEPTH || !self.spend(0) {
            return Ok(Value::Dict(Vec::new()));
        }
        let mut copy =
            if self.purpose == Use::Upload && is_file(schema) { file() } else { self.keywords(schema, depth)? };
        // In 3.0 this also speaks for the parts.
        if schema["nullable"] == true && COMBINED.iter().chain(&["$ref", "enum"]).any(|key| schema.get(key).is_some()) {
            copy = vec![("anyOf", Value::List(vec![Value::dict(copy), of_type("null")]))];
        }
        let description = schema["description"].as_str().map(|text| cut(text, MAX_DESCRIPTION));
        copy.extend(description.filter(|text| self.spend(text.len())).map(|text| ("description", text.into())));
        Ok(Value::dict(copy))
    }

    fn keywords(&mut self, schema: &'a Json, depth: usize) -> Result<Vec<(&'a str, Value)>, String> {
        let mut copy = Vec::new();
        for (keyword, value) in entries(schema) {
            let copied = match (keyword.as_str(), value) {
                ("$ref", Json::String(reference)) => self.reference(reference)?,
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Json::Array(parts)) if parts.len() <= self.room => {
                    Some(parts.iter().map(|part| self.copy_at(part, depth + 1)).collect::<Result<_, _>>()?)
                }
                ("items" | "additionalProperties", Json::Object(_) | Json::Bool(_)) if self.is_whole(schema) => {
                    Some(self.copy_at(value, depth + 1)?)
                }
                ("properties", Json::Object(fields)) if fields.len() <= self.room => {
                    let copied = fields.iter().map(|(key, field)| Ok((key, self.copy_at(field, depth + 1)?)));
                    Some(Value::dict(copied.collect::<Result<Vec<_>, String>>()?))
                }
                ("required", Json::Array(keys)) if keys.len() <= self.room => {
                    let keys = keys.iter().filter_map(Json::as_str);
                    Some(keys.filter(|key| !self.is_absent(&schema["properties"][key])).collect())
                }
                ("minimum" | "maximum", Json::Number(_)) => {
                    let exclusive = if keyword == "minimum" { "exclusiveMinimum" } else { "exclusiveMaximum" };
                    copy.extend(
                        self.plain(value)
                            .map(|it| (if schema[exclusive] == true { exclusive } else { keyword.as_str() }, it)),
                    );
                    None
                }
                ("exclusiveMinimum" | "exclusiveMaximum", Json::Number(_)) => self.plain(value),
                // YAML reads `1` and `true` in a list of strings as other types.
                ("enum", Json::Array(items)) if schema["type"] == "string" => {
                    let text = |item: &Json| {
                        if item.is_number() || item.is_boolean() { item.to_string().into() } else { item.clone() }
                    };
                    self.plain(&items.iter().map(text).collect())
                }
                ("type" | "enum" | "const" | "default" | "format" | "pattern" | "multipleOf" | "nullable", _) => {
                    self.plain(value)
                }
                ("minLength" | "maxLength" | "minItems" | "maxItems", _) => self.plain(value),
                _ => None,
            };
            copy.extend(copied.map(|copied| (keyword.as_str(), copied)));
        }
        if copy.iter().all(|(keyword, _)| *keyword != "properties") && schema.get("properties").is_some() {
            copy.retain(|(keyword, _)| *keyword != "additionalProperties");
        }
        Ok(copy)
    }

    /// Whether the keywords that are copied are all that say which items or keys it has.
    fn is_whole(&self, schema: &Json) -> bool {
        schema.get("patternProperties").is_none() && list(&schema["prefixItems"]).len() <= self.room
    }

    /// Whether a property is only for the other direction.
    pub(super) fn is_absent(&self, property: &Json) -> bool {
        let keyword = if self.purpose == Use::Response { "writeOnly" } else { "readOnly" };
        property[keyword] == true || self.document.resolve(property).is_ok_and(|named| named[keyword] == true)
    }

    fn reference(&mut self, reference: &'a str) -> Result<Option<Value>, String> {
        let Some(target) = self.document.target(reference)? else { return Ok(None) };
        let name = self.names.entry(reference).or_insert_with(|| {
            let last = cut(reference.rsplit('/').next().unwrap_or_default(), 100);
            let mut name = last.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            while !self.taken.insert(name.clone()) {
                name = format!("{name}_{}", self.taken.len());
            }
            self.wanted.push_back((name.clone(), target));
            name
        });
        Ok(Some(format!("#/$defs/{name}").into()))
    }

    fn plain(&mut self, value: &Json) -> Option<Value> {
        if let Some(text) = value.as_str() {
            return self.spend(text.len() + 2).then(|| text.into());
        }
        let text = (self.room > 0).then(|| value.to_string()).filter(|text| self.spend(text.len()))?;
        Value::from_json(text.as_bytes()).ok().filter(|value| value.encode_nested(2 * MAX_DEPTH + 8).is_ok())
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let had_room = self.room > bytes / BYTES_PER_NODE;
        self.room = self.room.saturating_sub(if bytes == 0 { 1 } else { bytes / BYTES_PER_NODE });
        had_room
    }
}

pub(super) fn is_file(schema: &Json) -> bool {
    let is_unencoded = schema.get("contentMediaType").is_some() && schema.get("contentEncoding").is_none();
    schema["format"] == "binary" || schema["type"] == "file" || is_unencoded
}

pub(super) fn of_type(name: &str) -> Value {
    Value::dict([("type", name.into())])
}

fn file() -> Vec<(&'static str, Value)> {
    let named = Value::dict([
        ("type", "array".into()),
        ("prefixItems", Value::List(vec![of_type("string"), of_type("bytes")])),
    ]);
    vec![("anyOf", Value::List(vec![of_type("bytes"), of_type("string"), named]))]
}
