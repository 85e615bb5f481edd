//! One fixed URL with its headers, for a protocol that runs over HTTP.
//!
//! Invariant: every request goes to that URL's origin, and is sent again only if it was not processed.

use std::sync::Arc;

use bytes::Bytes;
use http::uri::PathAndQuery;
use http::{HeaderMap, Method, Response, StatusCode};
use hyper::body::Incoming;
use pysolate_contract::{Failure, RequestSecrets};

use super::origin::Origin;
use super::personal::{Filled, Personal};
use super::request::Request;
use super::secrets::Secrets;
use super::template::{Part, Template};
use super::{EndpointError, Field, HttpTools, redirect, response};
use crate::variables::Env;

pub(crate) struct Remote {
    origin: Arc<Origin>,
    target: PathAndQuery,
    headers: HeaderMap,
    personal: Option<Personal>,
    secrets: Arc<Secrets>,
}

impl Remote {
    pub(crate) fn new(
        url: &str,
        headers: &[(&str, &str)],
        shared: &mut HttpTools,
        env: Env<'_>,
    ) -> Result<Self, EndpointError> {
        let secrets = shared.secrets.clone();
        if url.trim().is_empty() {
            return Err(Field::Request.error(("the URL is empty", "write one like \"https://example.com/mcp\"")));
        }
        let (Filled { template, address, headers }, personal) =
            Personal::read(&format!("POST {url}"), headers, &shared.request_secrets, env, &secrets)?;
        Ok(Self { origin: shared.origin(address.origin), target: target(&template)?, headers, personal, secrets })
    }

    /// Whether it holds secrets that each request supplies.
    pub(crate) fn is_personal(&self) -> bool {
        self.personal.is_some()
    }

    /// Such a one as an end user has it, with all that must be redacted for that user.
    pub(crate) fn for_user(&self, own: &RequestSecrets) -> Result<(Self, Arc<Secrets>), Failure> {
        let (secrets, unfit) =
            (self.secrets.extended(own), || Failure::definite("the request's secrets do not fit the URL"));
        let Filled { template, headers, .. } = self.personal.as_ref().ok_or_else(unfit)?.fill(own, &secrets)?;
        let (origin, target) = (self.origin.clone(), target(&template).map_err(|_| unfit())?);
        Ok((Self { origin, target, headers, personal: None, secrets: secrets.clone() }, secrets))
    }

    /// Sends a request with `headers` on top of the operator's, and follows the redirects that keep its method.
    pub(crate) async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>, Failure> {
        let mut request =
            Request { method, target: self.target.clone(), headers: HeaderMap::new(), body: Some(body), redirects: 0 };
        let mut all = self.headers.clone();
        all.entry(http::header::ACCEPT_ENCODING).or_insert(http::HeaderValue::from_static("identity"));
        all.extend(headers);
        loop {
            let response = self.origin.send(&request, all.clone(), false).await?;
            let keeps_method = matches!(response.status().as_u16(), 307 | 308);
            let Some(location) = redirect::location(&response).filter(|_| keeps_method) else { return Ok(response) };
            redirect::follow(&mut request, response, &location, self.origin.uri(), false, &self.secrets).await?;
        }
    }

    /// The failure for a status that is no success.
    pub(crate) fn refusal(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Failure {
        let failure = response::failure(status, "", &String::from_utf8_lossy(body), &self.secrets);
        response::with_pause(failure, status, headers)
    }
}

fn target(template: &Template) -> Result<PathAndQuery, EndpointError> {
    let holes =
        || Field::Request.error(("this URL takes no placeholders", "write ${NAME} for an environment variable"));
    let target = fixed_target(template).ok_or_else(holes)?;
    target.parse().map_err(|_| Field::Request.error(("the URL is too long", "shorten it")))
}

/// The path and query, if they have no holes.
fn fixed_target(template: &Template) -> Option<String> {
    let text = |parts: &[Part]| -> Option<String> {
        parts.iter().map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None }).collect()
    };
    let mut target = String::new();
    for segment in &template.segments {
        target += &format!("/{}", text(segment)?);
    }
    for (index, pair) in template.query.iter().enumerate() {
        target.extend([if index == 0 { "?" } else { "&" }, &pair.key]);
        if let Some(value) = &pair.value {
            target += &format!("={}", text(value)?);
        }
    }
    Some(target)
}
