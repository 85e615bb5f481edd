//! Checks a call's arguments against their schema, and says what is wrong in terms that a model can repair from.

use std::cmp::Ordering;

use pysolate_abi::Value;

use super::{Schema, choices, cost, item_schemas, items, properties, python_type, target, type_names};

/// Steps for one argument: this many, and a few more for each of its bytes.
const BASE_STEPS: usize = 10_000;
const STEPS_PER_BYTE: usize = 4;
/// The work of matching patterns in one call: this much, and more for each byte of its arguments.
const BASE_MATCHING: usize = 1 << 23;
const MATCHING_PER_BYTE: usize = 64;
const MAX_DEPTH: usize = 128;
const MAX_SHOWN: usize = 60;
const MAX_LISTED: usize = 30;

/// A part of an argument that does not fit.
struct Misfit {
    /// The subscripts that lead to it, innermost first.
    path: Vec<String>,
    problem: Problem,
}

enum Problem {
    /// It is not one of these kinds of value, but this.
    Kind(Vec<String>, String),
    Other(String),
}

/// Why a check ended early.
enum Stop {
    Misfit(Misfit),
    /// It would take too long to tell.
    Spent,
}

type Checked = Result<(), Stop>;

fn refuse(problem: Problem) -> Checked {
    Err(Stop::Misfit(Misfit { path: Vec::new(), problem }))
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { refuse(Problem::Other(problem())) }
}

impl Schema {
    /// A checker for the arguments of one call.
    pub(crate) fn checker(&self) -> Checker<'_> {
        Checker { schema: self, steps: 0, matching: BASE_MATCHING }
    }
}

pub(crate) struct Checker<'a> {
    schema: &'a Schema,
    steps: usize,
    matching: usize,
}

