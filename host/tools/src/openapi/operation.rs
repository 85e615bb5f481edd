//! Makes the tool for one operation.

use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::{Contract, Problem, ToolDef};

use super::Api;
use super::document::{Document, Operation, cut, entries};
use super::inputs::Inputs;
use super::schemas::{Schemas, Use, of_type};
use super::server::Base;
use crate::http::{Endpoint, HttpTools, Place, Placement, Style, WithHeaders};

/// How many nodes of schemas are copied for one operation's arguments, for its result, and for all operations.
const REQUEST_NODES: usize = 5000;
const RESPONSE_NODES: usize = 300;
/// What the chosen operations share for the named schemas of their arguments. Each has its own copy of those that it
/// reaches, which in some APIs is nearly all of them. Their results get a quarter as much.
const NAMED_NODES: usize = 400_000;
const ALL_NODES: usize = 2_000_000;
const MAX_DESCRIPTION: usize = 2000;
const WITH_HEADERS: &str = "With with_headers=True, a call returns {\"status\": int, \"headers\": dict, \"body\": its \
    usual result}, with the headers' names in lower case. Use it to read link or location.";

/// Defines the tools of one document.
pub struct Tools<'a> {
    api: &'a Api,
    document: &'a Document,
    base: Base,
    http: HttpTools,
    instructions: Arc<str>,
    /// How many more nodes of schemas may be copied.
    room: usize,
    /// One operation's part of [`NAMED_NODES`].
    share: usize,
}

impl<'a> Tools<'a> {
    /// It is to define `count` of the operations. It fails if there is no server that requests may go to.
    pub fn new(api: &'a Api, document: &'a Document, count: usize) -> Result<Self, Problem> {
        let about = paragraphs([&document.root["info"]["title"], &document.root["info"]["description"]]);
        let instructions = format!("{WITH_HEADERS}\n\n{about}").trim().into();
        Ok(Self {
            api,
            document,
            base: Base::of(api, document)?,
            http: api.http.clone(),
            instructions,
            room: ALL_NODES,
            share: NAMED_NODES / count.max(1),
        })
    }

    /// The tool, with a digest of its requests as its identity, or else why the operation cannot be expressed.
    pub fn define(&mut self, operation: &Operation<'a>, name: &str, contract: Contract) -> Result<ToolDef, String> {
        let Self { api, document, .. } = *self;
        if self.room == 0 {
            return Err("the schemas of those before it are too large; choose fewer with tags or operations".into());
        } else if operation.method == "trace" {
            return Err("a TRACE would show the program its own request's credentials".into());
        }
        let (path, own_query) = split(operation.path)?;
        let query = [own_query.as_str(), &self.base.query].join("&");
        let schemas = Schemas::new(document, Use::Request, REQUEST_NODES);
        let mut inputs = Inputs { document, schemas, headers: &api.headers, query: &query, all: Vec::new() };
        inputs.add_parameters(operation)?;
        let path = with_placeholders(path, &mut inputs)?;
        let body = inputs.add_body(&operation.own["requestBody"])?;
        inputs.add_credentials(operation)?;
        let flag = inputs.free_name("with_headers".into());
        let Inputs { mut all, mut schemas, .. } = inputs;
        all.sort_by_key(|input| !input.is_required);

        let request = format!("{} {}{path}?{query}", operation.method, self.base.for_operation(operation)?);
        let params =
            |optional: bool| all.iter().filter(move |it| !optional || !it.is_required).map(|it| &*it.placement.param);
        let mut endpoint = Endpoint::new(&request);
        endpoint.params = Some(params(false).chain([&*flag]).collect());
        endpoint.optional = params(true).chain([&*flag]).collect();
        endpoint.headers = api.headers().filter(|(name, _)| !name.eq_ignore_ascii_case("content-type")).collect();
        endpoint.placements = all.iter().map(|input| input.placement.clone()).collect();
        (endpoint.content_type, endpoint.needs_body) = (body.content_type, Some(body.is_needed));
        (endpoint.with_headers, endpoint.same_origin) = (WithHeaders::When(flag.clone()), api.same_origin);
        let identity = blake3::hash(format!("{request} {:?} {:?}", endpoint.placements, body.content_type).as_bytes());
        endpoint.contract = contract;
        let mut tool = self.http.define(name, endpoint, &api.env()).map_err(|error| error.problem.cause)?;
        tool.params.iter_mut().filter(|param| *param.key == flag).for_each(|param| param.keyword_only = true);

        let id = tool.namespaces().next_back().unwrap_or_default().to_owned();
        let flag = (flag, Value::dict([("type", "boolean".into()), ("default", false.into())]));
        let count = all.len();
        let properties = all.into_iter().map(|input| (input.placement.param, input.schema)).chain([flag]);
        let mut root = vec![("properties", Value::dict(properties))];
        root.extend(body.others.map(|others| schemas.copy(others)).transpose()?.map(|it| ("additionalProperties", it)));
        tool = tool.checked_by(schemas.finish(Value::dict(root), &id, self.share)?);
        let mut results = Schemas::new(document, Use::Response, RESPONSE_NODES);
        tool.returns =
            self.returns(operation, &mut results)?.map(|it| results.finish(it, &id, self.share / 4)).transpose()?;
        let spent = count + REQUEST_NODES + RESPONSE_NODES - schemas.room - results.room;
        self.room = self.room.saturating_sub(spent);

        let deprecated = if operation.own["deprecated"] == true { "Deprecated. " } else { "" };
        tool.description =
            format!("{deprecated}{}", paragraphs([&operation.own["summary"], &operation.own["description"]]));
        (tool.instructions, tool.identity) = (Some(self.instructions.clone()), Some(identity.into()));
        Ok(tool)
    }

