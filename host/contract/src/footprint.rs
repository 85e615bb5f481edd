//! Which parts of the world a call reads or writes, and so which reads a write outdates.
//!
//! Invariant: where an argument does not plainly name one part, the call is taken to touch all that it could.

use std::borrow::Cow;
use std::collections::HashMap;

use pysolate_abi::Value;

use crate::{Arguments, Effect, Problem, Temporal, ToolDef};

/// A longer argument names no part.
const MAX_NAME: usize = 256;

/// The named parts of the world that a tool reads or writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Footprint {
    /// Anything at all.
    #[default]
    Everything,
    /// Only these parts. `rows` includes `rows/7`, and in `rows/{key}` the argument `key` completes the name.
    Only(Vec<String>),
}

/// The parts that one call touches. The empty name includes every other.
#[derive(Clone, Debug)]
pub struct Parts<'a>(Vec<Cow<'a, str>>);

/// A value for each part, and another for all that lies within it.
#[derive(Debug, Default)]
pub struct PartMap<T>(HashMap<String, [T; 2]>);

/// The effects that a program will have before some point, each with a number.
#[derive(Debug, Default)]
pub struct Writes {
    parts: PartMap<Option<usize>>,
    /// By a parameter's key and an argument's text.
    arguments: HashMap<(String, String), usize>,
}

impl Parts<'_> {
    /// Everything.
    pub fn all() -> Self {
        Self(vec!["".into()])
    }

    /// Whether a write to one could change a read of the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let includes = |outer: &str, inner: &str| outer == inner || ancestors(inner).any(|name| name == outer);
        self.0.iter().any(|ours| other.0.iter().any(|theirs| includes(ours, theirs) || includes(theirs, ours)))
    }
}

impl<T: Default> PartMap<T> {
    /// Whether nothing has been updated.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Changes the values that [`overlapping`](Self::overlapping) gives for whatever overlaps these parts.
    pub fn update(&mut self, parts: &Parts<'_>, change: impl Fn(&mut T)) {
        for name in &parts.0 {
            for (name, slot) in ancestors(name).map(|outer| (outer, 1)).chain([(&**name, 0)]) {
                change(&mut self.0.entry(name.into()).or_default()[slot]);
            }
        }
    }

    /// The values of these parts, of those that include them, and of those within them.
    pub fn overlapping<'a>(&'a self, parts: &'a Parts<'_>) -> impl Iterator<Item = &'a T> {
        parts.0.iter().flat_map(|name| {
            let outer = ancestors(name).filter_map(|outer| self.0.get(outer)).map(|[own, _]| own);
            outer.chain(self.0.get(&**name).into_iter().flatten())
        })
    }
}

impl Writes {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Notes a call, if it is an effect. Numbers must not fall.
    pub fn add(&mut self, tool: &ToolDef, args: Option<&Arguments>, number: usize) {
        if tool.contract.effect != Effect::SilentRead {
            self.parts.update(&tool.touches(args), |last| *last = Some(number));
            let texts = args.into_iter().flat_map(Arguments::iter).filter_map(|(key, it)| Some((key, text(it)?)));
            self.arguments.extend(texts.map(|(key, text)| ((key.into(), text.into()), number)));
        }
    }

    /// The last of them that a read should wait for. A versioned one is checked at its call, so it need wait for none.
    /// It waits only for writes with its own arguments, which are likely to make it a wasted request.
    pub fn awaited_by(&self, tool: &ToolDef, args: &Arguments) -> Option<usize> {
        let contract = &tool.contract;
        if self.parts.is_empty() || contract.effect != Effect::SilentRead || contract.temporal == Temporal::Immutable {
            return None;
        }
        let last = self.parts.overlapping(&tool.touches(Some(args))).copied().max().flatten()?;
        if contract.temporal != Temporal::Versioned {
            return Some(last);
        }
        let written = |(key, value): (&str, _)| self.arguments.get(&(key.into(), text(value)?.into())).copied();
        args.iter().map(written).min().flatten()
    }
}

