//! An operation's request body, as the parameters of a function.

use std::collections::HashSet;

use http::HeaderValue;
use oas3::spec::{Encoding, ParameterStyle};
use pysolate_abi::Value;
use serde_json::Value as Json;

use super::document::{Document, entries, list, typed};
use super::inputs::{Inputs, described, form_style};
use super::schemas::{Use, is_file};
use crate::http::layout::Format;
use crate::http::{Place, Placement, Style};

/// How many schemas an object may be made of.
const MAX_PARTS: usize = 64;

#[derive(Default)]
pub(super) struct Body<'a> {
    pub content_type: Option<&'a str>,
    /// Whether it is sent even when no argument goes in it.
    pub is_needed: bool,
    /// The schema of fields beyond those that are listed, if it takes any.
    pub others: Option<&'a Json>,
}

/// An object with listed properties.
#[derive(Default)]
struct Object<'a> {
    properties: Vec<(&'a String, &'a Json)>,
    required: HashSet<&'a str>,
    others: Option<&'a Json>,
}

impl<'a> Inputs<'a> {
    pub(super) fn add_body(&mut self, node: &'a Json) -> Result<Body<'a>, String> {
        let node = self.document.resolve(node)?;
        let formats = entries(&node["content"]).filter_map(|(name, media)| {
            let header = HeaderValue::from_str(name).ok()?;
            let is_data = name == "*/*" && !is_file(&media["schema"]) && media.get("schema").is_some();
            Some((if is_data { Format::Json } else { Format::of(Some(&header)) }, name.as_str(), media))
        });
        let preferred = formats.clone().min_by_key(|(format, name, _)| (*format as u8, *name != "application/json"));
        let Some((format, mut name, media)) = preferred else { return Ok(Body::default()) };
        let (is_required, about) = (node["required"] == true, node["description"].as_str());
        if name.contains('*') {
            name = if format == Format::Json { "application/json" } else { "application/octet-stream" };
        }
        let mut body = Body { content_type: Some(name), is_needed: is_required, others: None };
        let whole = Placement { style: Style::Exploded, ..Placement::new("body", Place::Body, "body") };
        if format == Format::Raw {
            let about = format!("{} It is sent as it is, as {name}.", about.unwrap_or_default());
            let schema = Value::dict([("type", Value::List(vec!["string".into(), "bytes".into()]))]);
            self.add(whole, is_required, described(schema, Some(about.trim())))?;
            let kinds: Vec<_> = formats.map(|(_, name, _)| name).collect();
            if kinds != [name] {
                let schema = Value::dict([("type", "string".into()), ("default", name.into())]);
                self.add(
                    Placement::new("", Place::Header, "Content-Type"),
                    false,
                    described(schema, Some(&kinds.join(", "))),
                )?;
            }
            return Ok(body);
        }
        if format == Format::Multipart {
            self.schemas.purpose = Use::Upload;
        }
        let (schema, is_nullable) = without_null(&media["schema"]);
        let mut object = Object::default();
        if !object.collect(self.document, schema, &mut 0) || object.properties.is_empty() {
            let schema = self.schemas.copy(&media["schema"])?;
            // A form with no fields is how some documents say that there is no body.
            let is_empty = format == Format::Form && media["schema"]["additionalProperties"] == false;
            return if is_empty {
                Ok(body)
            } else {
                self.add(whole, is_required, described(schema, about)).map(|()| body)
            };
        }
        for (key, property) in object.properties {
            if !self.schemas.is_absent(property) {
                let style = self.field_style(property, &media["encoding"][key])?;
                let is_required = object.required.contains(key.as_str()) && (is_required || !is_nullable);
                let schema = self.schemas.copy(property)?;
                self.add(Placement { style, ..Placement::new("", Place::Field, key) }, is_required, schema)?;
            }
        }
        body.others = object.others;
        Ok(body)
    }

    fn field_style(&self, property: &'a Json, encoding: &Json) -> Result<Style, String> {
        let resolve = |schema| self.document.resolve(without_null(schema).0).unwrap_or(&Json::Null);
        let property = resolve(property);
        if self.schemas.purpose == Use::Upload && (is_file(property) || is_file(resolve(&property["items"]))) {
            return Ok(Style::File);
        }
        let Encoding { content_type, style, explode, .. } =
            typed(encoding, &["contentType", "style", "explode"], "an encoding")?;
        let style = style.and_then(|style| serde_json::from_value::<ParameterStyle>(style.into()).ok());
        Ok(match content_type {
            Some(name) if name.contains("json") && style.is_none() => Style::Json,
            _ => form_style(style.as_ref(), explode),
        })
    }
}

impl<'a> Object<'a> {
    /// Adds the properties of `schema` and its parts, and says whether they are all that it can be.
    fn collect(&mut self, document: &'a Document, schema: &'a Json, parts: &mut usize) -> bool {
        *parts += 1;
        let Some(schema) = document.resolve(schema).ok().filter(|_| *parts <= MAX_PARTS) else { return false };
        let adds_keys = |arm: &Json| ["$ref", "properties", "type", "allOf"].iter().any(|key| arm.get(key).is_some());
        if ["oneOf", "anyOf"].iter().any(|keyword| list(&schema[keyword]).any(adds_keys)) {
            return false;
        }
        // Its own come first, since they may narrow those of its parts.
        self.properties.extend(entries(&schema["properties"]));
        self.required.extend(list(&schema["required"]).filter_map(Json::as_str));
        self.others = self.others.or(schema.get("additionalProperties").filter(|others| **others != false));
        list(&schema["allOf"]).all(|part| self.collect(document, part, parts))
    }
}

/// The other alternative of a schema that is one thing or null, and whether it is such a schema.
fn without_null(schema: &Json) -> (&Json, bool) {
    match list(&schema["anyOf"]).as_slice() {
        [other, null] if null["type"] == "null" => (other, true),
        _ => (schema, false),
    }
}
