//! Reads typed values out of a TOML document, keeping where each one stands.
//!
//! Invariant: a fault quotes no value, and quotes a key only if it looks like a word rather than a token.

use std::time::Duration;

use toml::de::{DeTable, DeValue};

use crate::error::Fault;
use crate::spelling::suggest;
use crate::{UnitError, parse_duration, parse_size};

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
    value: &'a DeValue<'a>,
}

impl<'a> Table<'a> {
    pub(crate) fn root(table: &'a DeTable<'a>) -> Self {
        let entries =
            table.iter().map(|(key, value)| Entry { key: key.get_ref(), at: key.span().start, value: value.get_ref() });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.at);
        Self { at: 0, entries }
    }

    /// Refuses any other key.
    pub(crate) fn only(self, known: &[&str]) -> Result<Self, Fault> {
        match self.entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(entry) => {
                Err(entry.fault(format!("unknown key{}; {}", entry.quoted(" ", ""), suggest(entry.key, known))))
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
        self.get(key)
            .ok_or_else(|| self.fault(None, format!("{key:?} is missing; add a line like {key} = {example:?}")))
    }

    /// A fault at `key`, or at the table's own line if it has no such key.
    pub(crate) fn fault(&self, key: Option<&str>, problem: impl Into<String>) -> Fault {
        Fault::new(key.and_then(|key| self.get(key)).map_or(self.at, |entry| entry.at), problem)
    }
}

impl<'a> Entry<'a> {
    pub(crate) fn fault(self, problem: impl Into<String>) -> Fault {
        Fault::new(self.at, problem)
    }

    /// `example` shows how to write the table.
    pub(crate) fn table(self, example: &str) -> Result<Table<'a>, Fault> {
        let table = self.value.as_table().ok_or_else(|| self.mismatch("a table", &format!("write {example}")))?;
        Ok(Table { at: self.at, ..Table::root(table) })
    }

    /// `example` shows how to write the list.
    pub(crate) fn list(self, example: &str) -> Result<impl Iterator<Item = Self> + use<'a>, Fault> {
        let items = self.value.as_array().ok_or_else(|| self.mismatch("a list", &format!("write {example}")))?;
        Ok(items.iter().map(move |item| Self { key: self.key, at: item.span().start, value: item.get_ref() }))
    }

    pub(crate) fn text(self) -> Result<&'a str, Fault> {
        self.value.as_str().ok_or_else(|| self.mismatch("a string", "put it in quotes"))
    }

    /// A value that is no list or table, as text.
    pub(crate) fn scalar(self) -> String {
        self.value.as_str().map_or_else(|| format!("{:?}", self.value), str::to_owned)
    }

    pub(crate) fn names(self) -> Result<Vec<&'a str>, Fault> {
        let name = |item: Self| {
            let problem = || format!("{:?} holds {}; list only names, in quotes", self.key, item.kind());
            item.value.as_str().map(str::trim).ok_or_else(|| item.fault(problem()))
        };
        self.list("names in brackets, as in [\"a\", \"b\"]")?.map(name).collect()
    }

    pub(crate) fn flag(self) -> Result<bool, Fault> {
        self.value.as_bool().ok_or_else(|| self.mismatch("a boolean", "write true or false, with no quotes"))
    }

    pub(crate) fn count<T: TryFrom<u64>>(self) -> Result<T, Fault> {
        let number =
            self.value.as_integer().ok_or_else(|| self.mismatch("an integer", "write digits, with no quotes"))?;
        let count = u64::from_str_radix(number.as_str(), number.radix()).ok().and_then(|count| count.try_into().ok());
        count.ok_or_else(|| self.fault(format!("{:?} is negative or too large; write a count, such as 100", self.key)))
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
            self.fault("nothing can finish within a timeout of zero; write a longer one, such as \"1h\"")
        })
    }

    pub(crate) fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, Fault> {
        let word = self.value.as_str().unwrap_or_default().trim();
        choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice).ok_or_else(|| {
            let mend = suggest(word, &choices.iter().map(|(name, _)| *name).collect::<Vec<_>>());
            match self.value {
                DeValue::String(_) => self.fault(format!("{:?} has an unknown value; {mend}", self.key)),
                _ => self.mismatch("a string", &mend),
            }
        })
    }

    fn quantity<T>(self, what: &str, mend: &str, parse: fn(&str) -> Result<T, UnitError>) -> Result<T, Fault> {
        let parsed = match self.value {
            DeValue::String(text) => parse(text),
            DeValue::Float(number) => parse(number.as_str().trim_start_matches('+')),
            DeValue::Integer(_) => parse(&self.count::<u64>()?.to_string()),
            _ => return Err(self.mismatch(what, mend)),
        };
        parsed.map_err(|error| self.fault(format!("{:?} is not {what}: {error}", self.key)))
    }

    fn mismatch(self, expected: &str, mend: &str) -> Fault {
        self.fault(format!("{} must be {expected}, not {}; {mend}", self.quoted("", "this value"), self.kind()))
    }

    fn kind(self) -> &'static str {
        match self.value {
            DeValue::String(_) => "a string",
            DeValue::Integer(_) => "an integer",
            DeValue::Float(_) => "a float",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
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
