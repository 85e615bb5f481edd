//! Reads `[files.NAME]`, `[git.NAME]` and `[mail.NAME]`. Each gives tools named `NAME.verb`, with their true contracts.
//!
//! Invariant: every tool that it returns has passed `ToolDef::check`.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use pysolate_contract::ToolDef;
use pysolate_tools::files::Folder;
use pysolate_tools::git::Repository;
use pysolate_tools::http::Env;
use pysolate_tools::mail::{Account, Security};

use crate::error::Fault;
use crate::identity;
use crate::sections::Group;
use crate::table::{Entry, Table};

const KINDS: [(&str, &[&str]); 3] = [
    ("files", &["path", "access", "max_written", "description", "timeout"]),
    ("git", &["path", "description", "timeout"]),
    (
        "mail",
        &["server", "security", "username", "password", "from", "allow", "max_messages", "description", "timeout"],
    ),
];
const ACCESS: [(&str, bool); 2] = [("ro", false), ("rw", true)];
const SECURITY: [(&str, Security); 3] =
    [("starttls", Security::StartTls), ("tls", Security::Tls), ("none", Security::Plain)];
const MAX_WRITTEN: u64 = 256 << 20;

/// Relative paths start from `folder`.
pub(crate) fn read(groups: &[Group<'_>], folder: &Path, env: Env<'_>) -> Result<Vec<ToolDef>, Fault> {
    let (mut all, mut writable) = (Vec::new(), Vec::new());
    for (kind, keys) in KINDS {
        for Group { entry, .. } in groups.iter().filter(|group| group.kind == kind) {
            let (name, table) = (entry.key, entry.table(&format!("[{kind}.NAME] above its keys"))?.only(keys)?);
            let mut tools = match kind {
                "files" => files(name, &table, folder, &mut writable)?,
                "git" => git(name, &table, folder, &writable)?,
                _ => vec![mail(name, &table, env)?],
            };
            let (about, timeout) = (table.read("description", Entry::text)?, table.read("timeout", Entry::timeout)?);
            let group = identity::of(&table, Some(folder), env);
            for tool in &mut tools {
                tool.identity = Some(identity::of_member(&group, &tool.name));
                tool.check().map_err(|error| entry.fault(error.to_string()))?;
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

fn path<'a>(table: &Table<'a>, folder: &Path) -> Result<(Entry<'a>, PathBuf), Fault> {
    let entry = table.require("path", "data")?;
    match entry.text()? {
        "" => Err(entry.fault("\"path\" is empty; name a folder, or write \".\" for this file's own")),
        path => Ok((entry, folder.join(path))),
    }
}

fn files(name: &str, table: &Table<'_>, folder: &Path, writable: &mut Vec<PathBuf>) -> Result<Vec<ToolDef>, Fault> {
    let (entry, path) = path(table, folder)?;
    let unopened = |error| entry.fault(format!("cannot open {path:?}: {error}; name a folder that exists"));
    let opened = Folder::open(&path).map_err(unopened)?;
    if table.read("access", |entry| entry.choice(&ACCESS))? == Some(true) {
        writable.push(path.canonicalize().map_err(unopened)?);
        return Ok(opened.writable(table.read("max_written", Entry::size)?.unwrap_or(MAX_WRITTEN)).tools(name));
    }
    match table.get("max_written") {
        Some(entry) => Err(entry.fault("this folder is read-only; set access = \"rw\", or remove max_written")),
        None => Ok(opened.tools(name)),
    }
}

fn git(name: &str, table: &Table<'_>, folder: &Path, writable: &[PathBuf]) -> Result<Vec<ToolDef>, Fault> {
    let (entry, path) = path(table, folder)?;
    let repository = Repository::open(path).map_err(|error| entry.fault(error.to_string()))?;
    // A program that could write there could point it at any other repository. `write` itself refuses a `.git`.
    let exposes = |folder: &PathBuf| match repository.git_dir().strip_prefix(folder) {
        Ok(below) => below.iter().all(|name| name != ".git"),
        Err(_) => folder.starts_with(repository.git_dir()),
    };
    if writable.iter().any(exposes) {
        return Err(entry.fault("a [files] table can write to this repository's own data; move one, or make it \"ro\""));
    }
    Ok(repository.tools(name))
}

fn mail(name: &str, table: &Table<'_>, env: Env<'_>) -> Result<ToolDef, Fault> {
    let server = table.require("server", "smtp.example.com:587")?.text()?;
    let from = table.require("from", "reports@example.com")?.text()?;
    let allow = table.read("allow", Entry::names)?.ok_or_else(|| {
        table.fault(None, "\"allow\" is missing; list who may be written to, as in allow = [\"*@example.com\"]")
    })?;
    let mut account = Account::new(server, from, allow);
    account.security = table.read("security", |entry| entry.choice(&SECURITY))?;
    table.set("max_messages", &mut account.max_messages, Entry::count)?;
    if table.get("username").or(table.get("password")).is_some() {
        let username = table.require("username", "reports@example.com")?.text()?;
        account.login = Some((username, table.require("password", "${SMTP_PASSWORD}")?.text()?));
    }
    account.tool(name, env).map_err(|error| table.fault(Some(error.key), error.problem))
}
