//! Binds a call's arguments to parameter names, with the errors that a Python function gives.
//!
//! Invariant: the planner and the call site bind through this one function, so they agree on a call's identity.

use std::sync::Arc;

use pysolate_abi::{Value, WireError, weight};

use crate::definition::MAX_PARAMS;
use crate::{Param, Schema, ToolDef};

/// A call's arguments: the parameters' in their order, and then any other keywords. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Arguments(Arc<Bound>);

#[derive(Debug)]
struct Bound {
    values: Vec<(Arc<str>, Value)>,
    digest: [u8; 32],
    size: usize,
}

/// An argument or a gap for each parameter, and the keywords that name none.
type Arranged<T> = (Vec<Option<T>>, Vec<(Arc<str>, T)>);

/// Why arguments do not fit a tool.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// They do not match the parameters. The text is CPython's for the same mistake.
    #[error("{0}")]
    Signature(String),
    /// One of them does not fit the tool's schema.
    #[error("{0}")]
    Schema(String),
    /// One of them cannot cross the boundary.
    #[error("an argument cannot be sent: {0}")]
    Wire(#[from] WireError),
}

impl Arguments {
    /// The argument for a parameter's key, unless it is optional and was left out.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(param, _)| *param == name).map(|(_, value)| value)
    }

    /// Each argument with its parameter's key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.values.iter().map(|(name, value)| (&**name, value))
    }

    /// A dict from the parameters' keys to the arguments.
    pub fn to_dict(&self) -> Value {
        Value::dict(self.iter().map(|(name, value)| (name, value.clone())))
    }

    /// Equal for two calls exactly when the tool receives the same thing: `1`, `1.0` and `True` differ.
    #[doc(hidden)]
    pub fn digest(&self) -> [u8; 32] {
        self.0.digest
    }

    /// The encoded size in bytes.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.0.size
    }
}

/// The bytes of memory that a call's arguments take.
pub fn weight_of(arguments: &Arguments) -> usize {
    arguments.iter().map(|(_, value)| weight(value)).sum()
}

impl ToolDef {
    /// Binds positional and keyword arguments as Python would, and checks them against the schema.
    pub fn bind(&self, positional: Vec<Value>, keywords: Vec<(String, Value)>) -> Result<Arguments, BindError> {
        let (mut slots, others) = self.arrange(positional, keywords)?;
        let mut encoded = Vec::with_capacity(64);
        let schema = self.schema.as_deref();
        let mut checker = schema.map(Schema::checker);
        let misfit = |fault| BindError::Schema(format!("{}() {fault}", self.name));
        for (param, slot) in self.params.iter().zip(&mut slots) {
            let start = encoded.len();
            if let Some(value) = slot {
                value.encode_into(&mut encoded)?;
                let size = encoded.len() - start;
                match checker.as_mut().and_then(|it| it.fault(schema?.of(&param.key)?, &param.name, value, size)) {
                    None => continue,
                    // In Python, this is how a caller says that it has nothing to pass.
                    Some(_) if *value == Value::None && !param.required => *slot = None,
                    Some(fault) => return Err(misfit(fault)),
                }
            }
            encoded.truncate(start);
            encoded.push(0);
        }
        for (key, value) in &others {
            let start = encoded.len();
            Value::from(&**key).encode_into(&mut encoded)?;
            value.encode_into(&mut encoded)?;
            let fault =
                checker.as_mut().and_then(|it| it.fault(schema?.of_others()?, key, value, encoded.len() - start));
            fault.map_or(Ok(()), |fault| Err(misfit(fault)))?;
        }
        let values = self.params.iter().zip(slots).filter_map(|(param, slot)| Some((param.key.clone(), slot?)));
        let (digest, size) = (*blake3::hash(&encoded).as_bytes(), encoded.len());
        let arguments = Arguments(Arc::new(Bound { values: values.chain(others).collect(), digest, size }));
        let fault = checker.and_then(|mut checker| checker.joint_fault(|| arguments.to_dict(), size));
        fault.map_or(Ok(arguments), |fault| Err(misfit(fault)))
    }

    /// A dict of the arguments, and of the schema's defaults for the parameters that they leave out.
    #[doc(hidden)]
    pub fn with_defaults(&self, arguments: &Arguments) -> Value {
        let mut given = arguments.iter().peekable();
        let listed =
            self.params.iter().map(|param| &*param.key).filter_map(|key| {
                given.next_if(|(name, _)| *name == key).or_else(|| Some((key, self.default_of(key)?)))
            });
        let listed: Vec<_> = listed.collect();
        Value::dict(listed.into_iter().chain(given).map(|(key, value)| (key, value.clone())))
    }

