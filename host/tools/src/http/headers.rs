//! Builds the headers that every request of one tool carries.
//!
//! Invariant: each credential in them is known to `Secrets`, and no error quotes a value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use http::header::{ACCEPT, AUTHORIZATION, COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use pysolate_contract::Problem;

use super::secrets::{Secrets, names_a_credential};
use super::{EndpointError, Field};
use crate::variables::Env;
use crate::variables::{self, Piece};

/// These frame the message or steer the connection, so only the client may set them.
const RESERVED: [&str; 5] = ["connection", "content-length", "keep-alive", "transfer-encoding", "upgrade"];

/// `login` is the URL's `user:password`, which becomes Basic authentication.
pub(crate) fn build(
    given: &[(&str, &str)],
    login: Option<&[u8]>,
    env: Env<'_>,
    secrets: &Secrets,
) -> Result<HeaderMap, EndpointError> {
    let mut headers = HeaderMap::new();
    for (index, (name, value)) in given.iter().enumerate() {
        add(&mut headers, name, value, env, secrets).map_err(|problem| Field::Header(index).error(problem))?;
    }
    if let Some(login) = login {
        if headers.contains_key(AUTHORIZATION) {
            return Err(Field::Request.error(("both the URL and an Authorization header give a login", "remove one")));
        }
        let basic = format!("Basic {}", BASE64.encode(login));
        add(&mut headers, "authorization", &basic, env, secrets).map_err(|problem| Field::Request.error(problem))?;
    }
    let defaults =
        [(ACCEPT, "application/json, */*;q=0.8"), (USER_AGENT, concat!("pysolate/", env!("CARGO_PKG_VERSION")))];
    for (name, value) in defaults {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    Ok(headers)
}

fn add(headers: &mut HeaderMap, name: &str, value: &str, env: Env<'_>, secrets: &Secrets) -> Result<(), Problem> {
    let name = HeaderName::try_from(name.trim())
        .map_err(|_| ("a header's name is not valid", "use letters, digits and hyphens, with no colon or space"))?;
    if RESERVED.contains(&name.as_str()) {
        return Err((format!("Pysolate sets the header {name} itself"), "remove it").into());
    }
    if headers.contains_key(&name) {
        return Err((format!("the header {name} is given twice"), "remove one").into());
    }

    // Sent as it stands, it would only earn a 401 whose echo of it is redacted.
    let is_variable = |word: &str| variables::is_name(word) && !word.contains(char::is_lowercase);
    if value.split([' ', '=']).filter_map(|word| word.strip_prefix('$')).any(is_variable) {
        return Err((format!("the header {name} has a variable with no braces"), "write ${NAME}").into());
    }

    let credential = names_a_credential(name.as_str());
    // Each cookie is judged by its own name.
    let has_parts = name == COOKIE;
    let (mut text, mut sensitive) = (String::new(), credential);
    for piece in variables::split(value.trim(), env)? {
        match piece {
            Piece::Text(literal) => text.push_str(literal),
            Piece::Variable { name, value } => {
                secrets.add_variable(name, &value, credential && !has_parts);
                text.push_str(&value);
                sensitive = true;
            }
        }
    }
    let mut value = HeaderValue::try_from(&text)
        .map_err(|_| (format!("the header {name} holds a line break or a control character"), "remove that"))?;
    value.set_sensitive(sensitive);
    if credential {
        protect(&name, &text, secrets);
    }
    headers.insert(name, value);
    Ok(())
}

/// A server that echoes a credential often takes it apart first, so each part is a secret too.
fn protect(name: &HeaderName, value: &str, secrets: &Secrets) {
    let (scheme, token) = match value.split_once(' ') {
        Some((scheme, token)) if name.as_str().ends_with("authorization") || scheme.eq_ignore_ascii_case("bearer") => {
            (scheme, token.trim_start())
        }
        _ => ("", value),
    };
    secrets.add(token, true);
    if name == COOKIE || !scheme.is_empty() {
        for (key, part) in token.split([';', ',']).filter_map(|pair| pair.split_once('=')) {
            let part = part.trim().trim_matches('"');
            secrets.add(part, names_a_credential(key) || part.split('-').any(|run| run.len() >= 8));
        }
    }
    if scheme.eq_ignore_ascii_case("basic")
        && let Ok(login) = BASE64.decode(token)
        && let Some((user, password)) = String::from_utf8_lossy(&login).split_once(':')
    {
        secrets.add(user, password.is_empty());
        secrets.add(password, true);
    }
}
