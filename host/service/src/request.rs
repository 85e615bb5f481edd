//! Reads what a client sent: its token, its options and its body.
//!
//! Invariant: no more of a body is kept than its limit, and only its clean end counts as its end.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use futures::{Stream, StreamExt, stream};
use pysolate::{Answer, Limits, Plm, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::refusal::Refusal;
use crate::sized;

/// Has a streamed run's secrets, which a query would show to proxies' logs.
const SECRETS: &str = "pysolate-secrets";
const MAX_SECRET: usize = 16 << 10;

/// The digest of the bearer token.
pub(crate) fn token(headers: &HeaderMap) -> Option<blake3::Hash> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once([' ', '\t'])?;
    scheme.eq_ignore_ascii_case("bearer").then(|| blake3::hash(token.trim().as_bytes()))
}

/// A page can post to a loopback port, and can make its own host name lead there. It cannot hide either from these.
pub(crate) fn refuse_web_pages(headers: &HeaderMap) -> Result<(), Refusal> {
    let is_local = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
    };
    let mut hosts = headers.get_all(HOST).iter().map(|host| Authority::try_from(host.as_bytes()));
    let local = hosts.all(|host| host.is_ok_and(|host| is_local(host.host())));
    if local && !headers.contains_key(ORIGIN) { Ok(()) } else { Err(Refusal::WebPage) }
}

pub(crate) fn refuse_compression(headers: &HeaderMap) -> Result<(), Refusal> {
    if headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
        return Err(Refusal::BadRequest("a compressed body cannot be read; send it with no Content-Encoding".into()));
    }
    Ok(())
}

/// What a request says about its run, besides the source.
#[derive(Default)]
pub(crate) struct Options {
    /// Kept as text until the run starts, since a parsed value can be many times larger.
    inputs: Option<Box<RawValue>>,
    limits: Option<Box<RawValue>>,
    secrets: Option<Box<RawValue>>,
    mode: Option<Plm>,
    pub tools: Option<Vec<String>>,
    pub session: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Json {
    code: Option<String>,
    answers: Option<Box<RawValue>>,
    inputs: Option<Box<RawValue>>,
    plm: Option<String>,
    tools: Option<Vec<String>>,
    limits: Option<Box<RawValue>>,
    secrets: Option<Box<RawValue>>,
}

/// What a JSON body asks for.
pub(crate) enum Asked {
    Code(String),
    Answers(Box<RawValue>),
}

pub(crate) fn answers(json: &RawValue) -> Result<Vec<(String, Answer)>, Refusal> {
    let bad = |error| Refusal::BadRequest(format!("the answers cannot be read: {error}; send plain JSON"));
    Ok(sized(json.get().len(), || Value::from_json(json.get().as_bytes()).map_err(bad).map(Answer::read_all))??)
}

impl Options {
    /// `known` are the keys that the query may have.
    pub fn from_head(head: &Parts, known: &[&str]) -> Result<Self, Refusal> {
        refuse_compression(&head.headers)?;
        let mut options = Self::default();
        for (key, value) in url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
            match known.iter().find(|known| **known == key).copied() {
                Some("inputs") => options.inputs = Some(serde_json::from_str(&value).map_err(bad_inputs)?),
                Some("plm") => options.mode = Some(mode(&value)?),
                Some("tools") => {
                    options.tools.get_or_insert_default().extend(value.split_terminator(',').map(|it| it.trim().into()))
                }
                Some("limits") => options.limits = Some(serde_json::from_str(&value).map_err(bad_limits)?),
                Some(_) => options.session = Some(value.into()),
                None => {
                    return Err(Refusal::BadRequest(format!(
                        "the query has an unknown key; use only {}",
                        known.join(", ")
                    )));
                }
            }
        }
        let secrets = head.headers.get(SECRETS).map(|header| serde_json::from_slice(header.as_bytes()));
        options.secrets = secrets.transpose().map_err(|_| bad_secrets())?;
        Ok(options)
    }

