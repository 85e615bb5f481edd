//! Writes schemas as Python annotations.

use std::collections::{HashMap, HashSet};

use pysolate_abi::{Value, weight};

use super::{choices, cost, item_schemas, items, properties, python_type, required_keys, target, type_names};
use crate::names::{is_identifier, python_name};

/// One annotation takes this many steps at most. The rest is `Any`.
const MAX_STEPS: usize = 2000;
/// Spelling out choices that take this much memory counts as a step.
const CHOICE_BYTES_PER_STEP: usize = 256;
const MAX_DEPTH: usize = 32;
/// A note has the constraints of this many of a schema's parts.
const MAX_NOTED_PARTS: usize = 8;
const CONSTRAINTS: [(&str, &str); 11] = [
    ("format", "format"),
    ("minimum", ">="),
    ("exclusiveMinimum", ">"),
    ("maximum", "<="),
    ("exclusiveMaximum", "<"),
    ("multipleOf", "a multiple of"),
    ("minLength", "length >="),
    ("maxLength", "length <="),
    ("minItems", "items >="),
    ("maxItems", "items <="),
    ("pattern", "pattern"),
];
/// The stubs' own names, and the builtins that an API might name an object after.
const RESERVED: &str = "Any Literal NotRequired TypedDict ToolError Exception Warning ConnectionError PermissionError \
    TimeoutError TypeError ValueError";

/// A `TypedDict`.
#[derive(Debug)]
pub(crate) struct Definition {
    pub name: String,
    pub text: String,
    /// Each with whether it is required.
    pub keys: Vec<(String, bool)>,
    pub annotations: Vec<String>,
}

/// Gives annotations, and collects the `TypedDict`s that they name.
#[derive(Debug, Default)]
pub struct Types {
    /// Without this, every object is a plain `dict`.
    named: bool,
    /// Whether notes give formats and bounds.
    constraints: bool,
    taken: HashSet<String>,
    /// The last number given to each stem of a name.
    numbers: HashMap<String, usize>,
    /// By the address of the object's schema, which ends a recursion.
    seen: HashMap<usize, String>,
    /// By their hint and text, so that a model which many tools use is written once.
    shared: HashMap<String, String>,
    definitions: Vec<Definition>,
    steps: usize,
}

impl Types {
    /// Gives objects names, other than those in `taken`.
    pub(crate) fn named(taken: impl IntoIterator<Item = String>) -> Self {
        let taken = taken.into_iter().chain(RESERVED.split(' ').map(String::from)).collect();
        Self { named: true, taken, ..Self::plain(true) }
    }

    /// Writes every object as a `dict`.
    pub fn plain(constraints: bool) -> Self {
        Self { constraints, ..Self::default() }
    }

