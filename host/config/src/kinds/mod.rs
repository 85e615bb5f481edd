//! Reads each `[KIND.NAME]` that gives tools named `NAME.verb`, with their true contracts.
//!
//! Invariant: every tool that it returns has passed `ToolDef::check`.

#[cfg(feature = "files")]
mod files;
#[cfg(feature = "git")]
mod git;
#[cfg(feature = "mail")]
mod mail;
#[cfg(test)]
mod tests;

use pysolate_contract::ToolDef;

use crate::error::Fault;
use crate::identity;
use crate::sections::Group;
use crate::shared::Shared;
use crate::table::{Entry, Table};

type Reader = fn(&str, &Table<'_>, &mut Shared<'_>) -> Result<Vec<ToolDef>, Fault>;

/// Each kind, with the keys that it has beside `description` and `timeout`.
const READERS: &[(&str, &[&str], Reader)] = &[
    #[cfg(feature = "files")]
    ("files", files::KEYS, files::read),
    #[cfg(feature = "git")]
    ("git", git::KEYS, git::read),
    #[cfg(feature = "mail")]
    ("mail", mail::KEYS, mail::read),
];

pub(crate) fn read(groups: &[Group<'_>], shared: &mut Shared<'_>) -> Result<Vec<ToolDef>, Fault> {
    let mut all = Vec::new();
    for (kind, keys, reader) in READERS {
        for Group { entry, .. } in groups.iter().filter(|group| group.kind == *kind) {
            let table = entry.table("")?.only(&[keys, &["description", "timeout", "rate"][..]].concat())?;
            let mut tools = reader(entry.key, &table, shared)?;
            let (about, timeout) = (table.read("description", Entry::text)?, table.read("timeout", Entry::timeout)?);
            let group = identity::of(&table, Some(shared.folder), shared);
            for tool in &mut tools {
                tool.identity = Some(identity::of_member(&group, &tool.name));
                tool.check().map_err(|error| entry.fault(error.about_tool()))?;
                tool.timeout = timeout.or(tool.timeout);
            }
            // Once is enough for a prompt.
            if let (Some(first), Some(about)) = (tools.first_mut(), about) {
                first.description = format!("{}\n\n{}", about.trim(), first.description);
            }
            all.extend(tools);
        }
    }
    Ok(all)
}
