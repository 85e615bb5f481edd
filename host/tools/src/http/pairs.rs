//! Writes an argument as the keys and texts of a query, a form or a header.

use std::borrow::Cow;

use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::layout::Style;

/// One argument, and where it goes.
#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    /// The parameter, for a refusal.
    pub param: &'a str,
    /// Its name in the request.
    pub name: &'a str,
    pub style: Style,
    pub value: &'a Value,
}

type Emit<'a> = &'a mut dyn FnMut(&str, &str) -> Result<(), Failure>;

impl<'a> Argument<'a> {
    /// Gives each key and text to `emit`, and none for `None`. `place` names the part of the request.
    pub(super) fn pairs(self, place: &str, emit: Emit<'_>) -> Result<(), Failure> {
        let items = if let Value::List(items) = self.value { items } else { std::slice::from_ref(self.value) };
        let mut present = items.iter().filter(|item| **item != Value::None).peekable();
        match (self.style, self.value) {
            (_, Value::None) => Ok(()),
            (Style::Json, value) => emit(self.name, &self.json(value)?),
            _ if present.peek().is_none() => Err(self.refuse(&format!(
                "goes in {place}, where an empty list would be no filter at all; \
                 skip the call, or pass None to leave the key out"
            ))),
            (Style::Deep, value) => self.deep(self.name, value, place, emit),
            (Style::Joined(separator), _) => emit(self.name, &self.joined(separator, place)?),
            (Style::Exploded, _) => present.try_for_each(|item| match item.is_container() {
                true => emit(self.name, &self.json(item)?),
                false => emit(self.name, &self.text(item, place)?),
            }),
            _ => present.try_for_each(|item| emit(self.name, &self.text(item, place)?)),
        }
    }

    fn deep(self, key: &str, value: &Value, place: &str, emit: Emit<'_>) -> Result<(), Failure> {
        match value {
            Value::None => Ok(()),
            // This is how servers that read such keys are told to empty one.
            Value::List(items) if items.is_empty() => emit(key, ""),
            Value::List(items) => {
                (0..).zip(items).try_for_each(|(at, item)| self.deep(&format!("{key}[{at}]"), item, place, emit))
            }
            Value::Dict(entries) => entries.iter().try_for_each(|(inner, item)| {
                let inner = self.text(inner, place)?;
                if inner.contains(['[', ']']) {
                    return Err(self.refuse(&format!("goes in {place}, where a key cannot hold a bracket")));
                }
                self.deep(&format!("{key}[{inner}]"), item, place, emit)
            }),
            _ => emit(key, &self.text(value, place)?),
        }
    }

    /// The items of a list, or the keys and values of a dict.
    pub(super) fn joined(self, separator: char, place: &str) -> Result<String, Failure> {
        let items: Vec<_> = match self.value {
            Value::List(items) => items.iter().collect(),
            Value::Dict(entries) => entries.iter().flat_map(|(key, item)| [key, item]).collect(),
            scalar => return Ok(self.text(scalar, place)?.into_owned()),
        };
        let texts = items.into_iter().map(|item| self.text(item, place)).collect::<Result<Vec<_>, _>>()?;
        if texts.iter().any(|text| text.contains(separator)) {
            return Err(self.refuse(&format!("is joined by {separator:?} in {place}, so no item can hold that")));
        }
        Ok(texts.join(&separator.to_string()))
    }

    pub(super) fn text<'v>(self, item: &'v Value, place: &str) -> Result<Cow<'v, str>, Failure> {
        spell(item).ok_or_else(|| {
            let verb = if std::ptr::eq(item, self.value) { "be" } else { "hold" };
            let fix = "pass a str, a number, a bool, None, or a flat list of those";
            self.refuse(&format!("goes in {place}, so it cannot {verb} {}; {fix}", describe(item)))
        })
    }

    pub(super) fn json(self, value: &Value) -> Result<String, Failure> {
        value.to_json().map_err(|error| self.refuse(&format!("is sent as JSON, and {error}")))
    }

    /// Each entry of a dict, as an argument of its own.
    pub(super) fn entries(self) -> Result<Vec<Argument<'a>>, Failure> {
        let unfit = || self.refuse("gives several fields, so it must be a dict whose keys are str");
        let Value::Dict(entries) = self.value else { return Err(unfit()) };
        let entry = |(key, value): &'a (Value, Value)| Some(Self { name: key.as_str()?, value, ..self });
        entries.iter().map(entry).collect::<Option<_>>().ok_or_else(unfit)
    }

    pub(super) fn refuse(self, problem: &str) -> Failure {
        refuse(self.param, problem)
    }
}

/// A value as servers read it, if they can.
pub(super) fn spell(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Str(text) => Some(text.into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        Value::Int(_) | Value::BigInt(_) => Some(value.to_string().into()),
        // Rust writes no `.0` and no exponent. The sum takes the sign off a zero.
        Value::Float(number) if number.is_finite() => Some((number + 0.0).to_string().into()),
        _ => None,
    }
}

pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::None => "None".to_owned(),
        Value::Bytes(_) => "bytes".to_owned(),
        Value::Float(_) => value.to_string(),
        other => format!("a {}", other.type_name()),
    }
}

pub(super) fn refuse(name: &str, problem: &str) -> Failure {
    Failure::definite(format!("the argument '{name}' {problem}"))
}
