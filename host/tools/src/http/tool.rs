//! One call from start to end: its request, any redirects, and the version of its answer.
//!
//! Invariant: every request goes to the tool's own origin, and a failure says "no effect" only when that is certain.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use pysolate_contract::{Call, Failure, FailureKind, Hooks, Reply, Tool, Validation};

use super::origin::Origin;
use super::personal::Personal;
use super::request::{Format, Request};
use super::secrets::Secrets;
use super::template::Template;
use super::{redirect, response};

pub(super) struct HttpTool {
    pub template: Template,
    pub format: Format,
    pub headers: HeaderMap,
    /// With this, the template and the headers are made anew for each call.
    pub personal: Option<Personal>,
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

    fn provider(&self) -> Option<String> {
        Some(self.origin.uri().to_string())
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
            if acted {
                failure.kind = FailureKind::Unknown;
            }
            failure
        })
    }

    /// Sets `acted` once the server may have performed the effect, whatever then goes wrong.
    async fn follow(&self, call: &Call, version: Option<&str>, acted: &mut bool) -> Result<Option<Reply>, Failure> {
        let secrets = &if self.personal.is_some() {
            self.secrets.extended(&call.secrets)
        } else {
            self.secrets.for_run(&call.secrets)
        };
        let own = self.personal.as_ref().map(|personal| personal.fill(&call.secrets, secrets)).transpose()?;
        let (template, fixed) =
            own.as_ref().map_or((&self.template, &self.headers), |own| (&own.template, &own.headers));
        let mut request = Request::new(template, self.format, &call.args)?;
        let _busy = self.origin.occupy();
        loop {
            // An ETag speaks for one URL only, so a version that came through a redirect also says from where.
            let place = if request.redirects == 0 { String::new() } else { place(&request.target) };
            let etag = version.and_then(|version| HeaderValue::from_str(version.strip_suffix(&place)?).ok());
            let conditional = etag.is_some();
            let repeatable = self.silent && matches!(request.method, Method::GET | Method::HEAD);
            let sent = self.origin.send(&request, headers_for(fixed, &request, etag), repeatable).await;
            let response = sent.map_err(super::origin::noting_unsent)?;
            let (status, headers) = (response.status(), response.headers());
            *acted |= !self.silent && status.as_u16() <= 303;
            if status == StatusCode::NOT_MODIFIED && conditional {
                return Ok(None);
            }
            let Some(location) = redirect::location(&response) else {
                let etag = headers.get(ETAG).and_then(|etag| etag.to_str().ok());
                let etag = etag.filter(|etag| !etag.is_empty() && !secrets.occur_in(etag));
                let version = etag.filter(|_| self.template.method == Method::GET).map(|etag| format!("{etag}{place}"));
                return match response::outcome(response, call.max_result_bytes, secrets).await {
                    Ok(value) => Ok(Some(version.into_iter().fold(Reply::new(value), Reply::versioned))),
                    Err(mut failure) => {
                        failure.version = version.filter(|_| failure.kind == FailureKind::Definite);
                        Err(failure)
                    }
                };
            };

            redirect::follow(&mut request, response, &location, self.origin.uri(), secrets).await?;
        }
    }
}

fn headers_for(fixed: &HeaderMap, request: &Request, etag: Option<HeaderValue>) -> HeaderMap {
    let mut headers = fixed.clone();
    if request.body.is_some() {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    }
    if let Some(etag) = etag {
        headers.insert(IF_NONE_MATCH, etag);
    }
    headers
}

/// Marks a version with its URL, without revealing that. No header can hold the newline, so no bare ETag ends so.
fn place(target: &PathAndQuery) -> String {
    let mut hasher = DefaultHasher::new();
    target.as_str().hash(&mut hasher);
    format!("\n{:016x}", hasher.finish())
}