    fn returns(&self, operation: &Operation<'a>, schemas: &mut Schemas<'a>) -> Result<Option<Value>, String> {
        let responses = &operation.own["responses"];
        let success = entries(responses).find(|(status, _)| status.starts_with('2')).map(|(_, response)| response);
        let content = &self.document.resolve(success.unwrap_or(&responses["default"]))?["content"];
        let binary = ["application/octet-stream", "application/pdf", "audio/", "image/", "video/"];
        Ok(match entries(content).min_by_key(|(name, _)| !name.contains("json")) {
            Some((name, media)) if name.contains("json") || name == "*/*" => Some(schemas.copy(&media["schema"])?),
            Some((name, _)) if name.starts_with("text/") => Some(of_type("string")),
            Some((name, _)) if binary.iter().any(|prefix| name.starts_with(prefix)) => Some(of_type("bytes")),
            _ => None,
        })
    }
}

/// The path, and any query that the document has written in it. Some tell operations apart by a fragment.
fn split(path: &str) -> Result<(&str, String), String> {
    let path = path.split('#').next().unwrap_or_default();
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    if !path.starts_with('/') || decoded.split(['/', '\\', ';']).any(|step| step == "..") {
        return Err("its path does not lie below the API's URL".into());
    } else if query.contains(['{', '}']) {
        return Err("its path has a query with a placeholder".into());
    }
    Ok((path, query.replace(' ', "%20")))
}

/// Gives each placeholder its parameter's name. Nothing in the result is a variable.
fn with_placeholders(mut path: &str, inputs: &mut Inputs<'_>) -> Result<String, String> {
    let mut template = String::new();
    while let Some((before, rest)) = path.split_once('{') {
        let name;
        (name, path) = rest.split_once('}').ok_or("its path has a brace that is not closed")?;
        // This does nothing if the document has declared it, as it should.
        inputs.add(
            Placement { style: Style::Joined(','), ..Placement::new("", Place::Path, name) },
            true,
            Value::Dict(Vec::new()),
        )?;
        let placements = inputs.all.iter().map(|input| &input.placement);
        let params = placements.filter(|it| it.place == Place::Path && it.name == name).map(|it| &*it.param);
        let before = before.strip_suffix('$').map_or_else(|| before.to_owned(), |before| format!("{before}%24"));
        template += &format!("{before}{{{}}}", params.collect::<String>());
    }
    Ok((template + path).replace(' ', "%20"))
}

fn paragraphs(texts: [&serde_json::Value; 2]) -> String {
    let mut texts: Vec<_> = texts.iter().filter_map(|text| Some(cut(text.as_str()?, MAX_DESCRIPTION).trim())).collect();
    texts.dedup();
    texts.join("\n\n").trim().into()
}
