//! Reads `[git.NAME]`.

use pysolate_contract::ToolDef;
use pysolate_tools::git::Repository;

use crate::error::Fault;
use crate::shared::Shared;
use crate::table::Table;

pub(super) const KEYS: &[&str] = &["path"];

pub(super) fn read(name: &str, table: &Table<'_>, shared: &mut Shared<'_>) -> Result<Vec<ToolDef>, Fault> {
    let (entry, path) = shared.path(table)?;
    let repository = Repository::open(path).map_err(|error| entry.fault(error))?;
    // A program that could write there could point it at any other repository. `write` itself refuses a `.git`.
    let exposes = |folder: &std::path::PathBuf| match repository.git_dir().strip_prefix(folder) {
        Ok(below) => below.iter().all(|name| name != ".git"),
        Err(_) => folder.starts_with(repository.git_dir()),
    };
    if shared.writable.iter().any(exposes) {
        return Err(
            entry.fault(("a [files] table can write to this repository's own data", "move one, or make it \"ro\""))
        );
    }
    Ok(repository.tools(name))
}
