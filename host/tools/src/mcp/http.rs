//! Streamable HTTP, over the connections that the HTTP tools use.
//!
//! Invariant: no body or event is kept past the limit, and no failure names the server's address.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures::{StreamExt, future};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming as Body;
use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};
use sse_stream::SseStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::rpc::{self, Incoming, Message, Miss, Transport};
use crate::http::remote::Remote;
use crate::http::response;

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// How long a stream has to end after its answer, and a session to be deleted.
const PATIENCE: Duration = Duration::from_secs(1);
/// How often a stream is asked for in the face of faults that may pass, with pauses that double.
const STREAM_ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(125);

/// Dropping it ends the session.
pub(super) struct Client {
    link: Arc<Link>,
    /// Reads the standing stream, on which the server's pings come.
    listener: Mutex<JoinSet<()>>,
    executor: tokio::runtime::Handle,
}

struct Link {
    remote: Arc<Remote>,
    limit: u64,
    /// The session's id and the protocol's version, once a handshake has given them.
    headers: Mutex<HeaderMap>,
    /// Set when the server seems to have forgotten the session.
    spoiled: AtomicBool,
}

/// How far a stream of events has come.
#[derive(Default)]
struct Position {
    last_event: Option<String>,
    retry: Option<Duration>,
}

impl Client {
    pub(super) fn new(remote: Arc<Remote>, limit: u64) -> Self {
        let link = Arc::new(Link { remote, limit, headers: Mutex::default(), spoiled: false.into() });
        Self { link, listener: Mutex::default(), executor: tokio::runtime::Handle::current() }
    }
}

#[async_trait::async_trait]
impl Transport for Client {
    async fn send(&self, message: &Message<'_>) -> Result<Value, Miss> {
        let link = &self.link;
        let in_session = link.headers.lock().contains_key(SESSION);
        let routing = message.routing.iter().map(|(name, value)| (&**name, header_safe(value)));
        let response =
            link.send(Method::POST, routing, message.to_json()).await.map_err(|failure| match failure.kind {
                FailureKind::Transient => Miss::Unsent(failure.message),
                _ => Miss::Failed(failure),
            })?;
        let (streamed, (head, body)) = (is_streamed(&response), response.into_parts());
        let answer = |body: &[u8]| match rpc::decode(body) {
            Incoming::Answer(id, answer) if Some(id) == message.id => Some(answer),
            _ => None,
        };
        if !head.status.is_success() {
            // The protocol has a 404 for a session that is gone, and many servers say the same with a 400.
            let is_rejected = matches!(head.status.as_u16(), 400 | 404);
            link.spoiled.fetch_or(in_session && is_rejected, Relaxed);
            let body = response::skim(body).await;
            return Err(match answer(&body) {
                _ if in_session && head.status == 404 => Miss::Expired,
                Some(Err(refusal @ Miss::Refused(..))) if is_rejected => refusal,
                _ => Miss::Failed(link.remote.refusal(head.status, &head.headers, &body)),
            });
        }
        if let ("initialize", Some(session)) = (message.method, head.headers.get(SESSION)) {
            link.headers.lock().insert(SESSION, session.clone());
        }
        let Some(id) = message.id else { return Ok(Value::None) };
        if streamed {
            return link.follow(body, Some(id)).await;
        }
        match response::read(body, link.limit).await.map_err(Miss::Failed)? {
            body if body.len() as u64 > link.limit => Err(Miss::oversized(link.limit)),
            body => answer(&body).unwrap_or(Err(Miss::unreadable("the server's answer is not an MCP response"))),
        }
    }

    fn initialized(&self, version: &str) {
        let link = self.link.clone();
        link.headers.lock().extend(header(("mcp-protocol-version", version.into())));
        self.listener.lock().spawn(async move {
            while let Some(body) = link.open_stream(None).await {
                let _ = link.follow(body, None).await;
                sleep(PATIENCE).await;
            }
        });
    }

    fn is_usable(&self) -> bool {
        !self.link.spoiled.load(Relaxed)
    }

    async fn close(&self) {
        self.link.clone().end_session().await;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.executor.spawn(self.link.clone().end_session());
    }
}

