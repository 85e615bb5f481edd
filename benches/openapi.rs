//! Loads a large OpenAPI document, as a whole process.

use std::fs;
use std::process::Command;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::measure::{median, spawn, table};

const OPERATIONS: usize = 1000;

/// Each model has a dozen fields, and refers to two others.
fn document() -> Value {
    let count = OPERATIONS / 4;
    let model = |n: usize| json!({ "$ref": format!("#/components/schemas/Thing{}", n % count) });
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for n in 0..count {
        let text = json!({ "type": "string", "maxLength": 200, "description": "One of the things that it has." });
        let fields = (0..10).map(|at| (format!("field{at}"), text.clone()));
        let fields: Map<_, _> =
            fields.chain([("owner".into(), model(n + 1)), ("parent".into(), model(n * 7))]).collect();
        schemas.insert(format!("Thing{n}"), json!({ "type": "object", "properties": fields }));
        let content = json!({ "content": { "application/json": { "schema": model(n) } } });
        let mut item = json!({ "parameters": [{ "name": "id", "in": "path", "required": true, "schema": text }] });
        for method in ["get", "put", "patch", "delete"] {
            item[method] = json!({ "operationId": format!("{method}Thing{n}"), "responses": { "200": content } });
        }
        (item["put"]["requestBody"], item["patch"]["requestBody"]) = (content.clone(), content);
        paths.insert(format!("/things{n}/{{id}}"), item);
    }
    json!({ "openapi": "3.1.0", "paths": paths, "components": { "schemas": schemas } })
}

pub fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (name, text) in [
        ("api.json", &*document().to_string()),
        ("api.toml", "[openapi.api]\nspec = 'api.json'\nurl = 'http://api.invalid'"),
        ("none.toml", ""),
        ("run.py", "x = 42"),
    ] {
        fs::write(folder.path().join(name), text)?;
    }
    let time = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pysolate-wasm"));
        command.args(arguments).current_dir(folder.path());
        (0..5).map(|_| spawn(&mut command)).collect::<Result<_>>().map(median)
    };
    table(&["command", &format!("with {OPERATIONS} operations"), "with no tools"]);
    for command in [&["run", "run.py"][..], &["tools"]] {
        let [with, without] = ["api.toml", "none.toml"].map(|file| time(&[command, &["--config", file]].concat()));
        println!("| `{}` | {:.0} ms | {:.0} ms |", command[0], with?, without?);
    }
    Ok(())
}
