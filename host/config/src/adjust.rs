//! Applies `[tools."GROUP.*"]`, and then `[tools."GROUP.verb"]`, to the tools of a group.
//!
//! Invariant: every table reaches a tool, and every tool that comes out has passed `ToolDef::check`.

use std::collections::HashMap;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Contract, Effect, Problem, RateLimit, ToolDef, python_name};

use crate::error::Fault;
use crate::sections::{Group, Outer, Single};
use crate::spelling::suggest;
use crate::table::{Entry, Table};
use crate::{contract, types};

const ALL: &str = "*";

/// The tables that apply to one tool, the most general first.
pub(crate) struct Layers<'a> {
    /// Each with its namespace, unless it is the tool's own.
    tables: Vec<(Option<&'a str>, &'a Table<'a>)>,
    /// The group's own section.
    section: Option<Entry<'a>>,
}

impl<'a> Layers<'a> {
    fn new(group: &'a Group<'a>, own: Option<&'a Table<'a>>) -> Self {
        let general = group.adjustments.iter().find(|(verb, _)| verb == ALL).map(|(_, it)| (Some(&*group.name), it));
        let tables = outer(&group.outer).chain(general).chain(own.map(|own| (None, own)));
        Self { tables: tables.collect(), section: Some(group.entry) }
    }

    pub(crate) fn of(tool: &'a Single<'a>) -> Self {
        Self { tables: outer(&tool.outer).chain([(None, &tool.table)]).collect(), section: None }
    }

    /// A namespace's rate is for all of its tools together, and holds beside any other.
    pub(crate) fn rates(&self) -> Result<Vec<RateLimit>, Fault> {
        let given = self.tables.iter().filter_map(|(namespace, table)| Some((namespace, table.get("rate")?)));
        given
            .map(|(namespace, entry)| Ok(namespace.iter().copied().fold(entry.rate()?, RateLimit::shared_by)))
            .collect()
    }

    /// The entry for `key` that counts.
    pub(crate) fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.tables.iter().rev().find_map(|(_, table)| table.get(key))
    }

    pub(crate) fn timeout(&self) -> Result<Option<Duration>, Fault> {
        self.get("timeout").map(Entry::timeout).transpose()
    }

    pub(crate) fn returns(&self) -> Result<Option<Value>, Fault> {
        self.get("returns").map(types::read).transpose()
    }

    fn is_enabled(&self) -> Result<bool, Fault> {
        self.get("enabled").map_or(Ok(true), Entry::flag)
    }

    pub(crate) fn text(&self, key: &str) -> Result<Option<&'a str>, Fault> {
        self.get(key).map(|entry| entry.text().map(str::trim)).transpose()
    }

    pub(crate) fn contract(&self, own: Contract) -> Result<Contract, Fault> {
        self.tables.iter().try_fold(own, |own, (_, table)| contract::read(table, own))
    }

    pub(crate) fn fault(&self, key: Option<&str>, problem: impl Into<Problem>) -> Fault {
        match key.and_then(|key| self.get(key)).or(self.get("name")).or(self.section) {
            Some(entry) => entry.fault(problem),
            None => self.tables.last().expect("a tool in no group has its own table").1.fault(None, problem),
        }
    }
}

fn outer<'a>(tables: &'a [Outer<'a>]) -> impl Iterator<Item = (Option<&'a str>, &'a Table<'a>)> {
    tables.iter().map(|(namespace, table)| (Some(&**namespace), table))
}

