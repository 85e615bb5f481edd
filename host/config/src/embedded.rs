//! Reads settings that an embedder gives as values, with the keys and the checks that they have in a file.

use pysolate_abi::Value;
use pysolate_contract::{Limits, Problem, ToolDef};
use pysolate_prepared::Prepared;

use crate::document::Node;
use crate::error::Fault;
use crate::table::Entry;
use crate::{contract, limits, prepared};

/// Applies a dict of a tool's description, timeout and contract, and checks the tool.
pub fn adjust_tool(tool: &mut ToolDef, keys: &Value) -> Result<(), Problem> {
    let adjusted = read("keys", keys, |entry| {
        let table = entry.table("a dict")?.only(&contract::KEYS)?;
        table.set("description", &mut tool.description, |entry| Ok(entry.text()?.trim().to_owned()))?;
        tool.timeout = table.read("timeout", Entry::timeout)?.or(tool.timeout);
        contract::read(&table, tool.contract.clone()).map(|contract| tool.contract = contract)
    });
    adjusted
        .and_then(|()| tool.check().map_err(|error| error.problem))
        .map_err(|it| it.about(format!("tool {:?}", tool.name)))
}

/// `limits`, with what a dict says instead.
pub fn adjust_limits(limits: Limits, keys: &Value) -> Result<Limits, Problem> {
    read("limits", keys, |entry| limits::read(entry, limits))
}

/// Reads a list of dicts with the keys of `[[prepared]]`.
pub fn prepared_files(files: &Value) -> Result<Vec<Prepared>, Problem> {
    read("prepared", files, prepared::read)
}

fn read<T>(key: &str, value: &Value, reader: impl FnOnce(Entry<'_>) -> Result<T, Fault>) -> Result<T, Problem> {
    reader(Entry::of(&Node::of_value(key, value))).map_err(|fault| fault.problem)
}
