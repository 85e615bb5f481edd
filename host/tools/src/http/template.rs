//! Reads an operator's `METHOD URL` into a fixed origin and the holes that arguments may fill.
//!
//! Invariant: a hole lies in one path segment or one query value, a variable's value never makes or names one, and all
//! the text around the holes is already percent-encoded. No error quotes the URL.

use http::{Method, Uri};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pysolate_contract::Problem;
use url::Url;

use super::secrets::{Secrets, looks_random, names_a_credential};
use super::{Endpoint, EndpointError, Field};
use crate::variables::Env;
use crate::variables::{self, Piece, is_name};

/// All that Python's `quote(text, safe="")` encodes.
pub(super) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What no URL may hold as it is.
const ILLEGAL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'}');
const LOGIN: &AsciiSet = &COMPONENT.remove(b':');
const PATH: &AsciiSet = &ILLEGAL.add(b'?');
const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];

/// A request with holes.
#[derive(PartialEq)]
pub(super) struct Template {
    pub method: Method,
    pub segments: Vec<Vec<Part>>,
    pub query: Vec<Pair>,
}

#[derive(PartialEq)]
pub(super) enum Part {
    Text(String),
    Hole(String),
}

/// One `key=value` of the query. A bare `key` has no value.
#[derive(PartialEq)]
pub(super) struct Pair {
    pub key: String,
    pub value: Option<Vec<Part>>,
}

/// Where requests go.
pub(super) struct Address {
    pub origin: Uri,
    /// The URL's `user:password`, decoded.
    pub login: Option<Vec<u8>>,
}

impl Part {
    pub(super) fn hole(&self) -> Option<&str> {
        if let Self::Hole(name) = self { Some(name) } else { None }
    }
}

impl Template {
    pub(super) fn parse(request: &str, env: Env<'_>, secrets: &Secrets) -> Result<(Self, Address), Problem> {
        let (method, url) = request.trim().split_once(char::is_whitespace).unwrap_or_default();
        let method = METHODS.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(method)).ok_or((
            "this is not a method and a URL",
            "write GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS, \
             then a space and the URL",
        ))?;
        let url = expand(url.trim_start(), env, secrets)?;
        let (base, target) = split_base(&url);
        let address = address(base)?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let segments = path.strip_prefix('/').unwrap_or(path).split('/').map(parts).collect::<Result<_, _>>()?;
        let query = query.split('&').filter(|text| !text.is_empty()).map(|text| pair(text, secrets));
        Ok((Self { method, segments, query: query.collect::<Result<_, _>>()? }, address))
    }

    /// The names in the holes, in order, with repeats.
    pub(super) fn holes(&self) -> impl Iterator<Item = &str> {
        let values = self.query.iter().filter_map(|pair| pair.value.as_ref());
        self.segments.iter().chain(values).flatten().filter_map(Part::hole)
    }

    /// The text around the holes.
    pub(super) fn fixed_text(&self) -> String {
        let parts = self.segments.iter().chain(self.query.iter().filter_map(|pair| pair.value.as_ref())).flatten();
        parts.filter_map(|part| if let Part::Text(text) = part { Some(format!("{text}/")) } else { None }).collect()
    }

    /// The tool's parameters in order, checked against the holes.
    pub(super) fn params(
        &self,
        Endpoint { params: listed, optional, placements, .. }: &Endpoint<'_>,
    ) -> Result<Vec<String>, EndpointError> {
        let placed: Vec<_> = placements.iter().map(|placement| &*placement.param).collect();
        let mut params = listed.clone().unwrap_or_default();
        let implied = self.holes().chain(placed.iter().copied());
        let implied = implied.filter(|name| (listed.is_none() || placed.contains(name)) && !optional.contains(name));
        for name in implied.chain(optional.iter().copied()) {
            if !params.contains(&name) {
                params.push(name);
            }
        }
        if let Some(hole) = self.holes().find(|hole| !params.contains(hole)) {
            return Err(Field::Params
                .error((format!("the URL's placeholder {{{hole}}} is not in params"), format!("add {hole:?}"))));
        }

        let mixed = self.query.iter().filter_map(|pair| pair.value.as_ref()).filter(|parts| parts.len() > 1);
        let mut needed = self.segments.iter().chain(mixed).flatten().filter_map(Part::hole);
        if let Some(hole) = needed.find(|hole| optional.contains(hole)) {
            return Err(Field::Optional.error((
                format!("the URL is incomplete without {{{hole}}}"),
                "make it required, or the whole value of a query key",
            )));
        }

        let mut free = params.iter().filter(|&&name| !placed.contains(&name) && self.holes().all(|hole| hole != name));
        if let Some(name) = free.find(|name| self.query.iter().any(|pair| same_key(&pair.key, name))) {
            let field = if optional.contains(name) { Field::Optional } else { Field::Params };
            return Err(field.error((
                format!("the parameter {name:?} would override a query key that the URL fixes"),
                "remove one of them",
            )));
        }
        Ok(params.into_iter().map(str::to_owned).collect())
    }
}

/// Whether some server takes the two for one key. Some ignore case, or read `a.b` as `a_b`, or `a[]` as `a`.
pub(crate) fn same_key(key: &str, param: &str) -> bool {
    let plain = |text: &str| text.replace(['.', ' ', '+'], "_").to_ascii_lowercase();
    let (key, param) = (plain(&percent_decode_str(key).decode_utf8_lossy()), plain(param));
    let holds = |outer: &str, inner: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('['));
    key == param || holds(&key, &param) || holds(&param, &key)
}

/// Splits a URL, or the start of one, into scheme and authority, and path and query.
fn split_base(url: &str) -> (&str, &str) {
    let authority = url.find("://").map_or(url.len(), |at| at + 3);
    url.split_at(url[authority..].find(['/', '?']).map_or(url.len(), |at| authority + at))
}