impl ToolDef {
    /// What a call with these arguments touches, or without them, what any call may.
    #[doc(hidden)]
    pub fn touches(&self, args: Option<&Arguments>) -> Parts<'_> {
        let Footprint::Only(names) = &self.contract.footprint else { return Parts::all() };
        // One snapshot serves all of a tool's calls.
        let args = args.filter(|_| self.contract.temporal != Temporal::Snapshot);
        let argument = |name: &str| text(args?.get(self.key_of(name)?)?);
        Parts(names.iter().map(|name| fill(name, argument)).collect())
    }

    fn key_of(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|param| &*param.name == name || &*param.key == name).map(|param| &*param.key)
    }

    pub(crate) fn check_footprint(&self) -> Result<(), Problem> {
        let Footprint::Only(names) = &self.contract.footprint else { return Ok(()) };
        let is_parameter = |rest: &str| rest.split_once('}').is_some_and(|(name, _)| self.key_of(name).is_some());
        let Some(name) = names.iter().find(|name| !name.split('{').skip(1).all(is_parameter)) else { return Ok(()) };
        let fix = match self.params.first() {
            Some(param) => format!("put a parameter's name between the braces, as in {{{}}}", param.name),
            None => "remove the braces, since the tool has no parameter".into(),
        };
        Err((format!("the braces in {name:?} name no parameter"), fix).into())
    }
}

/// The names that include this one, from the empty one on.
fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    let ends = name.match_indices('/').map(|(at, _)| at).filter(|at| *at > 0);
    (!name.is_empty()).then_some(0).into_iter().chain(ends).map(|end| &name[..end])
}

/// A name with its arguments put in. It is cut at the last slash before one that is not known.
fn fill<'a, 'b>(template: &'a str, argument: impl Fn(&str) -> Option<Cow<'b, str>>) -> Cow<'a, str> {
    let Some((start, rest)) = template.split_once('{') else { return template.into() };
    let mut name = start.to_owned();
    for piece in rest.split('{') {
        match piece.split_once('}').and_then(|(parameter, literal)| Some((argument(parameter)?, literal))) {
            Some((text, literal)) => name.extend([&text, literal]),
            None => {
                name.truncate(name.rfind('/').unwrap_or(0));
                break;
            }
        }
    }
    name.into()
}

/// An argument as a name. Other kinds of value, and paths such as `a/../b`, have several spellings.
fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Int(number) => Some(number.to_string().into()),
        Value::Str(text) if text.len() <= MAX_NAME && !text.split('/').any(|step| matches!(step, "" | "." | "..")) => {
            Some(text.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Contract;
    use crate::definition::tests::Plain;

    fn tool(name: &str, contract: Contract) -> ToolDef {
        let footprint = Footprint::Only(vec![name.into()]);
        ToolDef::new("f", &[], Plain).optional("key").contract(Contract { footprint, ..contract })
    }

    #[test]
    fn a_write_outdates_the_reads_that_may_name_its_part() {
        let (one, long) = (|| Some(Value::Int(1)), "x".repeat(300));
        let text = |text: &str| Some(Value::from(text));
        for (write, written, read, asked, expected) in [
            ("rows/{key}", one(), "rows/{key}", text("1"), true),
            ("rows/{key}", one(), "rows/{key}", text("10"), false),
            ("rows/{key}", one(), "rows", None, true),
            ("rows", None, "rows/{key}/cells", one(), true),
            ("rows/{key}", one(), "rowset", None, false),
            ("rows/{key}", one(), "users/{key}", one(), false),
            ("rows/{key}", None, "rows/{key}", one(), true),
            ("rows/{key}", None, "users/{key}", one(), false),
            ("rows/{key}", Some(1.0.into()), "rows/{key}", one(), true),
            ("rows/{key}", Some(true.into()), "rows/{key}", text("true"), true),
            ("rows/{key}", Some(Value::List(vec![1.into()])), "rows/{key}", one(), true),
            ("rows/{key}", text(&long), "rows/{key}", one(), true),
            ("files/{key}", text("a/../b"), "files/{key}", text("b"), true),
            ("files/{key}", text("a"), "files/{key}", text("a/b"), true),
            ("row-{key}", None, "row-{key}", one(), true),
            ("/{key}", one(), "/{key}", text("2"), false),
        ] {
            let (writer, reader) = (tool(write, Contract::default()), tool(read, Contract::read(Temporal::Current)));
            let [written, asked] = [written, asked].map(|key| writer.bind(key.into_iter().collect(), vec![]).unwrap());
            let mut writes = Writes::default();
            writes.add(&writer, Some(&written), 7);
            let case = format!("{write} {written:?}, {read} {asked:?}");
            assert_eq!(writes.awaited_by(&reader, &asked), expected.then_some(7), "{case}");
            assert_eq!(writer.touches(Some(&written)).overlaps(&reader.touches(Some(&asked))), expected, "{case}");
        }
    }

    #[test]
    fn braces_must_name_a_parameter() {
        for name in ["rows/{kye}", "rows/{key", "rows/{}", "{{key}}"] {
            assert_eq!(tool(name, Contract::default()).check().unwrap_err().key, Some("footprint"), "{name}");
        }
        assert_eq!(tool("rows/{key}/{key}", Contract::default()).check(), Ok(()));
    }
}
