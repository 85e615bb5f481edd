//! Reads an HTTP tool's `types` and `returns`, which are written as in Python, into JSON Schemas.

use pysolate_abi::Value;
use pysolate_contract::ToolDef;

use crate::error::Fault;
use crate::spelling::suggest;
use crate::table::{Entry, Table};

const MAX_LENGTH: usize = 1000;
const NAMES: [(&str, &str); 7] = [
    ("str", "string"),
    ("int", "integer"),
    ("float", "number"),
    ("bool", "boolean"),
    ("None", "null"),
    ("list", "array"),
    ("dict", "object"),
];

pub(crate) fn apply(table: &Table<'_>, mut tool: ToolDef) -> Result<ToolDef, Fault> {
    tool.returns = table.read("returns", read)?;
    let Some(types) = table.read("types", |entry| entry.table("types = { name = \"str\" }"))? else { return Ok(tool) };
    let keys: Vec<_> = tool.params.iter().map(|param| &*param.key).collect();
    let property = |entry: Entry<'_>| match keys.contains(&entry.key) {
        true => Ok((entry.key.to_owned(), read(entry)?)),
        false => Err(entry.fault(("types names no parameter here", suggest(entry.key, &keys)))),
    };
    let properties = types.entries.into_iter().map(property).collect::<Result<Vec<_>, _>>()?;
    Ok(tool.checked_by(Value::dict([("properties", Value::dict(properties))])))
}

pub(crate) fn read(entry: Entry<'_>) -> Result<Value, Fault> {
    let text = entry.text()?;
    let mut rest = if text.len() <= MAX_LENGTH { text } else { "" };
    union(&mut rest).filter(|_| rest.trim().is_empty()).ok_or_else(|| {
        entry.fault((
            "this is not a type that can be checked",
            "write one like \"int\", \"str | None\", \"list[float]\", \
             \"dict[str, Any]\" or \"'asc' | 'desc'\"",
        ))
    })
}

fn eat(rest: &mut &str, token: &str) -> bool {
    rest.trim_start().strip_prefix(token).map(|after| *rest = after).is_some()
}

fn union(rest: &mut &str) -> Option<Value> {
    let (mut members, mut words) = (Vec::new(), Vec::new());
    loop {
        if eat(rest, "'") {
            let (word, after) = rest.split_once('\'')?;
            words.push(Value::from(word));
            *rest = after;
        } else {
            members.push(single(rest)?);
        }
        if !eat(rest, "|") {
            break;
        }
    }
    members.splice(..0, (!words.is_empty()).then(|| Value::dict([("enum", Value::List(words))])));
    if members.len() == 1 { members.pop() } else { Some(Value::dict([("anyOf", Value::List(members))])) }
}

fn single(rest: &mut &str) -> Option<Value> {
    if eat(rest, "Any") {
        return Some(Value::Dict(Vec::new()));
    }
    let (name, kind) = NAMES.into_iter().find(|(name, _)| eat(rest, name))?;
    let mut schema = vec![("type", kind.into())];
    if eat(rest, "[") {
        let keyword = match name {
            "list" => "items",
            "dict" if eat(rest, "str") && eat(rest, ",") => "additionalProperties",
            _ => return None,
        };
        schema.push((keyword, union(rest).filter(|_| eat(rest, "]"))?));
    }
    Some(Value::dict(schema))
}
