//! Reads an HTTP tool's `[tools.NAME]`, and any tool's contract.
//!
//! Invariant: every tool that it returns has passed `ToolDef::check`.

use std::time::Duration;

use pysolate_contract::{Authority, Contract, Effect, FailurePolicy, Footprint, Share, Speculation, Temporal, ToolDef};
use pysolate_tools::http::{Endpoint, Env, Field, HttpTools};

use crate::error::Fault;
use crate::table::{Entry, Table};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
const HTTP_KEYS: [&str; 6] = ["http", "params", "optional", "headers", "types", "returns"];
/// The keys that a tool of any kind has.
pub(crate) const KEYS: [&str; 12] = [
    "description",
    "timeout",
    "effect",
    "temporal",
    "lease",
    "speculation",
    "failure",
    "authority",
    "footprint",
    "total",
    "share",
    "concurrency",
];
const EFFECT: [(&str, Effect); 3] = [
    ("silent-read", Effect::SilentRead),
    ("prepare-commit", Effect::PrepareCommit),
    ("non-stageable", Effect::NonStageable),
];
const TEMPORAL: [(&str, Temporal); 6] = [
    ("immutable", Temporal::Immutable),
    ("snapshot", Temporal::Snapshot),
    ("versioned", Temporal::Versioned),
    ("leased", Temporal::Leased(Duration::ZERO)),
    ("current", Temporal::Current),
    ("wallclock", Temporal::Wallclock),
];
const SPECULATION: [(&str, Speculation); 3] =
    [("never", Speculation::Never), ("same-path", Speculation::SamePath), ("budgeted", Speculation::Budgeted)];
const FAILURE: [(&str, FailurePolicy); 3] =
    [("retry", FailurePolicy::Retry), ("stable", FailurePolicy::Stable), ("validate", FailurePolicy::Validate)];
const AUTHORITY: [(&str, Authority); 3] =
    [("prepare", Authority::Prepare), ("linearize", Authority::Linearize), ("commit", Authority::Commit)];
const SHARE: [(&str, Share); 3] = [("none", Share::None), ("run", Share::Run), ("tenant", Share::Tenant)];

pub(crate) fn http(name: &str, table: Table<'_>, http: &mut HttpTools, env: Env<'_>) -> Result<ToolDef, Fault> {
    if let Some(entry) = table.get("url").or(table.get("method")) {
        return Err(entry.fault("the method and the URL share one key; write http = \"GET https://example.com/path\""));
    }
    let table = table.only(&[&HTTP_KEYS[..], &KEYS].concat())?;
    let headers = table.read("headers", |entry| entry.table("headers = { Name = \"value\" }"))?;
    let headers = headers.map(|table| table.entries).unwrap_or_default();

    let mut endpoint = Endpoint::new(table.require("http", "GET https://example.com/users/{id}")?.text()?);
    endpoint.headers = headers.iter().map(|header| Ok((header.key, header.text()?))).collect::<Result<_, _>>()?;
    endpoint.params = table.read("params", Entry::names)?;
    table.set("optional", &mut endpoint.optional, Entry::names)?;
    endpoint.contract = contract(&table, Contract::default())?;

    let mut tool = http.define(name, endpoint, env).map_err(|error| {
        let problem = format!("tool {name:?}: {error}");
        match error.field {
            Field::Header(index) => headers[index].fault(problem),
            Field::Request => table.fault(Some("http"), problem),
            Field::Params => table.fault(Some("params"), problem),
            Field::Optional => table.fault(Some("optional"), problem),
        }
    })?;
    table.set("description", &mut tool.description, |entry| Ok(entry.text()?.trim().to_owned()))?;
    tool.identity = Some(crate::identity::of(&table, None, env));
    tool.timeout = Some(table.read("timeout", Entry::timeout)?.unwrap_or(TIMEOUT));
    tool.check().map_err(|error| {
        // Without `params`, the parameters come from these.
        let implied = ["optional", "http"].into_iter().filter(|_| error.key == Some("params"));
        table.fault(error.key.into_iter().chain(implied).find(|key| table.get(key).is_some()), error.to_string())
    })?;
    crate::types::apply(&table, tool)
}

/// `contract`, with what `table` says instead.
pub(crate) fn contract(table: &Table<'_>, mut contract: Contract) -> Result<Contract, Fault> {
    let inherited = contract.temporal;
    table.set("effect", &mut contract.effect, |entry| entry.choice(&EFFECT))?;
    table.set("temporal", &mut contract.temporal, |entry| entry.choice(&TEMPORAL))?;
    table.set("speculation", &mut contract.speculation, |entry| entry.choice(&SPECULATION))?;
    table.set("failure", &mut contract.failure, |entry| entry.choice(&FAILURE))?;
    table.set("authority", &mut contract.authority, |entry| entry.choice(&AUTHORITY))?;
    table.set("share", &mut contract.share, |entry| entry.choice(&SHARE))?;
    table.set("total", &mut contract.total, Entry::flag)?;
    table.set("concurrency", &mut contract.concurrency, Entry::count)?;
    table.set("footprint", &mut contract.footprint, |entry| {
        Ok(Footprint::Only(entry.names()?.into_iter().map(str::to_owned).collect()))
    })?;
    match (&mut contract.temporal, table.get("lease")) {
        (Temporal::Leased(lease), Some(entry)) => *lease = entry.duration()?,
        (temporal @ Temporal::Leased(_), None) if matches!(inherited, Temporal::Leased(_)) => *temporal = inherited,
        (Temporal::Leased(_), None) => {
            let problem = "temporal = \"leased\" needs a lease; add a line like lease = \"5s\"";
            return Err(table.fault(Some("temporal"), problem));
        }
        (_, Some(entry)) => {
            return Err(entry.fault("only a leased tool has a lease; set temporal = \"leased\", or remove lease"));
        }
        (_, None) => {}
    }
    Ok(contract)
}
