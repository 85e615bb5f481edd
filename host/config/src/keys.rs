//! Reads the keys of a tool that an embedder defines, as if they stood in the tool's table.

use pysolate_contract::ToolDef;

use crate::error::Fault;
use crate::table::{Entry, Table};
use crate::{source, tools};

/// Applies `keys`, which is TOML with a tool's description, timeout and contract, and checks the tool.
/// The error gives the cause and the mend.
pub fn adjust_tool(tool: &mut ToolDef, keys: &str) -> Result<(), String> {
    apply(tool, keys).map_err(|fault| format!("tool {:?}: {}", tool.name, fault.locate("".as_ref(), "").problem))?;
    tool.check().map_err(|error| error.to_string())
}

fn apply(tool: &mut ToolDef, keys: &str) -> Result<(), Fault> {
    let document = source::parse(keys)?;
    let table = Table::root(&document).only(&tools::KEYS)?;
    table.set("description", &mut tool.description, |entry| Ok(entry.text()?.trim().to_owned()))?;
    tool.timeout = table.read("timeout", Entry::timeout)?.or(tool.timeout);
    tool.contract = tools::contract(&table, tool.contract.clone())?;
    Ok(())
}
