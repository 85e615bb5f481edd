//! Reads settings that an embedder gives as values, with the keys and the checks that they have in a file.

use pysolate_abi::Value;
use pysolate_contract::{Limits, Problem, ToolDef};
use pysolate_prepared::Prepared;

use crate::document::Node;
use crate::error::Fault;
use crate::table::Entry;
use crate::{contract, limits, prepared};

const MAX_CLIENT_TOOLS: usize = 10_000;
const MAX_NAME: usize = 128;

/// Applies a dict of a tool's description, timeout and contract, and checks the tool.
pub fn adjust_tool(tool: &mut ToolDef, keys: &Value) -> Result<(), Problem> {
    let adjusted = read("keys", keys, |entry| {
        let table = entry.table("a dict")?.only(&contract::KEYS)?;
        table.set("description", &mut tool.description, |entry| Ok(entry.text()?.trim().to_owned()))?;
        tool.timeout = table.read("timeout", Entry::timeout)?.or(tool.timeout);
        tool.rates.extend(table.read("rate", Entry::rate)?);
        contract::read(&table, tool.contract.clone()).map(|contract| tool.contract = contract)
    });
    adjusted
        .and_then(|()| tool.check().map_err(|error| error.problem))
        .map_err(|it| it.about(format!("tool {:?}", tool.name)))
}

/// Reads a list of client tools. Each is a dict of a `name`, an `input_schema`, an `output_schema` and a tool's keys.
pub fn client_tools(declarations: &Value) -> Result<Vec<ToolDef>, Problem> {
    const FORM: &str = r#"write [{"name": "price", "description": "...", "input_schema": {"type": "object", ...}}]"#;
    let declare = |(at, declaration): (usize, &Value)| {
        let (Value::Dict(entries), Some(name)) = (declaration, declaration.get("name").and_then(Value::as_str)) else {
            return Err((format!("client tool {} is no object with a name", at + 1), FORM).into());
        };
        let refuse = |cause: &str, fix| Problem::from((cause, fix)).about(format!("tool {:.200}", format!("{name:?}")));
        let schema = |key| match declaration.get(key).unwrap_or(&Value::None) {
            Value::None => Ok(None),
            schema @ Value::Dict(_) => Ok(Some(schema.clone())),
            _ => Err(refuse(&format!("its {key} is no JSON Schema"), FORM)),
        };
        let input = schema("input_schema")?.unwrap_or(Value::Dict(Vec::new()));
        let is = |key, fits: fn(&Value) -> bool| input.get(key).is_none_or(fits);
        let is_names =
            |it: &Value| matches!(it, Value::List(names) if names.iter().all(|name| name.as_str().is_some()));
        if !is("type", |it| it.as_str() == Some("object"))
            || !is("properties", |it| matches!(it, Value::Dict(_)))
            || !is("required", is_names)
        {
            return Err(refuse("its input_schema does not describe an object with properties", FORM));
        } else if name.len() > MAX_NAME {
            return Err(refuse("its name is too long", "use up to 128 letters"));
        } else if declaration.get("timeout").is_some_and(|it| *it != Value::None) {
            return Err(refuse("no time limit runs while a cell waits for its caller", "remove timeout"));
        }
        let mut tool = ToolDef::client(name, input);
        tool.returns = schema("output_schema")?;
        let is_key =
            |(key, _): &&(Value, Value)| !matches!(key.as_str(), Some("name" | "input_schema" | "output_schema"));
        adjust_tool(&mut tool, &Value::Dict(entries.iter().filter(is_key).cloned().collect())).map(|()| tool)
    };
    match declarations {
        Value::List(all) if all.len() > MAX_CLIENT_TOOLS => {
            Err((format!("there are more than {MAX_CLIENT_TOOLS} client tools"), "declare fewer").into())
        }
        Value::List(all) => all.iter().enumerate().map(declare).collect(),
        _ => Err(("the client tools are no list", FORM).into()),
    }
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
