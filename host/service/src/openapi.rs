//! The API's description: `openapi.json`, with the schemas that derive from the library's own types.

use std::sync::LazyLock;

use pysolate::{Event, Plm, RunResult};
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

const SCHEMAS: &str = "/components/schemas";

pub(crate) static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
    let place = |settings: &mut SchemaSettings| settings.definitions_path = SCHEMAS.into();
    let mut generator = SchemaSettings::draft2020_12().for_serialize().with(place).into_generator();
    generator.subschema_for::<RunResult>();
    generator.subschema_for::<Event>();
    let mut schemas = generator.take_definitions(true);
    schemas.insert("Plm".into(), json!({ "type": "string", "enum": Plm::NAMES }));
    let last = [("result", "Result"), ("error", "Refusal")].map(|(event, body)| {
        let tag = json!({ "type": "object", "required": ["event"], "properties": { "event": { "const": event } } });
        json!({ "allOf": [tag, { "$ref": format!("#{SCHEMAS}/{body}") }] })
    });
    schemas["Event"]["oneOf"].as_array_mut().into_iter().for_each(|events| events.extend(last.clone()));

    let mut document: Value = serde_json::from_str(include_str!("openapi.json")).expect("a test reads it");
    document.pointer_mut(SCHEMAS).and_then(Value::as_object_mut).into_iter().for_each(|own| own.append(&mut schemas));
    format!("{document:#}\n")
});
