//! Reads typed values out of a document, keeping where each one stands.
//!
//! Invariant: a fault quotes no value, and quotes a key only if it looks like a word rather than a token.

use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Problem, RateLimit, UnitError, parse_duration, parse_size};

use crate::document::{Data, Node};
use crate::error::Fault;
use crate::spelling::suggest;

/// A table's entries, in the file's order.
#[derive(Clone)]
pub(crate) struct Table<'a> {
    at: usize,
    pub entries: Vec<Entry<'a>>,
}

/// A key and its value, or one item of a key's list.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub key: &'a str,
    at: usize,
    data: &'a Data,
}

impl<'a> Table<'a> {
    /// Refuses any other key.
    pub(crate) fn only(self, known: &[&str]) -> Result<Self, Fault> {
        match self.entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(entry) => {
                Err(entry.fault((format!("unknown key{}", entry.quoted(" ", "")), suggest(entry.key, known))))
            }
            None => Ok(self),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }

    /// Converts a key's value, if it is there.
    pub(crate) fn read<T>(
        &self,
        key: &str,
        convert: impl FnOnce(Entry<'a>) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        self.get(key).map(convert).transpose()
    }

    /// Overwrites `slot` with a key's value, if it is there.
    pub(crate) fn set<T>(
        &self,
        key: &str,
        slot: &mut T,
        convert: impl FnOnce(Entry<'a>) -> Result<T, Fault>,
    ) -> Result<(), Fault> {
        if let Some(value) = self.read(key, convert)? {
            *slot = value;
        }
        Ok(())
    }

    pub(crate) fn require(&self, key: &str, example: &str) -> Result<Entry<'a>, Fault> {
        self.get(key).ok_or_else(|| {
            self.fault(None, (format!("{key:?} is missing"), format!("add a line like {key} = {example:?}")))
        })
    }

    /// A fault at `key`, or at the table's own line if it has no such key.
    pub(crate) fn fault(&self, key: Option<&str>, problem: impl Into<Problem>) -> Fault {
        Fault::new(key.and_then(|key| self.get(key)).map_or(self.at, |entry| entry.at), problem)
    }
}

impl<'a> Entry<'a> {
    pub(crate) fn of(Node { key, at, data }: &'a Node) -> Self {
        Self { key, at: *at, data }
    }

    pub(crate) fn fault(self, problem: impl Into<Problem>) -> Fault {
        Fault::new(self.at, problem)
    }

    /// `example` shows how to write the table.
    pub(crate) fn table(self, example: &str) -> Result<Table<'a>, Fault> {
        let Data::Table(entries) = self.data else { return Err(self.mismatch("a table", &format!("write {example}"))) };
        Ok(Table { at: self.at, entries: entries.iter().map(Self::of).collect() })
    }

    /// `example` shows how to write the list.
    pub(crate) fn list(self, example: &str) -> Result<impl Iterator<Item = Self> + use<'a>, Fault> {
        let Data::List(items) = self.data else { return Err(self.mismatch("a list", &format!("write {example}"))) };
        Ok(items.iter().map(Self::of))
    }

    pub(crate) fn text(self) -> Result<&'a str, Fault> {
        self.value().as_str().ok_or_else(|| self.mismatch("a string", "put it in quotes"))
    }

    /// Its value, or `None` for a list or a table.
    pub(crate) fn value(self) -> &'a Value {
        if let Data::Scalar(value) = self.data { value } else { &Value::None }
    }

    pub(crate) fn names(self) -> Result<Vec<&'a str>, Fault> {
        let name = |item: Self| {
            let problem = || (format!("{:?} holds {}", self.key, item.kind()), "list only names, in quotes");
            item.value().as_str().map(str::trim).ok_or_else(|| item.fault(problem()))
        };
        self.list("names in brackets, as in [\"a\", \"b\"]")?.map(name).collect()
    }

    pub(crate) fn flag(self) -> Result<bool, Fault> {
        let Value::Bool(flag) = self.value() else {
            return Err(self.mismatch("a boolean", "write true or false, with no quotes"));
        };
        Ok(*flag)
    }

    pub(crate) fn count<T: TryFrom<u64>>(self) -> Result<T, Fault> {
        let number @ (Value::Int(_) | Value::BigInt(_)) = self.value() else {
            return Err(self.mismatch("an integer", "write digits, with no quotes"));
        };
        let count = number.to_string().parse::<u64>().ok().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| {
            self.fault((format!("{:?} is negative or too large", self.key), "write a count, such as 100"))
        })
    }

    pub(crate) fn size(self) -> Result<u64, Fault> {
        self.quantity("a size", "write one like \"16MiB\"", parse_size)
    }

    pub(crate) fn duration(self) -> Result<Duration, Fault> {
        self.quantity("a duration", "write one like \"30s\"", parse_duration)
    }

    /// A duration that is not zero.
    pub(crate) fn timeout(self) -> Result<Duration, Fault> {
        Some(self.duration()?).filter(|timeout| !timeout.is_zero()).ok_or_else(|| {
            self.fault(("nothing can finish within a timeout of zero", "write a longer one, such as \"1h\""))
        })
    }

    pub(crate) fn rate(self) -> Result<RateLimit, Fault> {
        self.value().as_str().and_then(RateLimit::parse).ok_or_else(|| {
            self.fault((
                "\"rate\" is not a count for a period of up to a year",
                "write one like \"600/m\" or \"5/10s\"",
            ))
        })
    }

    pub(crate) fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, Fault> {
        let word = self.value().as_str().unwrap_or_default().trim();
        choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice).ok_or_else(|| {
            let fix = suggest(word, &choices.iter().map(|(name, _)| *name).collect::<Vec<_>>());
            match self.value() {
                Value::Str(_) => self.fault((format!("{:?} has an unknown value", self.key), fix)),
                _ => self.mismatch("a string", &fix),
            }
        })
    }

    fn quantity<T>(self, what: &str, fix: &str, parse: fn(&str) -> Result<T, UnitError>) -> Result<T, Fault> {
        let parsed = match self.value() {
            Value::Str(text) => parse(text),
            Value::Float(number) => parse(&number.to_string()),
            Value::Int(_) | Value::BigInt(_) => parse(&self.count::<u64>()?.to_string()),
            _ => return Err(self.mismatch(what, fix)),
        };
        parsed.map_err(|error| self.fault((format!("{:?} is not {what}: {}", self.key, error.cause), error.fix)))
    }

    fn mismatch(self, expected: &str, fix: &str) -> Fault {
        self.fault((format!("{} must be {expected}, not {}", self.quoted("", "this value"), self.kind()), fix))
    }

    fn kind(self) -> &'static str {
        match self.data {
            Data::Scalar(Value::Str(_)) => "a string",
            Data::Scalar(Value::Int(_) | Value::BigInt(_)) => "an integer",
            Data::Scalar(Value::Float(_)) => "a float",
            Data::Scalar(Value::Bool(_)) => "a boolean",
            Data::Scalar(_) => "a date or bytes",
            Data::List(_) => "a list",
            Data::Table(_) => "a table",
        }
    }

    /// The key in quotes after `lead`, or `otherwise` if it could be a secret pasted in the wrong place.
    fn quoted(self, lead: &str, otherwise: &str) -> String {
        let count = |test: fn(&u8) -> bool| self.key.bytes().filter(test).count();
        let wordlike = self.key.len() <= 24
            && count(u8::is_ascii_digit) <= 1
            && (count(u8::is_ascii_uppercase) <= 3 || count(u8::is_ascii_lowercase) == 0);
        if wordlike { format!("{lead}{:?}", self.key) } else { otherwise.to_owned() }
    }
}