impl Link {
    async fn send(
        &self,
        method: Method,
        more: impl IntoIterator<Item = (&str, String)>,
        body: String,
    ) -> Result<Response<Body>, Failure> {
        let mut headers = self.headers.lock().clone();
        headers.extend(more.into_iter().filter_map(header));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        self.remote.send(method, headers, body.into()).await
    }

    /// Reads a stream up to the answer to request `id`, and resumes it when it breaks off, if its events have ids.
    async fn follow(self: &Arc<Self>, mut body: Body, id: Option<i64>) -> Result<Value, Miss> {
        let mut position = Position::default();
        loop {
            if let Some(answer) = self.read(body, id, &mut position).await {
                return answer;
            }
            let last_event = position.last_event.clone().ok_or(Miss::HungUp)?;
            sleep(position.retry.unwrap_or(PATIENCE)).await;
            body = self.open_stream(Some(last_event)).await.ok_or(Miss::HungUp)?;
        }
    }

    async fn read(
        self: &Arc<Self>,
        body: Body,
        id: Option<i64>,
        position: &mut Position,
    ) -> Option<Result<Value, Miss>> {
        let (limit, unread) = (self.limit, Arc::new(AtomicU64::new(0)));
        let counted = unread.clone();
        let chunks = body.into_data_stream().map(move |chunk| {
            let fits = |chunk: &bytes::Bytes| counted.fetch_add(chunk.len() as u64, Relaxed) <= limit;
            chunk.ok().filter(fits).ok_or(io::Error::from(io::ErrorKind::InvalidData))
        });
        let mut events = SseStream::from_bytes_stream(chunks).boxed();
        loop {
            let (event, read) = (events.next().await?, unread.swap(0, Relaxed));
            if event.as_ref().map_or(read, |event| event.data.as_ref().map_or(0, String::len) as u64) > limit {
                return Some(Err(Miss::oversized(limit)));
            }
            let event = event.ok()?;
            position.last_event = event.id.or(position.last_event.take());
            position.retry = event.retry.map(Duration::from_millis).or(position.retry);
            match rpc::decode(event.data.unwrap_or_default().as_bytes()) {
                Incoming::Answer(answered, answer) if Some(answered) == id => {
                    // Only a connection that has been drained returns to the pool.
                    tokio::spawn(timeout(PATIENCE, events.take_while(|event| future::ready(event.is_ok())).count()));
                    return Some(answer);
                }
                Incoming::Request(reply) => drop(self.send(Method::POST, [], reply).await),
                _ => {}
            }
        }
    }

    async fn open_stream(&self, last_event: Option<String>) -> Option<Body> {
        let mut pauses = (0..STREAM_ATTEMPTS - 1).map(|failures| FIRST_PAUSE * (1 << failures));
        loop {
            let resume = last_event.clone().map(|id| ("last-event-id", id));
            let may_pass = match self.send(Method::GET, resume, String::new()).await {
                Ok(response) if response.status().is_success() && is_streamed(&response) => {
                    return Some(response.into_body());
                }
                // With a 409, the server has yet to notice that the old stream broke.
                Ok(response) => matches!(response.status().as_u16(), 408 | 409 | 429 | 500 | 502..=504),
                Err(failure) => failure.kind != FailureKind::Definite,
            };
            sleep(pauses.next().filter(|_| may_pass)?).await;
        }
    }

    async fn end_session(self: Arc<Self>) {
        if !self.spoiled.swap(true, Relaxed) && self.headers.lock().contains_key(SESSION) {
            let _ = timeout(PATIENCE, self.send(Method::DELETE, [], String::new())).await;
        }
    }
}

fn header((name, value): (&str, String)) -> Option<(HeaderName, HeaderValue)> {
    name.parse().ok().zip(value.try_into().ok())
}

/// A value as the protocol spells it in a header.
fn header_safe(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim() == value;
    let looks_encoded = value.starts_with("=?base64?") && value.ends_with("?=");
    if is_plain && !looks_encoded { value.into() } else { format!("=?base64?{}?=", BASE64.encode(value)) }
}

fn is_streamed(response: &Response<Body>) -> bool {
    let media = response.headers().get(CONTENT_TYPE).and_then(|media| media.to_str().ok());
    media.is_some_and(|media| media.to_ascii_lowercase().starts_with("text/event-stream"))
}
