//! Sends a run's events as they happen.
//!
//! Invariant: the last event is `result`, or `error` if there is none. The run goes on in a task of its own, so a
//! client that stops reading cannot keep it past its time limit.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use pysolate::{Event, Run};
use serde::Serialize;
use tokio::sync::mpsc;
use tracing::{Instrument, Span};

use crate::runs::{Admitted, Finished};

/// How many events may wait for the client before the run does.
const BACKLOG: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Lines,
    ServerSent,
}

#[derive(Serialize)]
struct Last<T> {
    event: &'static str,
    #[serde(flatten)]
    body: T,
}

impl Format {
    /// The format that `Accept` prefers, or none for the plain result. Of equals, the first counts.
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let ranges = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        let offers = ranges.flat_map(|ranges| ranges.split(',')).filter_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let format = match &*parts.next()?.to_ascii_lowercase() {
                "application/x-ndjson" | "application/ndjson" | "application/jsonl" => Some(Self::Lines),
                "text/event-stream" => Some(Self::ServerSent),
                "application/json" => None,
                _ => return None,
            };
            Some((parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0_f32), format))
        });
        offers.fold((0.0, None), |best, offer| if offer.0 > best.0 { offer } else { best }).1
    }

    /// JSON holds no line break, so nothing that a program prints can end an event.
    fn frame(self, json: &[u8]) -> Vec<u8> {
        match self {
            Self::Lines => [json, b"\n"].concat(),
            Self::ServerSent => [b"data: ", json, b"\n\n"].concat(),
        }
    }

    fn event(self, event: &Event) -> Bytes {
        serde_json::to_vec(event).map(|json| self.frame(&json)).unwrap_or_default().into()
    }

    fn last(self, finished: Finished) -> Bytes {
        let json = match &finished.outcome {
            Ok(body) => finished.serialize(&Last { event: "result", body }),
            Err(refusal) => finished.serialize(&Last { event: "error", body: refusal.to_json() }),
        };
        finished.holding(self.frame(&json))
    }
}

pub(crate) fn respond(format: Format, run: Run, admitted: Admitted, span: Span) -> Response {
    let (sender, mut receiver) = mpsc::channel(BACKLOG);
    // Dropping the handle stops the task.
    let (task, handle) = admitted.execute(run.events(sender)).instrument(span).remote_handle();
    tokio::spawn(task);
    let events = stream::poll_fn(move |context| receiver.poll_recv(context)).map(move |event| format.event(&event));
    let frames = events.chain(stream::once(handle.map(move |finished| format.last(finished))));
    let media_type = if format == Format::Lines { "application/x-ndjson" } else { "text/event-stream" };
    let unbuffered = (HeaderName::from_static("x-accel-buffering"), "no");
    let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-store"), unbuffered];
    (headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_sent_only_to_a_client_that_prefers_them() {
        for (accept, format) in [
            ("*/*", None),
            ("application/json, text/event-stream", None),
            ("text/event-stream;q=0", None),
            ("application/json;q=0.5, Text/Event-Stream", Some(Format::ServerSent)),
            ("*/*, application/x-ndjson; charset=utf-8", Some(Format::Lines)),
        ] {
            assert_eq!(
                Format::accepted(&HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())])),
                format,
                "{accept}"
            );
        }
    }
}