    /// The schema's default for a parameter.
    #[doc(hidden)]
    pub fn default_of(&self, key: &str) -> Option<&Value> {
        self.schema.as_ref()?.of(key)?.get("default")
    }

    /// Whether a call with this many positional arguments and these keywords fits the parameters, whatever its values.
    #[doc(hidden)]
    pub fn takes<'a>(&self, positional: usize, keywords: impl Iterator<Item = &'a str>) -> bool {
        self.arrange(vec![(); positional], keywords.map(|name| (name, ()))).is_ok()
    }

    /// Binds the arguments of a call that is only foreseen, with `None` for those that are not known. It identifies no
    /// call, and serves only to tell what that will [touch](Self::touches).
    #[doc(hidden)]
    pub fn bind_partly(&self, positional: Vec<Value>, keywords: Vec<(String, Value)>) -> Option<Arguments> {
        let (slots, _) = self.arrange(positional, keywords).ok()?;
        let values = self.params.iter().zip(slots).filter_map(|(param, slot)| Some((param.key.clone(), slot?)));
        Some(Arguments(Arc::new(Bound { values: values.collect(), digest: [0; 32], size: 0 })))
    }

    /// Puts each argument in its parameter's place.
    fn arrange<T>(
        &self,
        positional: Vec<T>,
        keywords: impl IntoIterator<Item = (impl AsRef<str>, T)>,
    ) -> Result<Arranged<T>, BindError> {
        let refuse = |problem: String| BindError::Signature(format!("{}() {problem}", self.name));
        let given = positional.len();
        let mut slots: Vec<_> = positional.into_iter().take(self.positional().count()).map(Some).collect();
        slots.resize_with(self.params.len(), || None);
        let mut others: Vec<(Arc<str>, T)> = Vec::new();
        let takes_others = self.schema.as_ref().is_some_and(|schema| schema.of_others().is_some());
        for (name, value) in keywords {
            let name = name.as_ref();
            let Some(index) = self.params.iter().position(|param| &*param.name == name || &*param.key == name) else {
                if !takes_others || others.iter().any(|(key, _)| &**key == name) {
                    return Err(refuse(format!("got an unexpected keyword argument '{name}'")));
                } else if others.len() == MAX_PARAMS {
                    return Err(refuse(format!("takes at most {MAX_PARAMS} further keyword arguments")));
                }
                others.push((name.into(), value));
                continue;
            };
            if slots[index].replace(value).is_some() {
                return Err(refuse(format!("got multiple values for argument '{name}'")));
            }
        }
        if given > self.positional().count() {
            return Err(refuse(self.too_many(given)));
        }
        let missing = self.params.iter().zip(&slots).filter(|(param, slot)| param.required && slot.is_none());
        let keyword_only = missing.clone().all(|(param, _)| param.keyword_only);
        let missing = missing.filter(|(param, _)| param.keyword_only == keyword_only);
        let missing: Vec<_> = missing.map(|(param, _)| format!("'{}'", param.name)).collect();
        if let Some((last, rest)) = missing.split_last() {
            let names = match rest {
                [] => last.clone(),
                [first] => format!("{first} and {last}"),
                _ => format!("{}, and {last}", rest.join(", ")),
            };
            let (count, kind) = (missing.len(), if keyword_only { "keyword-only" } else { "positional" });
            return Err(refuse(format!("missing {count} required {kind} argument{}: {names}", plural(count))));
        }
        Ok((slots, others))
    }

    fn positional(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().take_while(|param| !param.keyword_only)
    }

    fn too_many(&self, given: usize) -> String {
        let (least, most) = (self.positional().filter(|param| param.required).count(), self.positional().count());
        let takes = if least == most {
            format!("{most} positional argument{}", plural(most))
        } else {
            format!("from {least} to {most} positional arguments")
        };
        format!("takes {takes} but {given} {} given", if given == 1 { "was" } else { "were" })
    }
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::tests::Plain;

    #[test]
    fn identity_ignores_spelling_but_not_type() {
        let tool = ToolDef::new("f", &["x"], Plain).optional("y");
        let digest = |value: Value| tool.bind(vec![value], vec![]).unwrap().digest();
        assert_eq!(digest(1.into()), tool.bind(vec![], vec![("x".into(), 1.into())]).unwrap().digest());
        assert_ne!(digest(1.into()), digest(1.0.into()));
        assert_ne!(digest(1.into()), digest(true.into()));
        assert_ne!(digest(1.into()), tool.bind(vec![1.into(), Value::None], vec![]).unwrap().digest());
    }
}
