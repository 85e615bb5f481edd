//! Reads a document, and lists its operations.
//!
//! Invariant: no part is given a type until an operation needs it, so a faulty part fails only those that do.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use pysolate_contract::{Problem, format_size, snake_case};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

pub(super) const LARGEST: u64 = 128 << 20;
const MAX_NODES: usize = 8_000_000;
const MAX_REFERENCES: usize = 16;
const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];

/// An OpenAPI 3.0 or 3.1 document.
pub struct Document {
    pub(super) root: Json,
}

/// One method of one path.
pub struct Operation<'a> {
    /// Its name in Python.
    pub name: String,
    pub(super) method: &'static str,
    pub(super) path: &'a str,
    pub(super) item: &'a Json,
    pub(super) own: &'a Json,
}

impl Operation<'_> {
    /// Its `operationId`.
    pub fn id(&self) -> Option<&str> {
        self.own["operationId"].as_str()
    }

    /// Its tags.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        list(&self.own["tags"]).filter_map(Json::as_str)
    }

    /// Whether it is a `GET` or a `HEAD`.
    pub fn reads(&self) -> bool {
        matches!(self.method, "get" | "head")
    }
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
        read.map_err(|error| (format!("it cannot be read: {error}"), "check the path"))?;
        if bytes.len() as u64 > LARGEST {
            return Err(
                (format!("it is larger than {}", format_size(LARGEST)), "check that it is the right one").into()
            );
        }
        Self::parse(&bytes)
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let root: Json = if text.trim_start().starts_with('{') {
            serde_json::from_str(&text).map_err(|error| (format!("it is not valid JSON: {error}"), "correct that"))?
        } else {
            let options = serde_saphyr::options! {
                strict_booleans: true,
                with_snippet: false,
                duplicate_keys: DuplicateKeyPolicy::LastWins,
                non_finite_float_policy: NonFiniteFloatPolicy::AsString,
                budget: serde_saphyr::budget! {
                    max_nodes: MAX_NODES,
                    max_events: 2 * MAX_NODES,
                    max_total_scalar_bytes: LARGEST as usize,
                    enforce_alias_anchor_ratio: false,
                },
            };
            let parsed = serde_saphyr::from_str_with_options(&text, options);
            parsed
                .map_err(|error| (format!("it is not valid YAML: {}", excerpt(&error.to_string())), "correct that"))?
        };
        let version = root["openapi"].as_str().map_or_else(|| root["openapi"].to_string(), Into::into);
        if root.get("swagger").is_some() {
            Err(("it is Swagger 2.0", "convert it to OpenAPI 3").into())
        } else if !version.starts_with("3.") {
            Err(("it is no OpenAPI 3 document", "name the API's openapi.json or openapi.yaml").into())
        } else {
            Ok(Self { root })
        }
    }

    /// Its operations in order, and why any path has been left out.
    pub fn operations(&self) -> (Vec<Operation<'_>>, Vec<String>) {
        let (mut operations, mut skipped, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        for (path, item) in entries(&self.root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
            let item = match self.resolve(item) {
                Ok(item) => item,
                Err(cause) => {
                    skipped.push(format!("the path {} is left out: {cause}", excerpt(path)));
                    continue;
                }
            };
            for (key, own) in entries(item) {
                let Some(method) = METHODS.into_iter().find(|method| method == key) else { continue };
                let given = own["operationId"].as_str().map(snake_case).filter(|name| name != "_");
                let name = given.filter(|name| !names.contains(name));
                let mut name = name.unwrap_or_else(|| snake_case(&format!("{method} {path}")));
                while !names.insert(name.clone()) {
                    name = format!("{name}_{}", operations.len());
                }
                operations.push(Operation { name, method, path, item, own });
            }
        }
        (operations, skipped)
    }

    /// The object itself, or the one that its `$ref` leads to.
    pub(super) fn resolve<'a>(&'a self, mut node: &'a Json) -> Result<&'a Json, String> {
        for _ in 0..MAX_REFERENCES {
            let Some(reference) = node["$ref"].as_str() else { return Ok(node) };
            node = self.target(reference)?.ok_or_else(|| format!("the $ref {} leads nowhere", excerpt(reference)))?;
        }
        Err("a $ref leads to itself".into())
    }

    pub(super) fn target(&self, reference: &str) -> Result<Option<&Json>, String> {
        let remote =
            || format!("the $ref {} is to another document, which is refused; bundle them", excerpt(reference));
        let pointer = reference.strip_prefix('#').ok_or_else(remote)?;
        Ok(self.root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy()))
    }
}

/// Parses these keys of an object. Schemas stay as they are written, since 3.0 and 3.1 have dialects of their own.
pub(super) fn typed<T: DeserializeOwned>(node: &Json, keys: &[&str], what: &str) -> Result<T, String> {
    let kept = entries(node).filter(|(key, _)| keys.contains(&key.as_str()));
    let kept = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
    serde_json::from_value(Json::Object(kept))
        .map_err(|error| format!("{what} is not valid: {}", excerpt(&error.to_string())))
}

pub(super) fn entries(node: &Json) -> impl Iterator<Item = (&String, &Json)> + Clone {
    node.as_object().map(|object| object.iter()).into_iter().flatten()
}

pub(super) fn list(node: &Json) -> std::slice::Iter<'_, Json> {
    node.as_array().map_or(&[][..], Vec::as_slice).iter()
}

pub(super) fn cut(text: &str, length: usize) -> &str {
    &text[..text.floor_char_boundary(length)]
}

/// A document's text, as a message can hold it.
pub(super) fn excerpt(text: &str) -> String {
    cut(text, 200).replace(char::is_control, " ")
}
