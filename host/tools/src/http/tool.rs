//! One call from start to end: its request, any redirects, and the version of its answer.
//!
//! Invariant: every request goes to the tool's own origin, and a failure says "no effect" only when that is certain.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH, LOCATION};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::Full;
use pysolate_contract::{Call, Failure, FailureKind, Hooks, Reply, Tool, Validation};

use super::origin::Origin;
use super::request::Request;
use super::response;
use super::secrets::Secrets;
use super::template::Template;

const REDIRECTS: usize = 5;

pub(super) struct HttpTool {
    pub template: Template,
    pub headers: HeaderMap,
    /// The contract says that a call has no effect.
    pub silent: bool,
    pub origin: Arc<Origin>,
    pub secrets: Arc<Secrets>,
}

#[async_trait]
impl Tool for HttpTool {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        Ok(self.fetch(call, None).await?.expect("only a version can be confirmed"))
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.validate = self.template.method == Method::GET;
        hooks.warm = true;
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        if self.template.method != Method::GET {
            return Ok(Validation::Stale);
        }
        Ok(self.fetch(call, Some(version)).await?.map_or(Validation::Confirmed, Validation::Replaced))
    }

    async fn warm(&self) {
        self.origin.warm().await;
    }
}

impl HttpTool {
    /// The reply, or `None` if the server confirms `version`.
    async fn fetch(&self, call: &Call, version: Option<&str>) -> Result<Option<Reply>, Failure> {
        let mut acted = false;
        self.follow(call, version, &mut acted).await.map_err(|mut failure| {
            if acted && matches!(failure.kind, FailureKind::Transient | FailureKind::Throttled) {
                failure.kind = FailureKind::Unknown;
                failure.message.insert_str(0, "the call may have taken effect, but following its redirect failed: ");
            }
            failure
        })
    }

    /// Sets `acted` once the server may have performed the effect and only pointed to its result.
    async fn follow(&self, call: &Call, version: Option<&str>, acted: &mut bool) -> Result<Option<Reply>, Failure> {
        let mut request = Request::new(&self.template, &call.args)?;
        let _busy = self.origin.occupy();
        let mut redirects = 0;
        loop {
            // An ETag speaks for one URL only, so a version that came through a redirect also says from where.
            let place = if redirects == 0 { String::new() } else { place(&request.target) };
            let etag = version.and_then(|version| HeaderValue::from_str(version.strip_suffix(&place)?).ok());
            let conditional = etag.is_some();
            let repeatable = self.silent && matches!(request.method, Method::GET | Method::HEAD);
            let response = self.origin.send(self.message(&request, etag)?, repeatable).await?;

            let (status, headers) = (response.status(), response.headers());
            if status == StatusCode::NOT_MODIFIED && conditional {
                return Ok(None);
            }
            let Some(location) = headers.get(LOCATION).filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308))
            else {
                let etag = headers.get(ETAG).and_then(|etag| etag.to_str().ok());
                let etag = etag.filter(|etag| !etag.is_empty() && !self.secrets.occur_in(etag));
                let version = etag.filter(|_| self.template.method == Method::GET).map(|etag| format!("{etag}{place}"));
                return match response::outcome(response, call.max_result_bytes, &self.secrets).await {
                    Ok(value) => Ok(Some(version.into_iter().fold(Reply::new(value), Reply::versioned))),
                    Err(mut failure) => {
                        failure.version = version.filter(|_| failure.kind == FailureKind::Definite);
                        Err(failure)
                    }
                };
            };

            let target = if redirects < REDIRECTS {
                self.origin.resolve(&request.target, location)
            } else {
                Err(", after too many redirects")
            };
            request.target = target.map_err(|remark| response::failure(status, remark, "", &self.secrets))?;
            *acted |= !self.silent && status.as_u16() <= 303;
            if matches!((status.as_u16(), &request.method), (301 | 302, &Method::POST) | (303, _))
                && request.method != Method::HEAD
            {
                (request.method, request.body) = (Method::GET, None);
            }
            // Only a drained connection returns to the pool.
            let _ = response::read(response.into_body(), response::SKIMMED).await;
            redirects += 1;
        }
    }

    fn message(&self, request: &Request, etag: Option<HeaderValue>) -> Result<http::Request<Full<Bytes>>, Failure> {
        let mut uri = self.origin.uri().clone().into_parts();
        uri.path_and_query = Some(request.target.clone());
        let mut message = http::Request::new(Full::new(request.body.clone().unwrap_or_default()));
        *message.uri_mut() = Uri::from_parts(uri).map_err(|_| Failure::definite("the arguments make no valid URL"))?;
        *message.method_mut() = request.method.clone();
        *message.headers_mut() = self.headers.clone();
        if request.body.is_some() {
            message.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        if let Some(etag) = etag {
            message.headers_mut().insert(IF_NONE_MATCH, etag);
        }
        Ok(message)
    }
}

/// Marks a version with its URL, without revealing that. No header can hold the newline, so no bare ETag ends so.
fn place(target: &PathAndQuery) -> String {
    let mut hasher = DefaultHasher::new();
    target.as_str().hash(&mut hasher);
    format!("\n{:016x}", hasher.finish())
}
