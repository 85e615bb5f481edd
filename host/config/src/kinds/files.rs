//! Reads `[files.NAME]`.

use pysolate_contract::ToolDef;
use pysolate_tools::files::Folder;

use crate::error::Fault;
use crate::shared::Shared;
use crate::table::{Entry, Table};

pub(super) const KEYS: &[&str] = &["path", "access", "max_written"];
const ACCESS: [(&str, bool); 2] = [("ro", false), ("rw", true)];
const MAX_WRITTEN: u64 = 256 << 20;

pub(super) fn read(name: &str, table: &Table<'_>, shared: &mut Shared<'_>) -> Result<Vec<ToolDef>, Fault> {
    let (entry, path) = shared.path(table)?;
    let unopened = |error| entry.fault((format!("cannot open {path:?}: {error}"), "name a folder that exists"));
    let opened = Folder::open(&path).map_err(unopened)?;
    if table.read("access", |entry| entry.choice(&ACCESS))? == Some(true) {
        shared.writable.push(path.canonicalize().map_err(unopened)?);
        return Ok(opened.writable(table.read("max_written", Entry::size)?.unwrap_or(MAX_WRITTEN)).tools(name));
    }
    match table.get("max_written") {
        Some(entry) => Err(entry.fault(("this folder is read-only", "set access = \"rw\", or remove max_written"))),
        None => Ok(opened.tools(name)),
    }
}