impl Checker<'_> {
    /// What is wrong with the argument `name`, by its `own` part of the schema. `size` bounds its encoding.
    pub(crate) fn fault(&mut self, own: &Value, name: &str, value: &Value, size: usize) -> Option<String> {
        self.steps = BASE_STEPS + size * STEPS_PER_BYTE;
        self.matching += size * MATCHING_PER_BYTE;
        let Err(Stop::Misfit(Misfit { path, problem })) = self.check(own, value, 0) else { return None };
        let place = match &path[..] {
            [] => format!("'{name}'"),
            _ => path.iter().rev().fold(name.to_owned(), |place, step| format!("{place}[{step}]")),
        };
        Some(match problem {
            Problem::Kind(wanted, found) => format!("argument {place} must be {}, not {found}", either(wanted)),
            Problem::Other(problem) => format!("argument {place} {problem}"),
        })
    }

    /// What is wrong with the arguments together, where the root is made of several schemas.
    pub(crate) fn joint_fault(&mut self, arguments: impl FnOnce() -> Value, size: usize) -> Option<String> {
        let Schema { root, parameters, .. } = self.schema;
        self.steps = BASE_STEPS + size * STEPS_PER_BYTE;
        let checked = if parameters.composite { self.check(root, &arguments(), 0) } else { Ok(()) };
        let Err(Stop::Misfit(Misfit { path, problem })) = checked else { return None };
        let place = path.iter().rev().fold("the call".to_owned(), |place, step| format!("{step} in {place}"));
        Some(match problem {
            Problem::Kind(wanted, found) => {
                format!("fits none of its forms: {place} must be {}, not {found}", either(wanted))
            }
            Problem::Other(problem) => format!("fits none of its forms: {place} {problem}"),
        })
    }

    fn spend(&mut self, steps: usize) -> Checked {
        self.steps = self.steps.checked_sub(steps).ok_or(Stop::Spent)?;
        Ok(())
    }

    fn check(&mut self, schema: &Value, value: &Value, depth: usize) -> Checked {
        self.spend(if depth < MAX_DEPTH { cost(&self.schema.root, schema) } else { usize::MAX })?;
        require(*schema != Value::Bool(false), || "is not allowed; leave it out".into())?;
        self.kind(schema, value)?;
        for part in target(&self.schema.root, schema).into_iter().chain(items(schema, "allOf")) {
            self.check(part, value, depth + 1)?;
        }
        for keyword in ["anyOf", "oneOf"] {
            self.any(items(schema, keyword), value, depth + 1)?;
        }
        match value {
            Value::Str(text) => self.text(schema, text),
            Value::List(list) => self.list(schema, list, depth + 1),
            Value::Dict(entries) => self.dict(schema, entries, depth + 1),
            _ => bounds(schema, value),
        }
    }

    fn within(&mut self, step: impl FnOnce() -> String, schema: &Value, value: &Value, depth: usize) -> Checked {
        let mut checked = self.check(schema, value, depth);
        if let Err(Stop::Misfit(misfit)) = &mut checked {
            misfit.path.push(step());
        }
        checked
    }

    fn kind(&mut self, schema: &Value, value: &Value) -> Checked {
        let names = type_names(schema);
        if *value == Value::None && names.contains(&"null") {
            return Ok(());
        }
        let choices = choices(schema);
        self.spend(choices.len() / 16)?;
        let same = |choice: &Value| {
            choice == value
                || choice.is_container() && value.is_container()
                || compare(choice, value) == Some(Ordering::Equal)
        };
        if !choices.is_empty() && !choices.iter().any(same) {
            return refuse(Problem::Kind(choices.iter().take(MAX_LISTED + 1).map(shown).collect(), shown(value)));
        }
        let Some(wanted) = names.into_iter().map(python_type).collect::<Option<Vec<_>>>() else { return Ok(()) };
        let fits = |&kind: &&str| match value {
            Value::None => kind == "None",
            Value::Int(_) | Value::BigInt(_) => kind == "int" || kind == "float",
            Value::Float(number) => kind == "float" || kind == "int" && number.fract() == 0.0,
            other => kind == other.type_name(),
        };
        if wanted.is_empty() || wanted.iter().any(fits) {
            return Ok(());
        }
        let found = if *value == Value::None { "None" } else { value.type_name() };
        refuse(Problem::Kind(wanted.into_iter().map(str::to_owned).collect(), found.into()))
    }

    /// Of alternatives that all fail, the one that got furthest is likely the one that was meant.
    fn any(&mut self, alternatives: &[Value], value: &Value, depth: usize) -> Checked {
        let rank = |misfit: &Misfit| match (&misfit.problem, misfit.path.len()) {
            (Problem::Kind(..), 0) => 0,
            // One choice for a key is a tag that tells the alternatives apart.
            (Problem::Kind(wanted, _), 1) if wanted.len() == 1 && wanted[0].starts_with('"') => 1,
            (_, length) => 2 + length,
        };
        let mut best: Option<Misfit> = None;
        for alternative in alternatives {
            let misfit = match self.check(alternative, value, depth) {
                Err(Stop::Misfit(misfit)) => misfit,
                other => return other,
            };
            match &mut best {
                Some(best) if rank(best) >= rank(&misfit) => {
                    if let (Problem::Kind(wanted, _), Problem::Kind(more, _)) = (&mut best.problem, misfit.problem)
                        && best.path == misfit.path
                    {
                        wanted.extend(more);
                    }
                }
                _ => best = Some(misfit),
            }
        }
        best.map_or(Ok(()), |misfit| Err(Stop::Misfit(misfit)))
    }

    fn text(&mut self, schema: &Value, text: &str) -> Checked {
        self.spend(text.len() / 16)?;
        length(schema, ["minLength", "maxLength"], "characters", || text.chars().count())?;
        let Some(pattern) = schema.get("pattern").and_then(Value::as_str) else { return Ok(()) };
        self.spend(pattern.len() / 64)?;
        require(self.schema.patterns().matches(pattern, text, &mut self.matching) != Some(false), || {
            format!("must match the pattern {pattern}, which {} does not", shown(&text.into()))
        })
    }

    fn list(&mut self, schema: &Value, list: &[Value], depth: usize) -> Checked {
        length(schema, ["minItems", "maxItems"], "items", || list.len())?;
        let (first, rest) = item_schemas(schema);
        let schemas = first.iter().chain(rest.into_iter().cycle());
        (0..)
            .zip(schemas.zip(list))
            .try_for_each(|(index, (schema, item))| self.within(|| format!("{index}"), schema, item, depth))
    }

    fn dict(&mut self, schema: &Value, entries: &[(Value, Value)], depth: usize) -> Checked {
        let (known, required) = (schema.get("properties"), items(schema, "required"));
        self.spend(entries.len() * (1 + (properties(schema).count() + required.len()) / 16))?;
        let others = schema.get("additionalProperties").filter(|_| schema.get("patternProperties").is_none());
        // Tags first, so that the wrong alternative of a recursive union is left before it is descended into.
        for containers in [false, true] {
            for (key, item) in entries.iter().filter(|(_, item)| item.is_container() == containers) {
                match (key.as_str().and_then(|key| known?.get(key)), others) {
                    (None, Some(Value::Bool(false))) => require(false, || {
                        let keys = properties(schema).map(|(key, _)| shown(&key.into())).collect();
                        format!("has the unknown key {}; use {}", shown(key), either(keys))
                    })?,
                    (Some(schema), _) | (None, Some(schema)) => self.within(|| shown(key), schema, item, depth)?,
                    (None, None) => {}
                }
            }
        }
        required.iter().try_for_each(|needed| {
            require(entries.iter().any(|(key, _)| key == needed), || format!("needs the key {}", shown(needed)))
        })
    }
}

