//! Fills a template with one call's arguments.
//!
//! Invariant: the path keeps the template's segments and the query keeps its keys, whatever the arguments are. A
//! refusal names the argument, and says nothing of the URL.

use std::borrow::Cow;

use bytes::Bytes;
use http::uri::PathAndQuery;
use http::{HeaderMap, Method};
use percent_encoding::{percent_decode, utf8_percent_encode};
use pysolate_abi::Value;
use pysolate_contract::{Arguments, Failure};

use super::response::Media;
use super::template::{COMPONENT, Part, Template};
use crate::common::json_object;

/// How often a chain of proxies and frameworks might decode one path.
const DECODINGS: usize = 3;

/// What differs between the requests of one tool.
pub(super) struct Request {
    pub method: Method,
    pub target: PathAndQuery,
    pub body: Option<Bytes>,
    /// How many redirects led to it.
    pub redirects: usize,
}

/// How the arguments that are not in the URL make a body.
#[derive(Clone, Copy)]
pub(super) enum Format {
    Json,
    Form,
}

impl Format {
    /// The one that a `Content-Type` promises, if it can be kept.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let media = Media::of(headers);
        match &*media.name {
            _ if !media.is_utf8() => None,
            "application/x-www-form-urlencoded" => Some(Self::Form),
            name => (name.is_empty() || media.is_json()).then_some(Self::Json),
        }
    }
}

impl Request {
    pub(super) fn new(template: &Template, format: Format, args: &Arguments) -> Result<Self, Failure> {
        let mut target = String::new();
        for parts in &template.segments {
            let segment = fill(parts, args)?;
            if let Some(name) = parts.iter().find_map(Part::hole)
                && reshapes_the_path(&segment)
            {
                let problem = "goes in a URL's path, so it cannot be empty, \".\" or \"..\", or hold a \"..\" part \
                               or a NUL; pass a plain name";
                return Err(refuse(name, problem));
            }
            target.extend(["/", &segment]);
        }

        let mut query = Query { target, separator: '?', is_url: true };
        for pair in &template.query {
            match pair.value.as_deref() {
                None => query.push(&[&pair.key]),
                Some([Part::Hole(name)]) => query.repeat(&pair.key, name, args.get(name).unwrap_or(&Value::None))?,
                Some(parts) => query.push(&[&pair.key, "=", &fill(parts, args)?]),
            }
        }
        let mut rest = args.iter().filter(|(name, _)| template.holes().all(|hole| hole != *name));
        let body = if matches!(template.method, Method::GET | Method::HEAD) {
            rest.try_for_each(|(name, value)| query.repeat(&encode(name)?, name, value))?;
            None
        } else if let Format::Form = format {
            let mut form = Query { target: String::new(), separator: '&', is_url: false };
            rest.try_for_each(|(name, value)| form.repeat(&encode(name)?, name, value))?;
            Some(form.target.trim_start_matches('&').to_owned().into())
        } else {
            let expected = matches!(template.method, Method::POST | Method::PUT | Method::PATCH);
            Some(json_object(rest)?).filter(|body| expected || body != "{}").map(Bytes::from)
        };
        let target = Some(query.target).filter(|target| target.len() <= Query::LONGEST);
        let target = target.and_then(|target| target.try_into().ok()).ok_or_else(too_long)?;
        Ok(Self { method: template.method.clone(), target, body, redirects: 0 })
    }
}

/// A path and query, or else a form.
struct Query {
    target: String,
    separator: char,
    is_url: bool,
}

impl Query {
    /// The longest path and query, in bytes.
    const LONGEST: usize = 65_000;
    const LONGEST_FORM: usize = 64 << 20;

    fn push(&mut self, pieces: &[&str]) {
        self.target.push(std::mem::replace(&mut self.separator, '&'));
        self.target.extend(pieces.iter().copied());
    }

    /// Adds `key` once for a scalar, once for each item of a list, and not at all for `None`.
    fn repeat(&mut self, key: &str, name: &str, value: &Value) -> Result<(), Failure> {
        let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
        let place = if self.is_url { "a URL's query" } else { "a form" };
        if *value != Value::None && items.iter().all(|item| *item == Value::None) {
            let fix = "skip the call, or pass None to leave the key out";
            return Err(refuse(
                name,
                &format!("goes in {place}, where an empty list would be no filter at all; {fix}"),
            ));
        }
        for item in items.iter().filter(|item| **item != Value::None) {
            let text = spell(item).ok_or_else(|| {
                let verb = if matches!(value, Value::List(_)) { "hold" } else { "be" };
                let fix = "pass a str, a number, a bool, None, or a flat list of those";
                refuse(name, &format!("goes in {place}, so it cannot {verb} {}; {fix}", describe(item)))
            })?;
            let encoded = if self.is_url { encode(&text)? } else { utf8_percent_encode(&text, COMPONENT).into() };
            self.push(&[key, "=", &encoded.replace("%20", "+")]);
            match self.target.len() {
                length if self.is_url && length > Self::LONGEST => return Err(too_long()),
                length if length > Self::LONGEST_FORM => {
                    return Err(refuse(name, "makes the form too long; pass less"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn fill(parts: &[Part], args: &Arguments) -> Result<String, Failure> {
    let mut filled = String::new();
    for part in parts {
        match part {
            Part::Text(text) => filled.push_str(text),
            Part::Hole(name) => {
                let value = args.get(name).unwrap_or(&Value::None);
                let text = spell(value).ok_or_else(|| {
                    refuse(
                        name,
                        &format!("is part of a URL, so it cannot be {}; pass a str or a number", describe(value)),
                    )
                })?;
                filled.push_str(&encode(&text)?);
            }
        }
    }
    Ok(filled)
}

/// A value as servers read it, if they can.
fn spell(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Str(text) => Some(text.into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        Value::Int(_) | Value::BigInt(_) => Some(value.to_string().into()),
        // Rust writes no `.0` and no exponent. The sum takes the sign off a zero.
        Value::Float(number) if number.is_finite() => Some((number + 0.0).to_string().into()),
        _ => None,
    }
}

fn encode(text: &str) -> Result<Cow<'_, str>, Failure> {
    if text.len() > Query::LONGEST { Err(too_long()) } else { Ok(utf8_percent_encode(text, COMPONENT).into()) }
}

/// Whether a server could read an encoded segment as no step, or as a step up.
fn reshapes_the_path(segment: &str) -> bool {
    let mut decoded = segment.as_bytes().to_vec();
    (0..DECODINGS).any(|_| {
        decoded = percent_decode(&decoded).collect();
        // Servlet containers drop what follows a semicolon before they resolve dots.
        let mut steps = decoded
            .split(|byte| matches!(byte, b'/' | b'\\'))
            .map(|step| step.split(|&byte| byte == b';').next().unwrap_or(step));
        decoded.contains(&0) || steps.clone().any(|step| step == b"..") || steps.all(|step| matches!(step, b"" | b"."))
    })
}

fn describe(value: &Value) -> String {
    match value {
        Value::None => "None".to_owned(),
        Value::Bytes(_) => "bytes".to_owned(),
        Value::Float(_) => value.to_string(),
        other => format!("a {}", other.type_name()),
    }
}

fn refuse(name: &str, problem: &str) -> Failure {
    Failure::definite(format!("the argument '{name}' {problem}"))
}

fn too_long() -> Failure {
    let limit = Query::LONGEST;
    Failure::definite(format!("the arguments make a URL longer than {limit} bytes; pass less, or split the call"))
}
