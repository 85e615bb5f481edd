//! Streamable HTTP, over the connections that the HTTP tools use.
//!
//! Invariant: no body or event is kept past the limit, and no failure names the server's address.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming as Body;
use pysolate_contract::{Failure, FailureKind};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Posted,
};
use serde_json::Value as Json;
use sse_stream::{Sse, SseStream};

use super::codec::{self, Incoming};
use super::slots::Slots;
use crate::http::remote::Remote;
use crate::http::response;

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const RESUME: HeaderName = HeaderName::from_static("last-event-id");
const EVENTS: &str = "text/event-stream";
/// How long a stream has to end after its answer.
const DRAIN: Duration = Duration::from_secs(1);
/// How often a stream is asked for in the face of faults that may pass, with pauses that double.
const STREAM_ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(125);

pub(super) type Error = StreamableHttpError<Failure>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

#[derive(Clone)]
pub(super) struct Client {
    remote: Arc<Remote>,
    limit: u64,
    slots: Slots,
    /// Set when the server seems to have forgotten the session.
    spoiled: Arc<AtomicBool>,
}

pub(super) fn transport(
    remote: Arc<Remote>,
    limit: u64,
    spoiled: Arc<AtomicBool>,
) -> StreamableHttpClientTransport<Client> {
    // The address stays with `remote`, and each tool's contract bounds its own calls.
    let config = StreamableHttpClientTransportConfig::with_uri("").max_concurrent_requests(usize::MAX);
    StreamableHttpClientTransport::with_client(Client { remote, limit, slots: Slots::default(), spoiled }, config)
}

impl Client {
    async fn send(
        &self,
        method: Method,
        session: Option<&str>,
        headers: Headers,
        body: Bytes,
    ) -> Result<Response<Body>, Failure> {
        let mut headers: HeaderMap = headers.into_iter().collect();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(session.and_then(|id| HeaderValue::from_str(id).ok()).map(|id| (SESSION, id)));
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        self.remote.send(method, headers, body).await
    }

    /// The events in a body, in the form that rmcp is shown. `id` is the request that they answer, if it is known.
    /// A `standing` stream goes on after an answer.
    fn events(&self, body: Body, id: Option<Json>, standing: bool) -> Events {
        let (limit, slots, pending) = (self.limit, self.slots.clone(), Arc::new(AtomicU64::new(0)));
        let counted = pending.clone();
        let chunks = body.into_data_stream().map(move |chunk| {
            let chunk = chunk.map_err(io::Error::other)?;
            let fits = counted.fetch_add(chunk.len() as u64, Relaxed) <= limit;
            if fits { Ok(chunk) } else { Err(io::Error::from(io::ErrorKind::FileTooLarge)) }
        });
        let events = stream::unfold(Some(SseStream::from_bytes_stream(chunks).boxed()), move |events| {
            let (slots, pending, id) = (slots.clone(), pending.clone(), id.clone());
            async move {
                let mut events = events?;
                let next = events.next().await?;
                let read = pending.swap(0, Relaxed);
                let size = next.as_ref().map_or(read, |event| event.data.as_ref().map_or(0, String::len) as u64);
                if size > limit {
                    return Some((Ok(Sse::default().data(codec::oversized(id?, limit).to_string())), None));
                }
                let mut event = next.ok()?;
                let Some(Incoming::Message(message)) =
                    event.data.take().map(|data| codec::decode(data.as_bytes(), &slots))
                else {
                    return Some((Ok(event), Some(events)));
                };
                event.data = Some(message.to_string());
                if message.get("method").is_some() || standing {
                    return Some((Ok(event), Some(events)));
                }
                // rmcp drops the stream at its answer, but only a drained connection returns to the pool.
                let drain = async move { while let Some(Ok(_)) = events.next().await {} };
                tokio::spawn(tokio::time::timeout(DRAIN, drain));
                Some((Ok(event), None))
            }
        });
        events.boxed()
    }

