//! An operation's parameters and credentials, as the parameters of a function.
//!
//! Invariant: a program is offered no header or query key that the operator has set.

use oas3::spec::{Parameter, ParameterIn, ParameterStyle};
use pysolate_abi::Value;
use pysolate_contract::{python_name, snake_case};
use serde_json::Value as Json;

use super::document::{Document, Operation, cut, entries, excerpt, list, typed};
use super::schemas::{Schemas, of_type};
use crate::http::template::same_key;
use crate::http::{Place, Placement, Style};

const MAX_PARAMS: usize = 1000;

pub(super) struct Input {
    pub placement: Placement,
    pub is_required: bool,
    pub schema: Value,
}

pub(super) struct Inputs<'a> {
    pub document: &'a Document,
    pub schemas: Schemas<'a>,
    /// The operator's headers.
    pub headers: &'a [(String, String)],
    /// The query that every call has.
    pub query: &'a str,
    pub all: Vec<Input>,
}

impl<'a> Inputs<'a> {
    /// Those of the operation replace those of its path.
    pub(super) fn add_parameters(&mut self, operation: &Operation<'a>) -> Result<(), String> {
        let mut listed: Vec<&Json> = Vec::new();
        for node in
            [operation.item, operation.own].into_iter().flat_map(|it| list(&it["parameters"]).take(MAX_PARAMS + 1))
        {
            let node = self.document.resolve(node)?;
            match listed.iter_mut().find(|other| other["name"] == node["name"] && other["in"] == node["in"]) {
                Some(other) => *other = node,
                None => listed.push(node),
            }
        }
        // The path's are named first, and in its order.
        let position = |node: &Json| operation.path.find(&format!("{{{}}}", node["name"].as_str()?));
        listed.sort_by_cached_key(|node| position(node).filter(|_| node["in"] == "path").unwrap_or(usize::MAX));
        listed
            .into_iter()
            .filter(|node| node["in"] != "path" || position(node).is_some())
            .try_for_each(|node| self.add_parameter(node))
    }

    fn add_parameter(&mut self, node: &'a Json) -> Result<(), String> {
        let parameter: Parameter = typed(node, &["name", "in", "required", "style", "explode"], "a parameter")?;
        let place = match parameter.location {
            ParameterIn::Path => Place::Path,
            ParameterIn::Query => Place::Query,
            ParameterIn::Header => Place::Header,
            ParameterIn::Cookie => Place::Cookie,
        };
        let content = entries(&node["content"]).next();
        let style = match (place, &parameter.style, parameter.explode) {
            (_, Some(ParameterStyle::Matrix | ParameterStyle::Label), _) => {
                return Err(format!("the parameter {} has the style matrix or label", excerpt(&parameter.name)));
            }
            _ if content.is_some_and(|(media, _)| media.contains("json")) => Style::Json,
            (Place::Query, style, explode) => form_style(style.as_ref(), explode),
            _ => Style::Joined(','),
        };
        let schema =
            self.schemas.copy(content.map_or(node, |(_, media)| media).get("schema").unwrap_or(&Json::Null))?;
        let placement = Placement { style, ..Placement::new("", place, &parameter.name) };
        let is_required = place == Place::Path || parameter.required == Some(true);
        // The specification says to ignore a header parameter that gives the body's type.
        if place != Place::Header || !parameter.name.eq_ignore_ascii_case("content-type") {
            self.add(placement, is_required, described(schema, node["description"].as_str()))?;
        }
        Ok(())
    }

    /// Lets the program give the credentials that the operation asks for, unless the operator has given them.
    pub(super) fn add_credentials(&mut self, operation: &Operation<'a>) -> Result<(), String> {
        let schemes = &self.document.root["components"]["securitySchemes"];
        let needs = |requirement| {
            entries(requirement).filter_map(|(name, _)| credential(self.document.resolve(&schemes[name]).ok()?))
        };
        let requirements = list(operation.own.get("security").unwrap_or(&self.document.root["security"])).take(16);
        let choices: Vec<Vec<_>> = requirements.map(|requirement| needs(requirement).take(16).collect()).collect();
        if !choices.iter().any(|all| !all.is_empty() && all.iter().all(|(placement, _)| self.is_fixed(placement))) {
            for (placement, about) in choices.into_iter().flatten() {
                self.add(placement, false, described(of_type("string"), Some(about)))?;
            }
        }
        Ok(())
    }

