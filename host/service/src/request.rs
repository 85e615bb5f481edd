//! Reads what a client sent: its token, its options and its body.
//!
//! Invariant: no more of a body is kept than its limit, and only its clean end counts as its end.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use futures::{Stream, StreamExt, stream};
use pysolate::{Plm, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::refusal::Refusal;
use crate::sized;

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
    mode: Option<Plm>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Json {
    code: String,
    inputs: Option<Box<RawValue>>,
    plm: Option<String>,
}

impl Options {
    pub fn from_head(head: &Parts) -> Result<Self, Refusal> {
        refuse_compression(&head.headers)?;
        let mut options = Self::default();
        for (key, value) in url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
            match &*key {
                "inputs" => options.inputs = Some(serde_json::from_str(&value).map_err(bad_inputs)?),
                "plm" => options.mode = Some(mode(&value)?),
                _ => return Err(Refusal::BadRequest("the query has an unknown key; use only inputs and plm".into())),
            }
        }
        Ok(options)
    }

    /// Takes the options of a JSON body, and gives its code.
    pub fn read_json(&mut self, body: &[u8]) -> Result<String, Refusal> {
        let bad = |cause: &str| {
            // The cause may quote the body.
            let cause: String = cause.chars().take(200).collect();
            Refusal::BadRequest(format!(
                "the body is not a request for a run: {cause}; send JSON like {{\"code\": \"print(1)\"}}, \
                 or post plain source to /v1/runs/stream"
            ))
        };
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(bad("it is not a JSON object"));
        }
        let json: Json = sized(body.len(), || serde_json::from_slice(body)).map_err(|error| bad(&error.to_string()))?;
        self.inputs = json.inputs.or(self.inputs.take());
        self.mode = json.plm.as_deref().map(mode).transpose()?.or(self.mode);
        Ok(json.code)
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
