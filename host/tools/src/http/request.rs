//! Fills a template with one call's arguments.
//!
//! Invariant: the path keeps the template's segments and the query keeps its keys, and so do the operator's cookies,
//! whatever the arguments are. A refusal names the argument, and says nothing of the URL.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, COOKIE};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::{percent_decode, utf8_percent_encode};
use pysolate_abi::Value;
use pysolate_contract::{Arguments, Failure};

use super::body;
use super::layout::{Layout, Place, Style};
use super::pairs::{Argument, describe, refuse, spell};
use super::template::{COMPONENT, Part, Template, same_key};

/// How often a chain of proxies and frameworks might decode one path.
const DECODINGS: usize = 3;

/// What differs between the requests of one tool.
pub(super) struct Request {
    pub method: Method,
    pub target: PathAndQuery,
    /// Those that come from its arguments.
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// How many redirects led to it.
    pub redirects: usize,
}

impl Request {
    /// `fixed` are the operator's headers.
    pub(super) fn new(
        template: &Template,
        layout: &Layout,
        fixed: &HeaderMap,
        args: &Arguments,
    ) -> Result<Self, Failure> {
        let mut query = Query::of(template, layout, args)?;
        let (mut headers, mut whole, mut fields) = (HeaderMap::new(), None, Vec::new());
        for (param, value) in args.iter() {
            let (name, style) = layout.placements.get(param).map_or((param, Style::Flat), |it| (&it.name, it.style));
            let argument = Argument { param, name, style, value };
            match layout.place(template, param) {
                Some(Place::Field) => fields.push(argument),
                Some(Place::Body) => whole = Some(argument),
                _ if *value == Value::None => {}
                Some(Place::Query) => query.add(template, argument)?,
                Some(Place::Header) => add_header(&mut headers, argument)?,
                Some(Place::Cookie) => add_cookie(&mut headers, fixed, argument)?,
                Some(Place::Path) | None => {}
            }
        }
        let (body, content_type) = body::make(layout, whole, fields)?.unzip();
        if let Some(content_type) = content_type {
            headers.entry(CONTENT_TYPE).or_insert(content_type);
        }
        let writes = matches!(template.method, Method::POST | Method::PUT | Method::PATCH);
        if writes && body.as_ref().is_none_or(Bytes::is_empty) {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        let target = Some(query.target).filter(|target| target.len() <= Query::LONGEST);
        let target = target.and_then(|target| target.try_into().ok()).ok_or_else(too_long)?;
        Ok(Self { method: template.method.clone(), target, headers, body, redirects: 0 })
    }
}

fn add_header(headers: &mut HeaderMap, argument: Argument<'_>) -> Result<(), Failure> {
    let text = match argument.style {
        Style::Json => argument.json(argument.value)?,
        _ => argument.joined(',', "a header")?,
    };
    let text = match argument.style {
        Style::Bearer => format!("Bearer {}", text.strip_prefix("Bearer ").unwrap_or(&text)),
        Style::Basic => format!("Basic {}", BASE64.encode(text)),
        _ => text,
    };
    let name = HeaderName::try_from(argument.name).expect("a placement is checked");
    headers.insert(name, header_value(argument, text.as_bytes())?);
    Ok(())
}

fn add_cookie(headers: &mut HeaderMap, fixed: &HeaderMap, argument: Argument<'_>) -> Result<(), Failure> {
    let text = argument.joined(',', "a cookie")?;
    let given = headers.get(COOKIE).or(fixed.get(COOKIE)).map_or(&[][..], HeaderValue::as_bytes);
    let key = format!("{}=", argument.name);
    if text.contains([';', ' ', '\t']) {
        return Err(argument.refuse("goes in a cookie, so it cannot hold a semicolon or a space"));
    } else if given.split(|byte| *byte == b';').any(|cookie| cookie.trim_ascii().starts_with(key.as_bytes())) {
        return Err(argument.refuse("is a cookie that the Host sets; leave it out"));
    }
    let all = [given, if given.is_empty() { b"" } else { b"; " }, key.as_bytes(), text.as_bytes()].concat();
    headers.insert(COOKIE, header_value(argument, &all)?);
    Ok(())
}

fn header_value(argument: Argument<'_>, text: &[u8]) -> Result<HeaderValue, Failure> {
    HeaderValue::from_bytes(text).ok().filter(|_| text.len() <= Query::LONGEST).ok_or_else(|| {
        argument.refuse(&format!("goes in a header, which is one line of at most {} bytes", Query::LONGEST))
    })
}

/// A path and query.
struct Query {
    target: String,
    separator: char,
}

impl Query {
    /// The longest path and query, in bytes.
    const LONGEST: usize = 65_000;

