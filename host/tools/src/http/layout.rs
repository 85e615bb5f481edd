//! Where in a request each of a tool's arguments goes, and how it is written there.

use std::collections::HashMap;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use pysolate_contract::Problem;

use super::response::Media;
use super::template::Template;
use super::{Endpoint, EndpointError, Field};

/// These frame the request, route it or change its method. So do those that begin with the prefixes.
const RESERVED: &str = "accept-encoding connection content-length cookie expect forwarded host keep-alive te trailer \
    transfer-encoding upgrade via x-original-url x-real-ip x-rewrite-url";
const RESERVED_PREFIXES: [&str; 4] = ["proxy-", "x-forwarded-", "x-http-method", "x-method-override"];

/// A part of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// Its placeholder in the path.
    Path,
    /// A key of the query.
    Query,
    /// A header.
    Header,
    /// A cookie.
    Cookie,
    /// A key of a JSON body, or a field of a form.
    Field,
    /// The whole body.
    Body,
}

/// How an argument is written as text. A JSON body ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// A list repeats its key, and a dict is refused.
    #[default]
    Flat,
    /// A list repeats its key. A dict gives keys of its own in a query, and is JSON in a form.
    Exploded,
    /// A list is joined by this.
    Joined(char),
    /// As in `key[a][0]=1`.
    Deep,
    /// As JSON.
    Json,
    /// In a multipart form, it is a file even if it is a `str`.
    File,
    /// It is a bearer token.
    Bearer,
    /// It is `user:password`.
    Basic,
}

/// Where one argument goes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The parameter's key.
    pub param: String,
    /// The part of the request.
    pub place: Place,
    /// Its name there.
    pub name: String,
    /// How it is written.
    pub style: Style,
}

impl Placement {
    /// One in the default style.
    pub fn new(param: &str, place: Place, name: &str) -> Self {
        Self { param: param.into(), place, name: name.into(), style: Style::default() }
    }

    /// Refuses a name that no program may choose the value of.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let token = HeaderName::try_from(&*self.name).ok().map(|name| name.as_str().replace('_', "-"));
        let is_reserved = |name: &str| {
            RESERVED.split(' ').any(|it| it == name) || RESERVED_PREFIXES.iter().any(|it| name.starts_with(it))
        };
        match (self.place, token) {
            (Place::Header | Place::Cookie, None) => {
                Err(("a header's or a cookie's name is not valid", "use letters, digits and hyphens").into())
            }
            (Place::Header, Some(name)) if is_reserved(&name) => {
                Err((format!("a program may not set the header {name}"), "remove it").into())
            }
            _ => Ok(()),
        }
    }
}

/// When a result is the status, the headers and the body, in place of the body alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WithHeaders {
    /// Never.
    #[default]
    Never,
    /// Always.
    Always,
    /// When the argument with this key is true. It is not sent.
    When(String),
}

/// How a body is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Form,
    Multipart,
    /// It is one argument, as it is.
    Raw,
}

impl Format {
    /// The one that a `Content-Type` promises.
    pub(crate) fn of(content_type: Option<&HeaderValue>) -> Self {
        let media = Media::named(content_type);
        match &*media.name {
            _ if !media.is_utf8() => Self::Raw,
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            name if name.is_empty() || media.is_json() => Self::Json,
            _ => Self::Raw,
        }
    }
}

#[derive(PartialEq)]
pub(super) struct Layout {
    /// By the parameters' keys.
    pub placements: HashMap<String, Placement>,
    /// Where any other argument goes, unless it fills a placeholder.
    pub rest: Place,
    pub format: Format,
    pub content_type: HeaderValue,
    /// Whether there is a body even when no argument goes in it.
    pub needs_body: bool,
    pub with_headers: WithHeaders,
}

impl Layout {
    pub(super) fn new(
        endpoint: &Endpoint<'_>,
        template: &Template,
        fixed: &HeaderMap,
        params: &[String],
    ) -> Result<Self, EndpointError> {
        let given = endpoint.content_type.and_then(|name| HeaderValue::from_str(name).ok());
        let reads = matches!(template.method, Method::GET | Method::HEAD) && given.is_none();
        let content_type = given.or(fixed.get(http::header::CONTENT_TYPE).cloned());
        let writes = matches!(template.method, Method::POST | Method::PUT | Method::PATCH);
        let layout = Self {
            placements: endpoint.placements.iter().map(|it| (it.param.clone(), it.clone())).collect(),
            rest: if reads { Place::Query } else { Place::Field },
            format: Format::of(content_type.as_ref()),
            content_type: content_type.unwrap_or(HeaderValue::from_static("application/json")),
            needs_body: endpoint.needs_body.unwrap_or(writes),
            with_headers: endpoint.with_headers.clone(),
        };
        for placement in &endpoint.placements {
            let refuse = |problem: Problem| Field::Placement(placement.place).error(problem);
            placement.check().map_err(refuse)?;
            if placement.place == Place::Header && fixed.get(&placement.name).is_some_and(HeaderValue::is_sensitive) {
                return Err(refuse((format!("headers has {} already", placement.name), "remove one of them").into()));
            }
        }
        let has = |place| params.iter().any(|param| layout.place(template, param) == Some(place));
        if has(Place::Body) && has(Place::Field) {
            let problem = ("the body is one parameter, so the others have no place", "put them in the URL");
            return Err(Field::Placement(Place::Body).error(problem));
        }
        if layout.format == Format::Raw && !has(Place::Body) && (has(Place::Field) || layout.needs_body) {
            let at = endpoint.headers.iter().position(|(name, _)| name.trim().eq_ignore_ascii_case("content-type"));
            return Err(Field::Header(at.unwrap_or(0)).error((
                "the body would not follow this Content-Type",
                "name the parameter that is the whole body, as in body = \"content\", or remove the header",
            )));
        }
        Ok(layout)
    }

    /// Nothing for an argument that is not sent.
    pub(super) fn place(&self, template: &Template, param: &str) -> Option<Place> {
        match (self.placements.get(param), &self.with_headers) {
            (Some(placement), _) => Some(placement.place),
            (_, WithHeaders::When(flag)) if flag == param => None,
            _ if template.holes().any(|hole| hole == param) => Some(Place::Path),
            _ => Some(self.rest),
        }
    }
}
