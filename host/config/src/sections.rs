//! Sorts the tables under `[tools]`: each defines an HTTP tool, or adjusts tools of a group such as `[mcp.NAME]`.
//!
//! Invariant: no table is ignored, and no two groups or tools claim one global.

use pysolate_contract::{check_namespace, python_name};

use crate::contract;
use crate::error::Fault;
use crate::spelling::suggest;
use crate::table::{Entry, Table};

/// The sections whose `[KIND.NAME]` gives tools named `NAME.verb`, and whether this build has each.
pub(crate) const KINDS: [(&str, bool); 5] = [
    ("openapi", cfg!(feature = "openapi")),
    ("mcp", cfg!(feature = "mcp")),
    ("files", cfg!(feature = "files")),
    ("git", cfg!(feature = "git")),
    ("mail", cfg!(feature = "mail")),
];
const EXAMPLE: &str = "[tools.NAME] above each tool's keys";

pub(crate) struct Sections<'a> {
    pub http: Vec<Single<'a>>,
    pub groups: Vec<Group<'a>>,
}

/// A `[tools."NAMESPACE.*"]` that is for more than one group, or for HTTP tools, with its namespace.
pub(crate) type Outer<'a> = (String, Table<'a>);

/// An HTTP tool.
pub(crate) struct Single<'a> {
    pub name: String,
    pub table: Table<'a>,
    /// The outermost is first.
    pub outer: Vec<Outer<'a>>,
}

pub(crate) struct Group<'a> {
    pub kind: &'static str,
    /// Its name in Python.
    pub name: String,
    /// Its own section.
    pub entry: Entry<'a>,
    /// Each `[tools."NAME.verb"]`, with its verb or `*`.
    pub adjustments: Vec<(String, Table<'a>)>,
    /// The outermost is first.
    pub outer: Vec<Outer<'a>>,
}

impl<'a> Sections<'a> {
    pub(crate) fn read(root: &Table<'a>) -> Result<Self, Fault> {
        let mut sections = Self { http: Vec::new(), groups: Vec::new() };
        for (kind, is_built) in KINDS {
            let example = format!("[{kind}.NAME] above its keys");
            for entry in root.read(kind, |entry| entry.table(&example))?.into_iter().flat_map(|table| table.entries) {
                require(kind, is_built, &entry.table(&example)?)?;
                let name = if kind == "openapi" { dotted(entry.key) } else { python_name(entry.key) };
                let (global, _) = name.split_once('.').unwrap_or((&name, ""));
                check_namespace(global).map_err(|problem| entry.fault(problem))?;
                let overlaps = |it: &&Group<'_>| it.name == name || is_in(&it.name, &name) || is_in(&name, &it.name);
                if let Some(other) = sections.groups.iter().find(overlaps) {
                    return Err(entry.fault(other.clash()));
                }
                if matches!(global, "inputs" | "ToolError") {
                    return Err(
                        entry.fault((format!("every program already has the global {global}"), "choose another name"))
                    );
                }
                sections.groups.push(Group { kind, name, entry, adjustments: Vec::new(), outer: Vec::new() });
            }
        }
        let mut outer = Vec::new();
        for entry in root.read("tools", |entry| entry.table(EXAMPLE))?.into_iter().flat_map(|table| table.entries) {
            sections.add(entry.key, entry.table(EXAMPLE)?, &mut outer)?;
        }
        outer.sort_by_key(|(namespace, _)| namespace.len());
        outer.iter().try_for_each(|outer| sections.spread(outer))?;
        sections.http.iter().try_for_each(|tool| require("http", cfg!(feature = "http"), &tool.table))?;
        Ok(sections)
    }