    /// The response in `body`, if it answers request `id`.
    fn answer(&self, body: &[u8], id: Option<&Json>) -> Option<Json> {
        let Incoming::Message(message) = codec::decode(body, &self.slots) else { return None };
        let matches = message["id"] == *id? || message["id"].as_str() == Some(&id?.to_string());
        (matches && message.get("method").is_none()).then_some(message)
    }
}

impl StreamableHttpClient for Client {
    type Error = Failure;

    async fn post_message(
        &self,
        _uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _auth: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let id = match &message {
            ClientJsonRpcMessage::Request(request) => serde_json::to_value(&request.id).ok(),
            _ => None,
        };
        let body = codec::encode(message, &self.slots).map_err(Error::Client)?.into();
        let response = self.send(Method::POST, session.as_deref(), headers, body).await.map_err(Error::Client)?;
        let (status, streamed) = (response.status(), is_streamed(&response));
        let issued = response.headers().get(SESSION).and_then(|id| id.to_str().ok()).map(str::to_owned);
        let (head, body) = response.into_parts();

        if !status.is_success() {
            match status {
                // The request was not carried out, so rmcp may send it again in a new session.
                StatusCode::NOT_FOUND if session.is_some() => return Err(Error::SessionExpired),
                // Many servers say the same with this status.
                StatusCode::BAD_REQUEST if session.is_some() => self.spoiled.store(true, Relaxed),
                _ => {}
            }
            let body = response::skim(body).await;
            let error = self.answer(&body, id.as_ref()).filter(|answer| answer.get("error").is_some());
            return match error.filter(|_| matches!(status.as_u16(), 400 | 404)) {
                Some(error) => Ok(Posted::Json(serde_json::from_value(error)?, None)),
                None => Err(Error::Client(self.remote.refusal(status, &head.headers, &body))),
            };
        }
        let Some(id) = id else { return Ok(Posted::Accepted) };
        if streamed {
            return Ok(Posted::Sse(self.events(body, Some(id), false), issued));
        }
        let body = response::read(body, self.limit).await.map_err(Error::Client)?;
        let fits = body.len() as u64 <= self.limit;
        let answer = if fits { self.answer(&body, Some(&id)) } else { Some(codec::oversized(id, self.limit)) };
        let foreign =
            || Error::Client(Failure::new(FailureKind::Unknown, "the server's answer is not an MCP response"));
        Ok(Posted::Json(serde_json::from_value(answer.ok_or_else(foreign)?)?, issued))
    }

    async fn delete_session(
        &self,
        _uri: Arc<str>,
        session: Arc<str>,
        _auth: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.send(Method::DELETE, Some(&session), headers, Bytes::new()).await.map(drop).map_err(Error::Client)
    }

    /// Opens the standing stream, on which the server's pings come, or resumes a stream that broke off.
    async fn get_stream(
        &self,
        _uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _auth: Option<String>,
        mut headers: Headers,
    ) -> Result<Events, Error> {
        headers.extend(last_event.and_then(|id| HeaderValue::try_from(id).ok()).map(|id| (RESUME, id)));
        let mut pauses = (0..STREAM_ATTEMPTS - 1).map(|failures| FIRST_PAUSE * (1 << failures));
        loop {
            let passing = match self.send(Method::GET, session.as_deref(), headers.clone(), Bytes::new()).await {
                Ok(response) if response.status().is_success() && is_streamed(&response) => {
                    return Ok(self.events(response.into_body(), None, !headers.contains_key(&RESUME)));
                }
                // With a 409, the server has yet to notice that the old stream broke.
                Ok(response) => matches!(response.status().as_u16(), 408 | 409 | 429 | 500 | 502..=504),
                Err(failure) => failure.kind != FailureKind::Definite,
            };
            // This is the error after which rmcp stops trying.
            tokio::time::sleep(pauses.next().filter(|_| passing).ok_or(Error::ServerDoesNotSupportSse)?).await;
        }
    }
}

fn is_streamed(response: &Response<Body>) -> bool {
    let media = response.headers().get(CONTENT_TYPE).and_then(|media| media.to_str().ok());
    media.is_some_and(|media| media.to_ascii_lowercase().starts_with(EVENTS))
}
