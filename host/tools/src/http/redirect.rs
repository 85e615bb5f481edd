//! Turns a request into the one that a redirect asks for.
//!
//! Invariant: it stays within its origin, a write moves only at a 307 or 308, and a chain of redirects ends.

use http::header::LOCATION;
use http::uri::PathAndQuery;
use http::{HeaderValue, Method, Response, Uri};
use hyper::body::Incoming;
use pysolate_contract::Failure;
use url::{Position, Url};

use super::request::Request;
use super::response;
use super::secrets::Secrets;

const MAX_REDIRECTS: usize = 5;

/// Where a response points, if it is a redirect.
pub(super) fn location(response: &Response<Incoming>) -> Option<HeaderValue> {
    response.headers().get(LOCATION).filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308)).cloned()
}

/// Points `request` at the `location` of its `response`.
pub(super) async fn follow(
    request: &mut Request,
    response: Response<Incoming>,
    location: &HeaderValue,
    origin: &Uri,
    secrets: &Secrets,
) -> Result<(), Failure> {
    let status = response.status();
    let target = if request.redirects < MAX_REDIRECTS {
        resolve(origin, &request.target, location)
    } else {
        Err(", after too many redirects")
    };
    let target = target.and_then(|target| match (status.as_u16(), &request.method) {
        // Some servers mean "done, look there" and others "not here".
        (301 | 302, &Method::PUT | &Method::PATCH | &Method::DELETE) => {
            Err(", which this tool follows only for a read or a POST")
        }
        (301, &Method::POST) if target.path().trim_end_matches('/') == request.target.path().trim_end_matches('/') => {
            Err(", to the same path with or without a last slash, where a GET would drop the write")
        }
        _ => Ok(target),
    });
    request.target = target.map_err(|remark| response::failure(status, remark, "", secrets))?;
    request.redirects += 1;
    if matches!((status.as_u16(), &request.method), (301 | 302, &Method::POST) | (303, _))
        && request.method != Method::HEAD
    {
        (request.method, request.body) = (Method::GET, None);
    }
    // Only a drained connection returns to the pool.
    response::skim(response.into_body()).await;
    Ok(())
}

/// Where a redirect leads, or a remark on why it is not followed.
fn resolve(origin: &Uri, from: &PathAndQuery, location: &HeaderValue) -> Result<PathAndQuery, &'static str> {
    const INVALID: &str = ", a redirect to an address that is not valid";
    let from = Url::parse(&format!("{}{from}", origin.to_string().trim_end_matches('/'))).map_err(|_| INVALID)?;
    let to = from.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|_| INVALID)?;
    if to.scheme() != from.scheme() || to.origin() != from.origin() {
        return Err(", a redirect to another origin (scheme, host or port), which this tool does not follow");
    }
    to[Position::BeforePath..Position::AfterQuery].parse().map_err(|_| INVALID)
}
