//! Sorts the tables under `[tools]`: each defines an HTTP tool, or adjusts tools of a group such as `[mcp.NAME]`.
//!
//! Invariant: no table is ignored, and no two groups or tools claim one global.

use pysolate_contract::python_name;

use crate::error::Fault;
use crate::spelling::suggest;
use crate::table::{Entry, Table};

/// The sections whose `[KIND.NAME]` gives tools named `NAME.verb`, and whether this build has each.
pub(crate) const KINDS: [(&str, bool); 4] = [
    ("mcp", cfg!(feature = "mcp")),
    ("files", cfg!(feature = "files")),
    ("git", cfg!(feature = "git")),
    ("mail", cfg!(feature = "mail")),
];
const EXAMPLE: &str = "[tools.NAME] above each tool's keys";

pub(crate) struct Sections<'a> {
    /// Each HTTP tool's name and table.
    pub http: Vec<(String, Table<'a>)>,
    pub groups: Vec<Group<'a>>,
}

pub(crate) struct Group<'a> {
    pub kind: &'static str,
    /// Its name in Python.
    pub name: String,
    /// Its own section.
    pub entry: Entry<'a>,
    /// Each `[tools."NAME.verb"]`, with its verb or `*`.
    pub adjustments: Vec<(&'a str, Table<'a>)>,
}

impl<'a> Sections<'a> {
    pub(crate) fn read(root: &Table<'a>) -> Result<Self, Fault> {
        let mut sections = Self { http: Vec::new(), groups: Vec::new() };
        for (kind, is_built) in KINDS {
            let example = format!("[{kind}.NAME] above its keys");
            for entry in root.read(kind, |entry| entry.table(&example))?.into_iter().flat_map(|table| table.entries) {
                require(kind, is_built, &entry.table(&example)?)?;
                let name = python_name(entry.key);
                if let Some(other) = sections.group(&name) {
                    return Err(entry.fault(other.clash()));
                }
                if matches!(&*name, "inputs" | "ToolError") {
                    return Err(
                        entry.fault((format!("every program already has the global {name}"), "choose another name"))
                    );
                }
                sections.groups.push(Group { kind, name, entry, adjustments: Vec::new() });
            }
        }
        for entry in root.read("tools", |entry| entry.table(EXAMPLE))?.into_iter().flat_map(|table| table.entries) {
            let table = entry.table(EXAMPLE)?;
            if let Some((group, verb)) = entry.key.split_once('.') {
                sections.add(group, Some(verb), table)?;
            } else if table.get("http").is_none() && (sections.group(entry.key).is_some() || holds_tools(&table)) {
                let example = format!("[tools.\"{}.*\"] above the keys that are for the whole group", entry.key);
                for member in table.entries {
                    sections.add(entry.key, Some(member.key), member.table(&example)?)?;
                }
            } else {
                sections.add(entry.key, None, table)?;
            }
        }
        sections.http.iter().try_for_each(|(_, table)| require("http", cfg!(feature = "http"), table))?;
        Ok(sections)
    }

    fn group(&mut self, name: &str) -> Option<&mut Group<'a>> {
        let name = python_name(name);
        self.groups.iter_mut().find(|group| group.name == name)
    }

    fn add(&mut self, global: &str, verb: Option<&'a str>, table: Table<'a>) -> Result<(), Fault> {
        let defines = table.get("http").is_some();
        match (self.group(global), verb) {
            (Some(group), Some(verb)) if !defines => {
                if group.adjustments.iter().any(|(other, _)| *other == verb) {
                    return Err(table.fault(None, ("another table is for the same tools", "merge the two")));
                }
                group.adjustments.push((verb, table));
            }
            (Some(group), _) => return Err(table.fault(None, group.clash())),
            (None, None) => self.http.push((global.to_owned(), table)),
            (None, Some(verb)) if defines => self.http.push((format!("{global}.{verb}"), table)),
            (None, Some(_)) => {
                let known: Vec<_> = self.groups.iter().map(|group| format!("{}.*", group.name)).collect();
                let fix = match &known[..] {
                    [] => format!("add a section such as [mcp.{global}], or give the tool an http key"),
                    _ => suggest(&format!("{global}.*"), &known.iter().map(String::as_str).collect::<Vec<_>>()),
                };
                return Err(table.fault(None, (format!("no group of tools is named {global:?}"), fix)));
            }
        }
        Ok(())
    }
}

impl Group<'_> {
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