fn length(schema: &Value, [least, most]: [&str; 2], unit: &str, count: impl Fn() -> usize) -> Checked {
    for (keyword, words, wrong) in [(least, "at least", Ordering::Less), (most, "at most", Ordering::Greater)] {
        if let Some(bound) = schema.get(keyword).and_then(Value::as_i64) {
            require((count() as i64).cmp(&bound) != wrong, || {
                format!("must have {words} {bound} {unit}, not {}", count())
            })?;
        }
    }
    Ok(())
}

fn bounds(schema: &Value, value: &Value) -> Checked {
    type Test = fn(Ordering) -> bool;
    let rules: [(_, _, Test); 4] = [
        ("minimum", "at least", Ordering::is_ge),
        ("maximum", "at most", Ordering::is_le),
        ("exclusiveMinimum", "more than", Ordering::is_gt),
        ("exclusiveMaximum", "less than", Ordering::is_lt),
    ];
    for (keyword, words, holds) in rules {
        if let Some(bound) = schema.get(keyword) {
            require(compare(value, bound).is_none_or(holds), || {
                format!("must be {words} {bound}, not {}", shown(value))
            })?;
        }
    }
    Ok(())
}

/// How two numbers compare, where that is plain.
fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Float(right)) => (*left as f64).partial_cmp(right),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        (Value::BigInt(left), Value::Int(right)) => Some(left.cmp(&(*right).into())),
        (Value::BigInt(left), Value::BigInt(right)) => Some(left.cmp(right)),
        (Value::Int(_), Value::BigInt(_)) | (Value::Float(_), Value::Int(_)) => {
            compare(right, left).map(Ordering::reverse)
        }
        _ => None,
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Str(text) if text.len() > MAX_SHOWN => {
            Value::Str(text.chars().take(MAX_SHOWN).chain("...".chars()).collect()).to_string()
        }
        Value::BigInt(number) if number.bits() > 128 => "a huge int".into(),
        Value::Bytes(_) | Value::List(_) | Value::Dict(_) => value.type_name().into(),
        _ => value.to_string(),
    }
}

fn either(mut choices: Vec<String>) -> String {
    choices.dedup();
    if choices.len() > MAX_LISTED {
        choices.splice(MAX_LISTED.., ["another that help() lists".into()]);
    }
    match choices.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} or {last}", rest.join(", ")),
        _ => choices.pop().unwrap_or_else(|| "no keys".into()),
    }
}