/// Puts each variable's value in, encoded for the place where it stands, and notes the secrets among them.
fn expand(template: &str, env: Env<'_>, secrets: &Secrets) -> Result<String, Problem> {
    let pieces = variables::split(template, env)?;
    let (mut url, mut in_hole) = (String::new(), false);
    for (index, piece) in pieces.iter().enumerate() {
        let (name, value) = match piece {
            Piece::Text(text) if text.contains('#') => {
                return Err(("the URL has a fragment, which is never sent", "remove it, or write # as %23").into());
            }
            Piece::Text(text) => {
                in_hole = text.rfind(['{', '}']).map_or(in_hole, |at| text[at..].starts_with('{'));
                url.push_str(text);
                continue;
            }
            Piece::Variable { name, .. } if in_hole => {
                return Err((
                    format!(
                        "${{{name}}} stands in a placeholder, where programs would see its value as a parameter's name"
                    ),
                    "write {name} for an argument or ${NAME} for a variable",
                )
                    .into());
            }
            Piece::Variable { name, value } => (name, value),
        };
        let target = split_base(&url).1;
        if !target.is_empty() {
            let key = target.rsplit_once(['?', '&']).map_or("", |(_, pair)| pair.split('=').next().unwrap_or(pair));
            secrets.add_variable(name, value, names_a_credential(key));
            url.extend(utf8_percent_encode(value, if target.contains('?') { COMPONENT } else { PATH }));
        } else if url.contains("://") && ends_a_login(&pieces[index + 1..]) {
            url.extend(utf8_percent_encode(value, LOGIN));
        } else {
            // A base URL may be written with or without its last slash.
            let doubled = matches!(pieces.get(index + 1), Some(Piece::Text(next)) if next.starts_with('/'));
            url.extend(utf8_percent_encode(if doubled { value.trim_end_matches('/') } else { value }, ILLEGAL));
            protect_base(name, value, split_base(&url).1, secrets);
        }
    }
    Ok(url)
}

/// Whether an `@` comes before the authority ends.
fn ends_a_login(pieces: &[Piece<'_>]) -> bool {
    let texts = pieces.iter().filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None });
    texts.flat_map(|text| text.chars()).find(|letter| matches!(letter, '@' | '/' | '?')) == Some('@')
}

/// A host, a port or a base URL is no secret, and results are full of them. But a webhook's URL holds one.
fn protect_base(name: &str, value: &str, target: &str, secrets: &Secrets) {
    if name.rsplit('_').next().is_some_and(names_a_credential) {
        secrets.add(value, true);
    }
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mixes_case = |text: &str| text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
    for segment in path.split('/').filter(|text| looks_random(text, 16) || (text.len() >= 20 && mixes_case(text))) {
        secrets.add(segment, true);
    }
    for (key, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
        secrets.add(value, names_a_credential(key));
    }
}

fn address(base: &str) -> Result<Address, Problem> {
    const INVALID: (&str, &str) =
        ("the URL's host or port is not valid", "check them, and percent-encode any password");
    if base.contains(['{', '}']) {
        let cause = "a placeholder stands before the path, where an argument could choose the server";
        return Err((cause, "move it to the path or query, or write ${NAME} for an environment variable").into());
    }
    let scheme = base.split_once("://").map_or("", |(scheme, _)| scheme);
    if !["http", "https"].iter().any(|known| known.eq_ignore_ascii_case(scheme)) {
        return Err(("the URL does not start with http:// or https://", "give it in full").into());
    }
    let url = Url::parse(base).ok().filter(|url| url.path() == "/").ok_or(INVALID)?;
    let login = (!url.username().is_empty() || url.password().is_some())
        .then(|| percent_decode_str(&format!("{}:{}", url.username(), url.password().unwrap_or_default())).collect());
    Ok(Address { origin: url.origin().ascii_serialization().parse().map_err(|_| INVALID)?, login })
}

fn pair(text: &str, secrets: &Secrets) -> Result<Pair, Problem> {
    let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
    if key.contains(['{', '}']) {
        let cause = "a placeholder stands in a query key, where an argument could choose the key";
        return Err((cause, "write key={name}").into());
    }
    if let Some(value) = value.filter(|value| names_a_credential(key) && looks_random(value, 8) && !value.contains('{'))
    {
        secrets.add(value, true);
    }
    Ok(Pair { key: literal(key)?, value: value.map(parts).transpose()? })
}

fn parts(mut text: &str) -> Result<Vec<Part>, Problem> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        if let Some((name, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}'))
            && is_name(name.trim())
        {
            parts.push(Part::Hole(name.trim().to_owned()));
            text = rest;
            continue;
        }
        let (before, rest) = text.split_at(text.find(['{', '}']).unwrap_or(text.len()));
        if before.is_empty() {
            let cause = "a brace in the URL does not enclose a parameter's name";
            return Err(
                (cause, "write {name} in letters, digits and _, or %7B and %7D for the braces themselves").into()
            );
        }
        parts.push(Part::Text(literal(before)?));
        text = rest;
    }
    Ok(parts)
}

/// Encodes what needs it. That includes a stray `%`, which an argument could otherwise complete into an escape.
fn literal(text: &str) -> Result<String, Problem> {
    if text.contains(char::is_whitespace) {
        return Err(("the URL holds a space", "remove it, or write it as %20").into());
    }
    let mut encoded = String::with_capacity(text.len());
    for (index, piece) in text.split('%').enumerate() {
        if index > 0 {
            let escape = piece.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            encoded.push_str(if escape { "%" } else { "%25" });
        }
        encoded.extend(utf8_percent_encode(piece, ILLEGAL));
    }
    Ok(encoded)
}
