//! Reads an HTTP tool's `[tools.NAME]`.
//!
//! Invariant: every tool that it returns has passed `ToolDef::check`.

use pysolate_contract::{Contract, ToolDef};
use pysolate_tools::http::{Endpoint, Field};

use crate::contract::{self, KEYS, TIMEOUT};
use crate::error::Fault;
use crate::kinds::Shared;
use crate::table::{Entry, Table};

const HTTP_KEYS: [&str; 6] = ["http", "params", "optional", "headers", "types", "returns"];

pub(crate) fn read(name: &str, table: Table<'_>, shared: &mut Shared<'_>) -> Result<ToolDef, Fault> {
    if let Some(entry) = table.get("url").or(table.get("method")) {
        return Err(
            entry.fault(("the method and the URL share one key", "write http = \"GET https://example.com/path\""))
        );
    }
    let table = table.only(&[&HTTP_KEYS[..], &KEYS].concat())?;
    let headers = table.read("headers", |entry| entry.table("headers = { Name = \"value\" }"))?;
    let headers = headers.map(|table| table.entries).unwrap_or_default();

    let mut endpoint = Endpoint::new(table.require("http", "GET https://example.com/users/{id}")?.text()?);
    endpoint.headers = headers.iter().map(|header| Ok((header.key, header.text()?))).collect::<Result<_, _>>()?;
    endpoint.params = table.read("params", Entry::names)?;
    table.set("optional", &mut endpoint.optional, Entry::names)?;
    endpoint.contract = contract::read(&table, Contract::default())?;

    let mut tool = shared.http.define(name, endpoint, shared.env).map_err(|error| {
        let problem = error.problem.about(format!("tool {name:?}"));
        match error.field {
            Field::Header(index) => headers[index].fault(problem),
            Field::Request => table.fault(Some("http"), problem),
            Field::Params => table.fault(Some("params"), problem),
            Field::Optional => table.fault(Some("optional"), problem),
        }
    })?;
    table.set("description", &mut tool.description, |entry| Ok(entry.text()?.trim().to_owned()))?;
    tool.identity = Some(crate::identity::of(&table, None, shared));
    tool.timeout = Some(table.read("timeout", Entry::timeout)?.unwrap_or(TIMEOUT));
    tool.check().map_err(|error| {
        // Without `params`, the parameters come from these.
        let implied = ["optional", "http"].into_iter().filter(|_| error.key == Some("params"));
        table.fault(error.key.into_iter().chain(implied).find(|key| table.get(key).is_some()), error.about_tool())
    })?;
    crate::types::apply(&table, tool)
}