    /// One line of what an annotation cannot say of `schema`: its description, its format and its bounds.
    pub(crate) fn note(&self, root: &Value, schema: &Value) -> Option<String> {
        let (mut parts, mut rules) = (vec![("", schema)], Vec::new());
        for at in 0..if self.constraints { MAX_NOTED_PARTS } else { 0 } {
            let Some(&(each, part)) = parts.get(at) else { break };
            let tuple_length = Some(item_schemas(part).0.len() as i64).filter(|&length| length > 0);
            for (keyword, words) in CONSTRAINTS {
                let shown = match part.get(keyword) {
                    Some(Value::Str(text)) if !matches!(&**text, "int32" | "int64" | "float" | "double") => {
                        text.clone()
                    }
                    Some(Value::Float(number)) => number.to_string(),
                    // A tuple's annotation gives its length.
                    Some(Value::Int(count)) if keyword.ends_with("Items") && Some(*count) == tuple_length => continue,
                    Some(Value::Int(number)) => number.to_string(),
                    _ => continue,
                };
                rules.push(format!("{each}{words} {}", one_line(&shown)));
            }
            let alternatives = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| items(part, keyword));
            let inner = target(root, part).into_iter().chain(alternatives).map(|inner| (each, inner));
            parts.extend(inner.chain(part.get("items").map(|item| ("each ", item))).take(MAX_NOTED_PARTS));
        }
        rules.dedup();
        let rules = (!rules.is_empty()).then(|| format!("({})", rules.join(", ")));
        let description = schema.get("description").and_then(Value::as_str).map(one_line);
        description.into_iter().chain(rules).reduce(|description, rules| format!("{description} {rules}"))
    }

    /// The `TypedDict`s named since the last call.
    pub(crate) fn take_definitions(&mut self) -> Vec<Definition> {
        std::mem::take(&mut self.definitions)
    }

    /// The annotation for `schema`, a part of `root`. `hint` names an object that no `$ref` names.
    pub(crate) fn annotation(&mut self, root: &Value, schema: &Value, hint: &str) -> String {
        self.steps = 0;
        self.union(root, schema, hint, 0)
    }

    fn union(&mut self, root: &Value, schema: &Value, hint: &str, depth: usize) -> String {
        let mut members = Vec::new();
        self.members(root, schema, hint, depth, &mut members);
        let mut once = HashSet::new();
        members.retain(|member| once.insert(member.clone()));
        if members.is_empty() || once.contains("Any") { "Any".into() } else { members.join(" | ") }
    }

    fn members(&mut self, root: &Value, schema: &Value, hint: &str, depth: usize, found: &mut Vec<String>) {
        let choices = choices(schema);
        if self.steps <= MAX_STEPS {
            self.steps += cost(root, schema) + choices.iter().map(weight).sum::<usize>() / CHOICE_BYTES_PER_STEP;
        }
        if self.steps > MAX_STEPS || depth > MAX_DEPTH {
            return found.push("Any".into());
        }
        let literal = |choice: &Value| matches!(choice, Value::Str(_) | Value::Int(_) | Value::Bool(_) | Value::None);
        let alternatives = [items(schema, "anyOf"), items(schema, "oneOf"), items(schema, "allOf")];
        let mut names = type_names(schema);
        if names.is_empty() && schema.get("properties").is_some() {
            names.push("object");
        }
        if !choices.is_empty() && choices.iter().all(literal) {
            found.push(format!("Literal[{}]", choices.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")));
        } else if let Some(named) = target(root, schema) {
            let name = schema.get("$ref").and_then(Value::as_str).and_then(|pointer| pointer.rsplit_once('/'));
            self.members(root, named, name.map_or(hint, |(_, name)| name), depth + 1, found);
        } else if !names.is_empty() {
            for name in names {
                found.push(match name {
                    "array" => self.list(root, schema, hint, depth + 1),
                    "object" => self.object(root, schema, hint, depth + 1),
                    _ => python_type(name).unwrap_or("Any").into(),
                });
            }
        } else if let [any @ [_, ..], ..] | [_, any @ [_, ..], _] | [_, _, any @ [_]] = alternatives {
            any.iter().for_each(|alternative| self.members(root, alternative, hint, depth + 1, found));
        } else {
            found.push("Any".into());
        }
    }

    fn list(&mut self, root: &Value, schema: &Value, hint: &str, depth: usize) -> String {
        let (first, rest) = item_schemas(schema);
        let mut item = |schema| self.union(root, schema, &format!("{hint}_item"), depth);
        match (first, rest) {
            ([], Some(rest)) => format!("list[{}]", item(rest)),
            ([], None) => "list[Any]".into(),
            _ => format!("tuple[{}]", first.iter().map(item).collect::<Vec<_>>().join(", ")),
        }
    }

    fn object(&mut self, root: &Value, schema: &Value, hint: &str, depth: usize) -> String {
        if properties(schema).next().is_none() {
            let values = schema.get("additionalProperties").map(|values| self.union(root, values, hint, depth));
            return format!("dict[str, {}]", values.as_deref().unwrap_or("Any"));
        }
        let address = std::ptr::from_ref(schema).addr();
        if !self.named {
            return "dict[str, Any]".into();
        } else if let Some(name) = self.seen.get(&address) {
            return name.clone();
        }
        // A reference means the same in all the roots that have one `$id`.
        let id = root.get("$id").and_then(Value::as_str);
        let text = format!("{id:?} {hint} {schema}");
        if let Some(name) = self.shared.get(&text).filter(|_| id.is_some() || !text.contains("\"$ref\"")) {
            return name.clone();
        }
        let name = self.fresh_name(hint);
        self.seen.insert(address, name.clone());
        self.shared.insert(text, name.clone());

        let plain = properties(schema).all(|(key, _)| is_identifier(key) && !key.starts_with("__"));
        let required: HashSet<_> = required_keys(schema).collect();
        let (mut lines, mut keys, mut annotations) = (Vec::new(), Vec::new(), Vec::new());
        for (key, field) in properties(schema) {
            let mut annotation = self.union(root, field, &format!("{name}_{key}"), depth);
            if !required.contains(key) {
                annotation = format!("NotRequired[{annotation}]");
            }
            keys.push((key.to_owned(), required.contains(key)));
            annotations.push(annotation.clone());
            let note = self.note(root, field).map(|note| format!("  # {note}")).unwrap_or_default();
            lines.push(match plain {
                true => format!("    {key}: {annotation}{note}\n"),
                false => format!("    {}: {},{note}\n", Value::from(key), Value::from(annotation)),
            });
        }
        let text = match plain {
            true => format!("class {name}(TypedDict):\n{}", lines.concat()),
            false => format!("{name} = TypedDict(\"{name}\", {{\n{}}})\n", lines.concat()),
        };
        self.definitions.push(Definition { name: name.clone(), text, keys, annotations });
        name
    }

    fn fresh_name(&mut self, hint: &str) -> String {
        let words = hint.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let stem = python_name(&words.map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>());
        let (number, mut name) = (self.numbers.entry(stem.clone()).or_insert(1), stem.clone());
        while !self.taken.insert(name.clone()) {
            *number += 1;
            name = format!("{stem}{number}");
        }
        name
    }
}

/// Text that can stand in a comment.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
