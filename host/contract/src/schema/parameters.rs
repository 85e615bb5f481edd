//! Finds a tool's parameters in its schema, also where the root is made of several schemas.

use std::collections::{HashMap, HashSet};

use pysolate_abi::Value;

use super::{entries, items, properties, required_keys, resolve, target};

/// How many schemas of one root are looked into, and how deeply. A `$ref` can make their number exponential.
const MAX_PARTS: usize = 256;
const MAX_DEPTH: usize = 16;

/// The keys that an object may have.
#[derive(Debug, Default)]
pub(super) struct Parameters {
    /// In the order written.
    pub keys: Vec<String>,
    pub required: HashSet<String>,
    pub schemas: HashMap<String, Value>,
    /// The schema of keys other than these, if the object asks for such.
    pub others: Option<Value>,
    /// Whether some rule spans several keys, so that the arguments must also be checked together.
    pub composite: bool,
}

#[derive(Default)]
struct Search<'a> {
    keys: Vec<&'a str>,
    /// For each key, the schemas that always apply, and those of alternatives.
    schemas: HashMap<&'a str, [Vec<&'a Value>; 2]>,
    others: Option<&'a Value>,
    seen: HashMap<*const Value, HashSet<&'a str>>,
}

impl Parameters {
    pub fn of(root: &Value) -> Self {
        let (mut search, object) = (Search::default(), resolve(root, root));
        let required = search.visit(root, root, true, 0).into_iter().map(str::to_owned).collect();
        let either = |all: &[&Value]| Value::dict([("anyOf", all.iter().copied().cloned().collect())]);
        let schemas = search.schemas.iter().filter_map(|(key, [certain, possible])| {
            let schema = match (&certain[..], &possible[..]) {
                ([], []) => return None,
                ([first, ..], _) | ([], [first]) => (*first).clone(),
                ([], all) => either(all),
            };
            Some(((*key).to_owned(), schema))
        });
        let composite = ["allOf", "anyOf", "oneOf"].iter().any(|keyword| !items(object, keyword).is_empty());
        let is_bare = !composite && object.get("type").and_then(Value::as_str) == Some("object") && {
            ["properties", "additionalProperties"].iter().all(|keyword| object.get(keyword).is_none())
        };
        let others = search.others.cloned().or(is_bare.then_some(Value::Bool(true)));
        let keys = search.keys.iter().map(|key| (*key).to_owned()).collect();
        Self { keys, required, schemas: schemas.collect(), others, composite }
    }
}

impl<'a> Search<'a> {
    /// Gives the keys that `schema` always requires.
    fn visit(&mut self, root: &'a Value, schema: &'a Value, certain: bool, depth: usize) -> HashSet<&'a str> {
        if let Some(required) = self.seen.get(&(schema as _)) {
            return required.clone();
        } else if self.seen.len() >= MAX_PARTS || depth > MAX_DEPTH {
            return HashSet::new();
        }
        self.seen.insert(schema, HashSet::new());
        let listed = properties(schema).map(|(key, own)| (key, Some(own)));
        for (key, own) in listed.chain(required_keys(schema).map(|key| (key, None))) {
            let known = self.schemas.entry(key).or_insert_with(|| {
                self.keys.push(key);
                Default::default()
            });
            known[usize::from(!certain)].extend(own);
        }
        let patterned = (!entries(schema, "patternProperties").is_empty()).then_some(&Value::Bool(true));
        let others = schema.get("additionalProperties").filter(|others| **others != Value::Bool(false));
        self.others = self.others.or(patterned).or(others);

        let mut required: HashSet<_> = required_keys(schema).collect();
        for part in target(root, schema).into_iter().chain(items(schema, "allOf")) {
            required.extend(self.visit(root, part, certain, depth + 1));
        }
        for keyword in ["anyOf", "oneOf"] {
            let arms = items(schema, keyword).iter().map(|arm| self.visit(root, arm, false, depth + 1));
            required.extend(arms.reduce(|common, arm| &common & &arm).unwrap_or_default());
        }
        let dependent = entries(schema, "dependentSchemas").iter().map(|(_, part)| part);
        for part in ["then", "else"].into_iter().filter_map(|keyword| schema.get(keyword)).chain(dependent) {
            self.visit(root, part, false, depth + 1);
        }
        self.seen.insert(schema, required.clone());
        required
    }
}
