//! Reads an HTTP tool's `[tools.NAME]`.
//!
//! Invariant: every tool that it returns has passed `ToolDef::check`.

use pysolate_contract::{Contract, ToolDef, snake_case};
use pysolate_tools::http::{Endpoint, Field, Place, Placement, WithHeaders};

use crate::adjust::Layers;
use crate::contract::{KEYS, TIMEOUT};
use crate::error::Fault;
use crate::sections::Single;
use crate::shared::Shared;
use crate::table::{Entry, Table};

const HTTP_KEYS: [&str; 11] = [
    "http",
    "params",
    "optional",
    "headers",
    "header_params",
    "cookie_params",
    "body",
    "with_headers",
    "redirects",
    "types",
    "returns",
];
const PLACES: [(&str, Place); 3] =
    [("header_params", Place::Header), ("cookie_params", Place::Cookie), ("body", Place::Body)];

/// A table's `headers`.
pub(crate) fn headers<'a>(table: &Table<'a>) -> Result<Vec<Entry<'a>>, Fault> {
    let headers = table.read("headers", |entry| entry.table("headers = { Name = \"value\" }"))?;
    Ok(headers.map(|table| table.entries).unwrap_or_default())
}

/// Whether its `redirects` keeps them within the origin.
pub(crate) fn same_origin(table: &Table<'_>) -> Result<bool, Fault> {
    Ok(table.read("redirects", |entry| entry.choice(&[("any-origin", false), ("same-origin", true)]))? == Some(true))
}

pub(crate) fn read(
    single @ Single { name, table, .. }: &Single<'_>,
    shared: &mut Shared<'_>,
) -> Result<ToolDef, Fault> {
    if let Some(entry) = table.get("url").or(table.get("method")) {
        return Err(
            entry.fault(("the method and the URL share one key", "write http = \"GET https://example.com/path\""))
        );
    }
    let (table, layers) = (table.clone().only(&[&HTTP_KEYS[..], &KEYS].concat())?, Layers::of(single));
    let headers = headers(&table)?;

    let mut endpoint = Endpoint::new(table.require("http", "GET https://example.com/users/{id}")?.text()?);
    endpoint.headers = headers.iter().map(|header| Ok((header.key, header.text()?))).collect::<Result<_, _>>()?;
    endpoint.params = table.read("params", Entry::names)?;
    table.set("optional", &mut endpoint.optional, Entry::names)?;
    endpoint.contract = layers.contract(Contract::default())?;
    for (key, place) in PLACES {
        let read = |entry: Entry<'_>| match place {
            Place::Body => Ok(vec![Placement::new(entry.text()?, place, "")]),
            _ => Ok(entry.names()?.into_iter().map(|name| Placement::new(&snake_case(name), place, name)).collect()),
        };
        endpoint.placements.extend(table.read(key, read)?.into_iter().flatten());
    }
    if table.read("with_headers", Entry::flag)? == Some(true) {
        endpoint.with_headers = WithHeaders::Always;
    }
    endpoint.same_origin = same_origin(&table)?;

    let mut tool = shared.http.define(name, endpoint, shared.env).map_err(|error| {
        let problem = error.problem.about(format!("tool {name:?}"));
        match error.field {
            Field::Header(index) => headers[index].fault(problem),
            Field::Request => table.fault(Some("http"), problem),
            Field::Params => table.fault(Some("params"), problem),
            Field::Optional => table.fault(Some("optional"), problem),
            Field::Placement(place) => table.fault(PLACES.iter().find(|it| it.1 == place).map(|it| it.0), problem),
        }
    })?;
    tool.description = layers.text("description")?.unwrap_or_default().into();
    if table.read("with_headers", Entry::flag)? == Some(true) {
        let shape =
            "It returns {\"status\": int, \"headers\": dict, \"body\": ...}, with the headers' names in lower case.";
        tool.description = format!("{}\n\n{shape}", tool.description).trim().into();
    }
    tool.identity = Some(crate::identity::of(&table, None, shared));
    (tool.timeout, tool.rates) = (Some(layers.timeout()?.unwrap_or(TIMEOUT)), layers.rates()?);
    tool.check().map_err(|error| {
        // Without `params`, the parameters come from these.
        let implied = ["optional", "http"].into_iter().filter(|_| error.key == Some("params"));
        layers.fault(error.key.into_iter().chain(implied).find(|key| layers.get(key).is_some()), error.about_tool())
    })?;
    crate::types::apply(&table, tool)
}
