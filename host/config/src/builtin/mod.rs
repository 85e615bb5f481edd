//! Reads `[files.NAME]`, `[git.NAME]` and `[mail.NAME]`. Each gives tools named `NAME.verb`, with their true contracts.

use std::path::Path;

use pysolate_contract::ToolDef;
use pysolate_tools::http::Env;

use crate::error::Fault;
use crate::table::Table;

pub(crate) fn read(_root: &Table<'_>, _folder: &Path, _env: Env<'_>) -> Result<Vec<ToolDef>, Fault> {
    Ok(Vec::new())
}