impl Group<'_> {
    /// Finds the mistakes in its tables that can be found without knowing its tools.
    pub(crate) fn proofread(&self) -> Result<(), Fault> {
        let known =
            [&contract::KEYS[..], &["name", "enabled"], if self.kind == "mcp" { &["returns"] } else { &[] }].concat();
        for (verb, table) in &self.adjustments {
            table.clone().only(&known)?;
            if *verb == ALL && table.get("name").is_some() {
                return Err(table.fault(Some("name"), ("a name is for one tool", "move it to that tool's own table")));
            }
            let layers = Layers::new(self, Some(table));
            layers.contract(Contract::default())?;
            layers.timeout()?;
            layers.rates()?;
            layers.returns()?;
            layers.is_enabled()?;
            layers.text("name").and(layers.text("description"))?;
        }
        Ok(())
    }

    /// The group's tools. `verbs` are their own names, and `define` makes the one at an index, under a Python name,
    /// unless it is left out.
    pub(crate) fn adjust(
        &self,
        verbs: &[&str],
        mut define: impl FnMut(usize, &str, &Layers<'_>) -> Result<Option<ToolDef>, Fault>,
    ) -> Result<Vec<ToolDef>, Fault> {
        let rate = self.entry.table("")?.read("rate", Entry::rate)?.map(|rate| rate.shared_by(&self.name));
        let (mut tools, mut taken) = (Vec::new(), HashMap::new());
        for (index, (verb, own)) in verbs.iter().zip(self.own_tables(verbs)?).enumerate() {
            let layers = Layers::new(self, own);
            if !layers.is_enabled()? {
                continue;
            }
            let name = format!("{}.{}", self.name, layers.text("name")?.map_or_else(|| python_name(verb), Into::into));
            if let Some(other) = taken.insert(name.clone(), verb) {
                let odd = if python_name(verb) == *verb { other } else { verb };
                let problem = (
                    format!("the tools {other:?} and {verb:?} are both {name} in Python"),
                    format!(
                        "under [tools.{:?}], give one another name = \"...\", or set enabled = false",
                        format!("{}.{odd}", self.name)
                    ),
                );
                return Err(layers.fault(None, problem));
            }
            let Some(mut tool) = define(index, &name, &layers)? else { continue };
            tool.rates.extend(layers.rates()?.into_iter().chain(rate.clone()));
            tool.contract = layers.contract(tool.contract)?;
            if let Some(description) = layers.text("description")? {
                tool.description = description.to_owned();
            }
            tool.check().map_err(|error| layers.fault(error.key, error.about_tool()))?;
            tools.push(tool);
        }
        Ok(tools)
    }

    /// Each verb's own table. A table names its tool as the group does, or else as Python does.
    fn own_tables(&self, verbs: &[&str]) -> Result<Vec<Option<&Table<'_>>>, Fault> {
        let names: Vec<_> = verbs.iter().map(|verb| python_name(verb)).collect();
        let mut tables = vec![None; verbs.len()];
        for (wanted, table) in self.adjustments.iter().filter(|(verb, _)| *verb != ALL) {
            let exact = verbs.iter().position(|verb| verb == wanted);
            let Some(index) = exact.or_else(|| names.iter().position(|name| name == wanted)) else {
                let known: Vec<_> = names.iter().map(|name| format!("{}.{name}", self.name)).collect();
                let fix = match &known[..] {
                    [] => "the group has no tools, so remove this table".into(),
                    _ => suggest(
                        &format!("{}.{wanted}", self.name),
                        &known.iter().map(|name| &**name).collect::<Vec<_>>(),
                    ),
                };
                return Err(table.fault(None, ("there is no such tool", fix)));
            };
            if exact.is_none() && names.iter().filter(|name| *name == wanted).count() > 1 {
                return Err(
                    table.fault(None, ("several tools have this name in Python", "write the server's own name"))
                );
            }
            if tables[index].replace(table).is_some() {
                return Err(table.fault(None, ("another table is for the same tool", "merge the two")));
            }
        }
        Ok(tables)
    }
}

/// Adjusts the tools of `[files.NAME]` and its like, starting from the contracts that they came with.
pub(crate) fn builtins(mut rest: Vec<ToolDef>, groups: &[Group<'_>]) -> Result<Vec<ToolDef>, Fault> {
    let mut adjusted = Vec::new();
    for group in groups.iter().filter(|group| !group.is_listed()) {
        group.proofread()?;
        let members: Vec<_> = rest.extract_if(.., |tool| tool.global() == group.name).collect();
        let verbs: Vec<_> = members.iter().map(|tool| tool.verb()).collect();
        adjusted.extend(group.adjust(&verbs, |index, name, layers| {
            let mut tool = members[index].clone();
            let reads = |contract: &Contract| contract.effect == Effect::SilentRead;
            if !reads(&tool.contract) && reads(&layers.contract(tool.contract.clone())?) {
                let problem = (format!("tool {:?} has an effect, so it is no silent read", tool.name), "remove effect");
                return Err(layers.fault(Some("effect"), problem));
            }
            (tool.name, tool.timeout) = (name.into(), layers.timeout()?.or(tool.timeout));
            Ok(Some(tool))
        })?);
    }
    adjusted.extend(rest);
    Ok(adjusted)
}
