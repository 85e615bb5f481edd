//! Turns a request into the one that a redirect asks for.
//!
//! Invariant: only a read leaves its origin, a write moves only at a 307 or 308, and a chain of redirects ends.

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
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

/// Points `request` at the `location` of its `response`, and gives the origin if that is another.
pub(super) async fn follow(
    request: &mut Request,
    response: Response<Incoming>,
    location: &HeaderValue,
    origin: &Uri,
    may_leave: bool,
    secrets: &Secrets,
) -> Result<Option<Uri>, Failure> {
    let status = response.status();
    let target = if request.redirects < MAX_REDIRECTS {
        resolve(origin, &request.target, location)
    } else {
        Err(", after too many redirects")
    };
    let becomes_a_read = matches!((status.as_u16(), &request.method), (301 | 302, &Method::POST) | (303, _));
    let reads = becomes_a_read || matches!(request.method, Method::GET | Method::HEAD) && request.body.is_none();
    let target = target.and_then(|(other, target)| match (status.as_u16(), &request.method) {
        _ if other.is_some() && !(may_leave && reads) => {
            Err(", a redirect to another origin (scheme, host or port), which this tool does not follow")
        }
        _ if other.is_some() && secrets.occur_in(&String::from_utf8_lossy(location.as_bytes())) => {
            Err(", a redirect that would take one of the Host's credentials to another origin")
        }
        // Some servers mean "done, look there" and others "not here".
        (301 | 302, &Method::PUT | &Method::PATCH | &Method::DELETE) => {
            Err(", which this tool follows only for a read or a POST")
        }
        (301, &Method::POST) if target.path().trim_end_matches('/') == request.target.path().trim_end_matches('/') => {
            Err(", to the same path with or without a last slash, where a GET would drop the write")
        }
        _ => Ok((other, target)),
    });
    let other;
    (other, request.target) = target.map_err(|remark| response::failure(status, remark, "", secrets))?;
    request.redirects += 1;
    if becomes_a_read && request.method != Method::HEAD {
        (request.method, request.body) = (Method::GET, None);
        [CONTENT_TYPE, CONTENT_LENGTH].into_iter().for_each(|name| _ = request.headers.remove(name));
    }
    // Only a drained connection returns to the pool.
    response::skim(response.into_body()).await;
    Ok(other)
}

/// Where a redirect leads, or a remark on why it is not followed.
fn resolve(
    origin: &Uri,
    from: &PathAndQuery,
    location: &HeaderValue,
) -> Result<(Option<Uri>, PathAndQuery), &'static str> {
    const INVALID: &str = ", a redirect to an address that is not valid";
    let from = Url::parse(&format!("{}{from}", origin.to_string().trim_end_matches('/'))).map_err(|_| INVALID)?;
    let to = from.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|_| INVALID)?;
    if to.scheme() != from.scheme() && to.scheme() != "https" {
        return Err(", a redirect to another origin with a less secure scheme, which this tool does not follow");
    }
    let other = (to.origin() != from.origin()).then(|| to.origin().ascii_serialization().parse());
    let target = to[Position::BeforePath..Position::AfterQuery].parse();
    Ok((other.transpose().map_err(|_| INVALID)?, target.map_err(|_| INVALID)?))
}
