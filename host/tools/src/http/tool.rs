//! One call from start to end: its request, any redirects, and the version of its answer.
//!
//! Invariant: the operator's headers and the program's go only to the tool's own origin, and a failure says "no effect"
//! only when that is certain.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use http::header::{ACCEPT, ACCEPT_ENCODING, ETAG, IF_NONE_MATCH, RANGE, USER_AGENT};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, FailureKind, Hooks, Reply, Tool, Validation};

use super::layout::{Layout, WithHeaders};
use super::origin::Origin;
use super::personal::Personal;
use super::request::Request;
use super::secrets::Secrets;
use super::template::Template;
use super::{redirect, response};

pub(super) struct HttpTool {
    pub template: Arc<Template>,
    pub layout: Arc<Layout>,
    /// A redirect to another origin is a failure.
    pub same_origin: bool,
    pub headers: Arc<HeaderMap>,
    /// With this, the template and the headers are made anew for each call.
    pub personal: Option<Box<Personal>>,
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
            own.as_ref().map_or((&*self.template, &*self.headers), |own| (&own.template, &own.headers));
        let mut request = Request::new(template, &self.layout, fixed, &call.args)?;
        let with_headers = match &self.layout.with_headers {
            WithHeaders::When(flag) => call.args.get(flag) == Some(&Value::Bool(true)),
            always => *always == WithHeaders::Always,
        };
        let (_busy, mut other) = (self.origin.occupy(), None);
        loop {
            // An ETag speaks for one URL only, so a version that came through a redirect also says from where.
            let place = if request.redirects == 0 { String::new() } else { place(&request.target) };
            // It does not speak for the headers.
            let has_version = self.template.method == Method::GET && other.is_none() && !with_headers;
            let etag = version.and_then(|version| HeaderValue::from_str(version.strip_suffix(&place)?).ok());
            let etag = etag.filter(|_| has_version);
            let conditional = etag.is_some();
            let repeatable = self.silent && matches!(request.method, Method::GET | Method::HEAD);
            let origin = other.as_ref().unwrap_or(&*self.origin);
            let sent = origin.send(&request, headers_for(fixed, &request, etag, other.is_some()), repeatable).await;
            let response = sent.map_err(super::origin::noting_unsent)?;
            let (status, headers) = (response.status(), response.headers());
            *acted |= !self.silent && status.as_u16() <= 303;
            if status == StatusCode::NOT_MODIFIED && conditional {
                return Ok(None);
            }
            if let Some(location) = redirect::location(&response) {
                let next =
                    redirect::follow(&mut request, response, &location, origin.uri(), !self.same_origin, secrets);
                if let Some(uri) = next.await? {
                    other = Some(origin.other(uri));
                }
                continue;
            }
            let etag = headers.get(ETAG).and_then(|etag| etag.to_str().ok());
            let etag = etag.filter(|etag| !etag.is_empty() && !secrets.occur_in(etag));
            let version = etag.filter(|_| has_version).map(|etag| format!("{etag}{place}"));
            // A cookie that the Host's credentials have earned is one of them.
            let with_cookies =
                || !fixed.values().any(HeaderValue::is_sensitive) && !secrets.occur_in(&template.fixed_text());
            let head = with_headers.then(|| response::headers(headers, with_cookies(), secrets)).transpose()?;
            return match (response::outcome(response, call, secrets).await, head) {
                (Ok(body), Some(head)) => {
                    let status = i64::from(status.as_u16()).into();
                    Ok(Some(Reply::new(Value::dict([("status", status), ("headers", head), ("body", body)]))))
                }
                (Ok(value), None) => Ok(Some(version.into_iter().fold(Reply::new(value), Reply::versioned))),
                (Err(mut failure), head) => {
                    failure.version = version.filter(|_| failure.kind == FailureKind::Definite);
                    if let (Value::Dict(detail), Some(head)) = (&mut failure.detail, head) {
                        detail.push(("headers".into(), head));
                    }
                    Err(failure)
                }
            };
        }
    }
}

/// Once a request `has_left` its origin, it keeps only what says which form of the answer is wanted.
fn headers_for(fixed: &HeaderMap, request: &Request, etag: Option<HeaderValue>, has_left: bool) -> HeaderMap {
    let mut headers = fixed.clone();
    headers.extend(request.headers.clone());
    if has_left {
        let kept = |name| Some((headers.get(&name).filter(|value| !value.is_sensitive())?.clone(), name));
        headers = [ACCEPT, RANGE, USER_AGENT].into_iter().filter_map(kept).map(|(value, name)| (name, value)).collect();
    }
    // A range would be of the compressed bytes.
    let coding = if headers.contains_key(RANGE) { "identity" } else { "gzip" };
    headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static(coding));
    headers.extend(etag.map(|etag| (IF_NONE_MATCH, etag)));
    headers
}

/// Marks a version with its URL, without revealing that. No header can hold the newline, so no bare ETag ends so.
fn place(target: &PathAndQuery) -> String {
    let mut hasher = DefaultHasher::new();
    target.as_str().hash(&mut hasher);
    format!("\n{:016x}", hasher.finish())
}
