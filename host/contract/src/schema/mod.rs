//! JSON Schema, read for two purposes: to check arguments, and to write Python types.
//!
//! A schema comes from another party and arguments from a hostile program. So this works on [`Value`] itself, which
//! has bytes and big integers, and counts its steps, since a few `anyOf`s can make a full check exponential.
//! What it does not understand it lets pass: the tool has the last word.

mod check;
mod ecma;
mod parameters;
mod patterns;
#[cfg(test)]
mod tests;
mod types;

use std::sync::OnceLock;

use parameters::Parameters;
use patterns::Patterns;
use pysolate_abi::{Value, weight};
pub use types::Types;
pub(crate) use types::{Definition, one_line};

/// How many `$ref`s may follow one another.
const MAX_REFERENCES: usize = 16;
/// Looking through this many entries takes about as long as one step.
const ENTRIES_PER_STEP: usize = 64;

/// The JSON Schema of an object that holds a tool's arguments. A `type` may also be `"bytes"`.
#[derive(Debug)]
pub struct Schema {
    root: Value,
    parameters: Parameters,
    patterns: OnceLock<Patterns>,
}

impl Schema {
    #[doc(hidden)]
    pub fn new(root: Value) -> Self {
        Self { parameters: Parameters::of(&root), root, patterns: OnceLock::new() }
    }

    /// The schema as it was given.
    pub fn as_value(&self) -> &Value {
        &self.root
    }

    /// Whether a value fits the whole of it, as far as can be told.
    #[doc(hidden)]
    pub fn admits(&self, value: &Value) -> bool {
        self.checker().fault(&self.root, "", value, weight(value) / size_of::<Value>()).is_none()
    }

    /// Each property's key and whether it is required. The required ones come first.
    pub(crate) fn keys(&self) -> Vec<(&str, bool)> {
        let Parameters { keys, required, .. } = &self.parameters;
        let mut keys: Vec<_> = keys.iter().map(|key| (&**key, required.contains(key))).collect();
        keys.sort_by_key(|(_, required)| !required);
        keys
    }

    /// The schema of the parameter with this key.
    pub(crate) fn of(&self, key: &str) -> Option<&Value> {
        self.parameters.schemas.get(key)
    }

    /// The schema of keyword arguments beyond the parameters, if it takes any.
    pub(crate) fn of_others(&self) -> Option<&Value> {
        self.parameters.others.as_ref()
    }

    fn patterns(&self) -> &Patterns {
        self.patterns.get_or_init(|| Patterns::of(&self.root))
    }
}

/// What a schema's `$ref` names, if it is within `root`.
fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    follow(root, schema, &mut 0)
}

/// As [`target`]. It adds what it looks through to `scanned`.
fn follow<'a>(root: &'a Value, schema: &Value, scanned: &mut usize) -> Option<&'a Value> {
    let pointer =
        schema.get("$ref")?.as_str()?.strip_prefix('#').filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
    *scanned += pointer.len();
    pointer.split('/').skip(1).try_fold(root, |node, step| {
        *scanned += width(node);
        match node {
            Value::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => node.get(&step.replace("~1", "/").replace("~0", "~")),
        }
    })
}

/// The steps that it takes to read one schema, without those within it.
fn cost(root: &Value, schema: &Value) -> usize {
    let mut scanned = width(schema) + items(schema, "type").len() + entries(schema, "properties").len();
    follow(root, schema, &mut scanned);
    1 + scanned / ENTRIES_PER_STEP
}

fn width(node: &Value) -> usize {
    if let Value::Dict(entries) = node { entries.len() } else { 0 }
}

fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    (0..MAX_REFERENCES).fold(schema, |schema, _| target(root, schema).unwrap_or(schema))
}

fn items<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    if let Some(Value::List(items)) = schema.get(keyword) { items } else { &[] }
}

fn entries<'a>(schema: &'a Value, keyword: &str) -> &'a [(Value, Value)] {
    if let Some(Value::Dict(entries)) = schema.get(keyword) { entries } else { &[] }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    entries(schema, "properties").iter().filter_map(|(key, schema)| Some((key.as_str()?, schema)))
}

fn required_keys(schema: &Value) -> impl Iterator<Item = &str> {
    items(schema, "required").iter().filter_map(Value::as_str)
}

/// The values that `const` or `enum` allows.
fn choices(schema: &Value) -> &[Value] {
    schema.get("const").map_or(items(schema, "enum"), std::slice::from_ref)
}

/// The names in `type`, with OpenAPI's `nullable`.
fn type_names(schema: &Value) -> Vec<&str> {
    let single = schema.get("type").and_then(Value::as_str);
    let mut names: Vec<_> = single.into_iter().chain(items(schema, "type").iter().filter_map(Value::as_str)).collect();
    if !names.is_empty() && schema.get("nullable") == Some(&Value::Bool(true)) {
        names.push("null");
    }
    names
}

fn python_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "string" => "str",
        "integer" => "int",
        "number" => "float",
        "boolean" => "bool",
        "null" => "None",
        "array" => "list",
        "object" => "dict",
        "bytes" => "bytes",
        _ => return None,
    })
}

/// The schemas of an array's first items, and of the rest, in the spelling of any draft.
fn item_schemas(schema: &Value) -> (&[Value], Option<&Value>) {
    match schema.get("items") {
        Some(Value::List(first)) => (first, schema.get("additionalItems")),
        rest => (items(schema, "prefixItems"), rest),
    }
}