    /// The template, with its placeholders filled.
    fn of(template: &Template, layout: &Layout, args: &Arguments) -> Result<Self, Failure> {
        let mut query = Self { target: String::new(), separator: '?' };
        for parts in &template.segments {
            let segment = fill(parts, layout, args)?;
            if let Some(name) = parts.iter().find_map(Part::hole)
                && reshapes_the_path(&segment)
            {
                let problem = "goes in a URL's path, so it cannot be empty, \".\" or \"..\", or hold a \"..\" part \
                               or a NUL; pass a plain name";
                return Err(refuse(name, problem));
            }
            query.target.extend(["/", &segment]);
        }
        for pair in &template.query {
            match pair.value.as_deref() {
                None => query.push(&[&pair.key])?,
                Some([Part::Hole(param)]) => {
                    let value = args.get(param).unwrap_or(&Value::None);
                    let argument = Argument { param, name: param, style: Style::Flat, value };
                    argument.pairs("a URL's query", &mut |_, text| query.push_text(&pair.key, text))?;
                }
                Some(parts) => query.push(&[&pair.key, "=", &fill(parts, layout, args)?])?,
            }
        }
        Ok(query)
    }

    fn add(&mut self, template: &Template, argument: Argument<'_>) -> Result<(), Failure> {
        let is_spread = argument.style == Style::Exploded && matches!(argument.value, Value::Dict(_));
        for one in if is_spread { argument.entries()? } else { vec![argument] } {
            if template.query.iter().any(|pair| same_key(&pair.key, one.name)) {
                return Err(argument.refuse("has a key that the Host sets; leave that out"));
            }
            one.pairs("a URL's query", &mut |key, text| self.push_text(&encode(key)?, text))?;
        }
        Ok(())
    }

    fn push_text(&mut self, key: &str, text: &str) -> Result<(), Failure> {
        self.push(&[key, "=", &encode(text)?.replace("%20", "+")])
    }

    fn push(&mut self, pieces: &[&str]) -> Result<(), Failure> {
        self.target.push(std::mem::replace(&mut self.separator, '&'));
        self.target.extend(pieces.iter().copied());
        if self.target.len() > Self::LONGEST { Err(too_long()) } else { Ok(()) }
    }
}

fn fill(parts: &[Part], layout: &Layout, args: &Arguments) -> Result<String, Failure> {
    let mut filled = String::new();
    for part in parts {
        match part {
            Part::Text(text) => filled.push_str(text),
            Part::Hole(name) => {
                let value = args.get(name).unwrap_or(&Value::None);
                let is_joined = layout.placements.get(name).is_some_and(|it| it.style == Style::Joined(','));
                let items = match value {
                    Value::List(items) if is_joined => items,
                    one => std::slice::from_ref(one),
                };
                for (at, item) in items.iter().enumerate() {
                    let text = spell(item).ok_or_else(|| {
                        let kind = describe(item);
                        refuse(name, &format!("is part of a URL, so it cannot be {kind}; pass a str or a number"))
                    })?;
                    filled.extend([if at == 0 { "" } else { "," }, &encode(&text)?]);
                }
            }
        }
    }
    Ok(filled)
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

fn too_long() -> Failure {
    let limit = Query::LONGEST;
    Failure::definite(format!("the arguments make a URL longer than {limit} bytes; pass less, or split the call"))
}
