//! One fixed URL with its headers, for a protocol that runs over HTTP.
//!
//! Invariant: every request goes to that URL's origin, and is sent again only when a redirect asks for that.

use std::sync::Arc;

use bytes::Bytes;
use http::header::LOCATION;
use http::uri::PathAndQuery;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use pysolate_contract::Failure;

use super::origin::Origin;
use super::secrets::Secrets;
use super::template::{Part, Template};
use super::{EndpointError, Env, Field, HttpTools, headers, response};

const REDIRECTS: usize = 5;

pub(crate) struct Remote {
    origin: Arc<Origin>,
    target: PathAndQuery,
    headers: HeaderMap,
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
            return Err(Field::Request.error("the URL is empty; write one like \"https://example.com/mcp\""));
        }
        let (template, address) =
            Template::parse(&format!("POST {url}"), env, &secrets).map_err(|problem| Field::Request.error(problem))?;
        let target = fixed_target(&template).ok_or_else(|| {
            Field::Request.error("this URL takes no placeholders; write ${NAME} for an environment variable")
        })?;
        let target = target.parse().map_err(|_| Field::Request.error("the URL is too long; shorten it"))?;
        let headers = headers::build(headers, address.login.as_deref(), env, &secrets)?;
        Ok(Self { origin: shared.origin(address.origin), target, headers, secrets })
    }

    /// Sends a request with `headers` on top of the operator's, and follows the redirects that keep its method.
    pub(crate) async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>, Failure> {
        let mut target = self.target.clone();
        for _ in 0..=REDIRECTS {
            let mut uri = self.origin.uri().clone().into_parts();
            uri.path_and_query = Some(target.clone());
            let mut request = Request::new(Full::new(body.clone()));
            *request.uri_mut() = Uri::from_parts(uri).map_err(|_| Failure::definite("the URL is not valid"))?;
            *request.method_mut() = method.clone();
            request.headers_mut().extend(self.headers.clone());
            request.headers_mut().extend(headers.clone());

            let response = self.origin.send(request, false).await?;
            let status = response.status();
            let Some(location) = response.headers().get(LOCATION).filter(|_| matches!(status.as_u16(), 307 | 308))
            else {
                return Ok(response);
            };
            let next = self.origin.resolve(&target, location);
            target = next.map_err(|remark| response::failure(status, remark, "", &self.secrets))?;
            // Only a drained connection returns to the pool.
            Self::skim(response.into_body()).await;
        }
        Err(Failure::definite("the server redirects too many times"))
    }

    /// Reads a body to its end, or to the first byte past `limit`.
    pub(crate) async fn read(body: Incoming, limit: u64) -> Result<Vec<u8>, Failure> {
        response::read(body, limit).await
    }

    /// The start of a body that is no result.
    pub(crate) async fn skim(body: Incoming) -> Vec<u8> {
        response::read(body, response::SKIMMED).await.unwrap_or_default()
    }

    /// The failure for a status that is no success.
    pub(crate) fn refusal(&self, status: StatusCode, body: &[u8]) -> Failure {
        response::failure(status, "", &String::from_utf8_lossy(body), &self.secrets)
    }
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