    /// Takes the options of a JSON body, and gives its code or, if it `resumes`, its answers.
    pub fn read_json(&mut self, body: &[u8], resumes: bool) -> Result<Asked, Refusal> {
        let bad = |cause: &str| {
            // The cause may quote the body.
            let cause: String = cause.chars().take(200).collect();
            Refusal::BadRequest(match resumes {
                true => format!(
                    r#"the body does not resume a cell: {cause}; send JSON like {{"answers": {{"ID": {{"value": 1}}}}}}"#
                ),
                false => format!(
                    "the body is not a request for a run: {cause}; send JSON like {{\"code\": \"print(1)\"}}, \
                     or post plain source to /v1/runs/stream"
                ),
            })
        };
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(bad("it is not a JSON object"));
        }
        let json: Json = sized(body.len(), || serde_json::from_slice(body)).map_err(|error| bad(&error.to_string()))?;
        self.inputs = json.inputs.or(self.inputs.take());
        self.mode = json.plm.as_deref().map(mode).transpose()?.or(self.mode);
        (self.tools, self.limits) = (json.tools.or(self.tools.take()), json.limits.or(self.limits.take()));
        self.secrets = json.secrets.or(self.secrets.take());
        match (json.code, json.answers) {
            (Some(code), None) if !resumes => Ok(Asked::Code(code)),
            (None, Some(answers)) if resumes && self.inputs.is_none() => Ok(Asked::Answers(answers)),
            _ if resumes => Err(bad("it needs `answers`, and takes no `code` or `inputs`")),
            _ => Err(bad("it needs `code`, and takes no `answers`")),
        }
    }

    /// The tenant's limits, with those that the request lowers.
    pub fn limits(&self, most: &Limits) -> Result<Limits, Refusal> {
        let Some(text) = self.limits.as_deref().map(RawValue::get) else { return Ok(most.clone()) };
        let keys = sized(text.len(), || Value::from_json(text.as_bytes())).map_err(bad_limits)?;
        let limits = pysolate_config::adjust_limits(most.clone(), &keys)
            .map_err(|it| Refusal::BadRequest(it.about("limits").to_string()))?;
        match limits.exceeding(most).next() {
            Some(key) => Err(Refusal::BadRequest(format!(
                "{} is above the tenant's limit, which a request can only lower; ask for less",
                key.name
            ))),
            None => Ok(limits),
        }
    }

    /// Its secrets, which must be among those `allowed`. No refusal quotes any of what was sent.
    pub fn secrets(&self, allowed: &[String]) -> Result<BTreeMap<String, String>, Refusal> {
        let Some(json) = &self.secrets else { return Ok(BTreeMap::new()) };
        let secrets: BTreeMap<String, String> = serde_json::from_str(json.get()).map_err(|_| bad_secrets())?;
        for (name, value) in &secrets {
            if !allowed.contains(name) {
                return Err(Refusal::BadRequest(format!(
                    "a secret is not one of the tenant's request_secrets; send only {allowed:?}"
                )));
            } else if !(1..=MAX_SECRET).contains(&value.trim().len()) || value.trim().contains(char::is_control) {
                return Err(Refusal::BadRequest(format!(
                    "the secret {name} is empty, over 16 KiB or holds a control character; send a plain one"
                )));
            }
        }
        Ok(secrets)
    }

    pub fn inputs(&self) -> Result<Option<Value>, Refusal> {
        let parse = |text: &str| sized(text.len(), || Value::from_json(text.as_bytes())).map_err(bad_inputs);
        self.inputs.as_deref().map(RawValue::get).map(parse).transpose()
    }

    /// The mode that was asked for, unless it starts more than `most`.
    pub fn plm(&self, most: Plm) -> Plm {
        self.mode.map_or(most, |mode| mode.min(most))
    }
}

fn mode(name: &str) -> Result<Plm, Refusal> {
    name.parse::<Plm>().map_err(|problem| Refusal::BadRequest(problem.to_string()))
}

fn bad_inputs(error: impl std::fmt::Display) -> Refusal {
    Refusal::BadRequest(format!("inputs cannot be read: {error}; send JSON, percent-encoded if it is in the query"))
}

fn bad_limits(error: impl std::fmt::Display) -> Refusal {
    Refusal::BadRequest(format!(r#"limits cannot be read: {error}; send JSON like {{"timeout": "5s"}}"#))
}

fn bad_secrets() -> Refusal {
    Refusal::BadRequest(r#"the secrets are no JSON object of strings; send them like {"USER_TOKEN": "..."}"#.into())
}

/// A body, and as much of it as has been read.
pub(crate) struct Upload {
    pub read: Vec<u8>,
    /// Absent after the clean end.
    rest: Option<BodyDataStream>,
    limit: u64,
    too_large: fn(u64) -> Refusal,
}

impl Upload {
    pub fn new(body: Body, limit: u64, too_large: fn(u64) -> Refusal) -> Result<Self, Refusal> {
        if body.size_hint().lower() > limit {
            return Err(too_large(limit));
        }
        Ok(Self { read: Vec::new(), rest: Some(body.into_data_stream()), limit, too_large })
    }

    /// Reads to the end. Dropping the wait loses nothing.
    pub async fn finish(&mut self) -> Result<(), Refusal> {
        while let Some(rest) = &mut self.rest {
            match rest.next().await {
                Some(Ok(chunk)) if (self.read.len() + chunk.len()) as u64 > self.limit => {
                    return Err((self.too_large)(self.limit));
                }
                Some(Ok(chunk)) => self.read.extend_from_slice(&chunk),
                Some(Err(_)) => {
                    return Err(Refusal::BadRequest("the body broke off, so nothing was done; send it again".into()));
                }
                None => self.rest = None,
            }
        }
        Ok(())
    }

    /// Reads to the end, however long that takes, if some arrives within each `patience`.
    pub async fn read_steadily(mut self, patience: Duration) -> Result<Vec<u8>, Refusal> {
        loop {
            let before = self.read.len();
            match tokio::time::timeout(patience, self.finish()).await {
                Ok(finished) => return finished.map(|()| self.read),
                Err(_) if self.read.len() == before => return Err(Refusal::SlowBody(patience)),
                Err(_) => {}
            }
        }
    }

    /// The whole body, as it arrives. One that is cut short ends in an error.
    pub fn into_chunks(self) -> impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static {
        let rest = stream::iter(self.rest).flatten().map(|chunk| chunk.map(Vec::from).map_err(io::Error::other));
        stream::iter((!self.read.is_empty()).then_some(Ok(self.read))).chain(rest)
    }
}
