//! The Python package's `_types.py` is made from the library's own definitions.

use std::fmt::Write;

use pysolate::{Limits, Plm, RunResult};
use pysolate_config::{AUTHORITY, EFFECT, FAILURE, SHARE, SPECULATION, TEMPORAL, TOOL_KEYS};
use pysolate_contract::Quantity;
use schemars::generate::SchemaSettings;
use serde_json::Value;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python/python/pysolate/_types.py");
const HEAD: &str = r#""""The library's types. `PYSOLATE_BLESS=1 cargo test wheel::types` makes this file."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, TypedDict

from ._record import Record

Duration = str | float | timedelta
"#;

fn literal<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("{:?}", name.as_ref())).collect();
    // This is how ruff formats one that is too long for a line.
    match names.join(", ") {
        line if line.len() < 112 => format!("Literal[{line}]"),
        _ => format!("Literal[\n        {},\n    ]", names.join(",\n        ")),
    }
}

fn class_name(name: &str) -> &str {
    if name == "Call" { "LogicalCall" } else { name }
}

fn annotation(schema: &Value, root: &Value) -> String {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        let target = &root["$defs"][name];
        return if target["properties"].is_object() { class_name(name).into() } else { annotation(target, root) };
    }
    let words: Vec<_> = list("oneOf").map(|it| &it["const"]).chain(list("enum")).filter_map(Value::as_str).collect();
    let plain = |kind: &Value| match kind.as_str() {
        Some("array") => format!("list[{}]", annotation(&schema["items"], root)),
        Some("object") => "dict[str, Any]".into(),
        Some("string") => "str".into(),
        Some("integer") => "int".into(),
        Some("number") => "float".into(),
        Some("boolean") => "bool".into(),
        Some("null") => "None".into(),
        _ => "Any".into(),
    };
    let choices: Vec<_> = list("anyOf").map(|it| annotation(it, root)).chain(list("type").map(plain)).collect();
    match (words.is_empty(), choices.is_empty()) {
        (false, _) => literal(words),
        (_, false) => choices.join(" | "),
        _ => plain(&schema["type"]),
    }
}

fn class(head: &str, fields: impl Iterator<Item = (String, String)>) -> String {
    fields.fold(format!("\n\nclass {head}:\n"), |text, (name, annotation)| format!("{text}    {name}: {annotation}\n"))
}

fn tool_key(key: &str) -> String {
    match key {
        "name" | "description" | "rate" => "str".into(),
        "timeout" | "lease" => "Duration".into(),
        "effect" => literal(EFFECT.map(|it| it.0)),
        "temporal" => literal(TEMPORAL.map(|it| it.0)),
        "speculation" => literal(SPECULATION.map(|it| it.0)),
        "failure" => literal(FAILURE.map(|it| it.0)),
        "authority" => literal(AUTHORITY.map(|it| it.0)),
        "share" => literal(SHARE.map(|it| it.0)),
        "footprint" => "Iterable[str]".into(),
        "total" | "approval" | "final" => "bool".into(),
        "concurrency" => "int".into(),
        _ => panic!("give {key} a type here"),
    }
}

#[test]
fn the_packages_types_are_the_librarys() {
    let root =
        SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<RunResult>().to_value();
    let fields = |schema: &Value| {
        let properties = schema["properties"].as_object().unwrap().iter();
        properties.map(|(name, it)| (name.clone(), annotation(it, &root))).collect::<Vec<_>>().into_iter()
    };
    let limits = Limits::KEYS.iter().map(|key| match (key.field)(&mut Limits::default()) {
        Quantity::Time(_) => (key.name.into(), "Duration".into()),
        Quantity::Size(_) => (key.name.into(), "int | str".into()),
        Quantity::Count(_) => (key.name.into(), "int".into()),
    });
    let keys = ["name"].into_iter().chain(TOOL_KEYS).map(|key| (key.into(), tool_key(key)));
    let mut text = format!("{HEAD}Plm = {}\n", literal(Plm::NAMES));
    text += &(class("Limits(TypedDict, total=False)", limits) + &class("Keys(TypedDict, total=False)", keys));
    let records: Vec<_> =
        root["$defs"].as_object().unwrap().iter().filter(|it| it.1["properties"].is_object()).collect();
    text.extend(records.iter().map(|(name, schema)| class(&format!("{}(Record)", class_name(name)), fields(schema))));
    text += &(class("ResultFields", fields(&root)) + "\n\nRECORDS: dict[str, type[Record]] = {\n");
    for (field, annotation) in fields(&root) {
        let inner = annotation.trim_start_matches("list[").trim_end_matches(" | None").trim_end_matches(']');
        if records.iter().any(|(name, _)| class_name(name) == inner) {
            writeln!(text, "    {field:?}: {inner},").unwrap();
        }
    }
    text += "}\n";
    if std::env::var_os("PYSOLATE_BLESS").is_some() {
        std::fs::write(FILE, &text).unwrap();
    }
    assert_eq!(std::fs::read_to_string(FILE).unwrap(), text, "run this test with PYSOLATE_BLESS=1");
}