    /// The group that a table's name is in, and the rest of the name.
    fn group<'n>(&mut self, name: &'n str) -> Option<(&mut Group<'a>, Option<&'n str>)> {
        let splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], Some(&name[dot + 1..])));
        let (at, verb) = splits
            .chain([(name, None)])
            .take(16)
            .find_map(|(group, verb)| Some((self.groups.iter().position(|it| it.name == dotted(group))?, verb)))?;
        Some((&mut self.groups[at], verb))
    }

    fn add(&mut self, name: &str, table: Table<'a>, outer: &mut Vec<Outer<'a>>) -> Result<(), Fault> {
        let defines = table.get("http").is_some();
        match (self.group(name), name.strip_suffix(".*")) {
            (Some((group, _)), _) if defines => return Err(table.fault(None, group.clash())),
            (Some((group, Some(verb))), _) => {
                if group.adjustments.iter().any(|(other, _)| *other == verb) {
                    return Err(table.fault(None, ("another table is for the same tools", "merge the two")));
                }
                group.adjustments.push((verb.into(), table));
            }
            (group, None) if !defines && (group.is_some() || holds_tools(&table)) => {
                let example = format!("[tools.\"{name}.*\"] above the keys that are for the whole group");
                for member in table.entries {
                    self.add(&format!("{name}.{}", member.key), member.table(&example)?, outer)?;
                }
            }
            (_, Some(namespace)) if !defines => outer.push((dotted(namespace), table)),
            _ => match name.split_once('.').filter(|_| !defines) {
                Some((global, _)) => return Err(self.no_group(global, &table)),
                None => self.http.push(Single { name: name.into(), table, outer: Vec::new() }),
            },
        }
        Ok(())
    }

    /// Gives a table to all that lies in its namespace.
    fn spread(&mut self, outer @ (namespace, table): &Outer<'a>) -> Result<(), Fault> {
        let tools = self.http.iter_mut().map(|tool| (&tool.name, &mut tool.outer));
        let all = tools.chain(self.groups.iter_mut().map(|group| (&group.name, &mut group.outer)));
        let reached = all.filter(|(name, _)| is_in(name, namespace)).map(|(_, its)| its.push(outer.clone())).count();
        if reached == 0 { Err(self.no_group(namespace, table)) } else { table.clone().only(&contract::KEYS).map(drop) }
    }

    fn no_group(&self, name: &str, table: &Table<'_>) -> Fault {
        let known: Vec<_> = self.groups.iter().map(|group| format!("{}.*", group.name)).collect();
        let fix = match &known[..] {
            [] => format!("add a section such as [mcp.{name}], or give the tool an http key"),
            _ => suggest(&format!("{name}.*"), &known.iter().map(String::as_str).collect::<Vec<_>>()),
        };
        table.fault(None, (format!("no group of tools is named {name:?}"), fix))
    }
}

/// A name with dots, as Python spells it.
fn dotted(name: &str) -> String {
    name.split('.').map(python_name).collect::<Vec<_>>().join(".")
}

pub(crate) fn is_in(name: &str, namespace: &str) -> bool {
    name.strip_prefix(namespace).is_some_and(|rest| rest.starts_with('.'))
}

impl Group<'_> {
    /// Whether a server or a document says which tools it has.
    pub(crate) fn is_listed(&self) -> bool {
        matches!(self.kind, "mcp" | "openapi")
    }

    fn clash(&self) -> (String, &'static str) {
        (format!("the name {} also belongs to [{}.{}]", self.name, self.kind, self.entry.key), "rename one")
    }
}

fn require(kind: &str, is_built: bool, table: &Table<'_>) -> Result<(), Fault> {
    let problem = (format!("this build has no {kind} tools"), format!("turn on the {kind:?} feature of pysolate"));
    if is_built { Ok(()) } else { Err(table.fault(None, problem)) }
}

/// Whether the table is the `shop` of `[tools.shop.price]`.
fn holds_tools(table: &Table<'_>) -> bool {
    !table.entries.is_empty() && table.entries.iter().all(|entry| entry.key != "headers" && entry.table("").is_ok())
}