    /// Names it, if it has no name yet. One that the program may not set is left out, and so is a repeat.
    pub(super) fn add(&mut self, mut placement: Placement, is_required: bool, schema: Value) -> Result<(), String> {
        let Placement { place, name, .. } = &placement;
        let is_same = |other: &Placement| {
            (other.place, other.param.as_str() == placement.param || placement.style != Style::Basic) == (*place, true)
                && (other.name == *name || *place == Place::Header && other.name.eq_ignore_ascii_case(name))
        };
        if placement.check().is_err() || self.is_fixed(&placement) || self.all.iter().any(|it| is_same(&it.placement)) {
            return Ok(());
        } else if self.all.len() == MAX_PARAMS {
            return Err(format!("it has more than {MAX_PARAMS} parameters"));
        }
        let is_python = python_name(name) == *name && *place != Place::Header;
        let given = Some(placement.param.clone()).filter(|param| !param.is_empty());
        let wanted = given.unwrap_or_else(|| if is_python { name.clone() } else { snake_case(name) });
        let prefix = match place {
            Place::Field | Place::Body => "body".into(),
            other => format!("{other:?}").to_lowercase(),
        };
        placement.param = self.free_name(if self.has(&wanted) { format!("{prefix}_{wanted}") } else { wanted });
        self.all.push(Input { placement, is_required, schema });
        Ok(())
    }

    pub(super) fn free_name(&self, name: String) -> String {
        if self.has(&name) { self.free_name(format!("{name}_{}", self.all.len())) } else { name }
    }

    fn has(&self, param: &str) -> bool {
        self.all.iter().any(|input| input.placement.param == param)
    }

    fn is_fixed(&self, Placement { place, name, .. }: &Placement) -> bool {
        let header = |wanted: &str| self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let key = |pair: &'a str| pair.split('=').next().unwrap_or_default().trim();
        match place {
            Place::Header => header(name).is_some() && !name.eq_ignore_ascii_case("content-type"),
            Place::Query => self.query.split('&').any(|pair| same_key(key(pair), name)),
            Place::Cookie => header("cookie").is_some_and(|(_, all)| all.split(';').any(|pair| key(pair) == name)),
            _ => false,
        }
    }
}

/// The style of a query's parameter or a form's field.
pub(super) fn form_style(style: Option<&ParameterStyle>, explode: Option<bool>) -> Style {
    match (style, explode) {
        (Some(ParameterStyle::DeepObject), _) => Style::Deep,
        (_, Some(true)) | (None | Some(ParameterStyle::Form), None) => Style::Exploded,
        (Some(ParameterStyle::SpaceDelimited), _) => Style::Joined(' '),
        (Some(ParameterStyle::PipeDelimited), _) => Style::Joined('|'),
        _ => Style::Joined(','),
    }
}

fn credential(scheme: &Json) -> Option<(Placement, &'static str)> {
    let header = |param, style| Placement { style, ..Placement::new(param, Place::Header, "Authorization") };
    let is = |name| scheme["scheme"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
    match scheme["type"].as_str()? {
        "apiKey" => {
            let places = [("header", Place::Header), ("query", Place::Query), ("cookie", Place::Cookie)];
            let (_, place) = places.into_iter().find(|(name, _)| scheme["in"] == *name)?;
            Some((Placement::new("", place, scheme["name"].as_str()?), "A credential."))
        }
        "http" if is("basic") => Some((header("basic_auth", Style::Basic), "user:password")),
        "http" if !is("bearer") => Some((header("", Style::Flat), "The whole header.")),
        "http" | "oauth2" | "openIdConnect" => Some((header("access_token", Style::Bearer), "A bearer token.")),
        _ => None,
    }
}

pub(super) fn described(mut schema: Value, description: Option<&str>) -> Value {
    if let (Value::Dict(keywords), Some(description)) = (&mut schema, description) {
        keywords.retain(|(keyword, _)| keyword.as_str() != Some("description"));
        keywords.push(("description".into(), cut(description, 500).into()));
    }
    schema
}
