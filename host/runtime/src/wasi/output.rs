//! Standard output and error: one limit and one order for both, kept for the result and passed on as they come.
//! A run's other events take their places in that order.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::events::Decoder;
use crate::{Event, lock};

/// A program waits for a slow reader once this much memory holds its output.
const MAX_BACKLOG: usize = 32 << 20;
/// What one piece of the backlog takes beyond its bytes.
const PIECE_OVERHEAD: usize = 64;

pub(crate) type Writer = Pin<Box<dyn AsyncWrite + Send>>;

/// Whoever follows a run as it happens.
#[derive(Default)]
pub(crate) struct Audience {
    pub writers: [Option<Writer>; 2],
    pub events: Option<mpsc::Sender<Event>>,
}

enum Piece {
    Written(usize, Vec<u8>),
    /// With the memory that it holds.
    Told(Event, usize),
}

/// Everything indexed here has standard output at 0 and standard error at 1.
pub(crate) struct Output {
    state: Mutex<State>,
    pub wants_events: bool,
    written: Notify,
    drained: Notify,
}

#[derive(Default)]
struct State {
    remaining: u64,
    overflowed: bool,
    captured: Option<[Vec<u8>; 2]>,
    forwarded: [bool; 2],
    broken: [bool; 2],
    backlog: VecDeque<Piece>,
    backlog_bytes: usize,
    closed: bool,
}

#[derive(Clone)]
pub(super) struct Channel(Arc<Output>, usize);

impl Output {
    pub fn new(limit: u64, capture: bool, audience: &Audience) -> Self {
        let wants_events = audience.events.is_some();
        let forwarded = audience.writers.each_ref().map(|writer| wants_events || writer.is_some());
        let state = State { remaining: limit, captured: capture.then(Default::default), forwarded, ..State::default() };
        Self { state: state.into(), wants_events, written: Notify::new(), drained: Notify::new() }
    }

    pub(super) fn channel(self: &Arc<Self>, stream: usize) -> Channel {
        Channel(self.clone(), stream)
    }

    pub fn overflowed(&self) -> bool {
        lock(&self.state).overflowed
    }

    pub fn take_captured(&self) -> [Vec<u8>; 2] {
        lock(&self.state).captured.take().unwrap_or_default()
    }

    /// Lets [`Self::forward`] end once it has passed everything on.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.written.notify_one();
    }

    /// Passes an event on, if anybody wants it, and waits while the backlog is full.
    pub async fn tell(&self, event: impl FnOnce() -> Event) {
        if self.wants_events {
            let event = event();
            let weight = event.weight() + PIECE_OVERHEAD;
            {
                let mut state = lock(&self.state);
                state.backlog_bytes += weight;
                state.backlog.push_back(Piece::Told(event, weight));
            }
            self.written.notify_one();
            self.room().await;
        }
    }

    pub async fn forward(&self, mut audience: Audience) {
        let mut decoder = Decoder::default();
        loop {
            let (piece, closed) = {
                let mut state = lock(&self.state);
                (state.backlog.pop_front(), state.closed)
            };
            let (event, weight) = match piece {
                None if closed => return Audience::send(&audience.events, decoder.finish()).await,
                None => {
                    self.written.notified().await;
                    continue;
                }
                Some(Piece::Told(event, weight)) => (Some(event), weight),
                Some(Piece::Written(stream, bytes)) => {
                    if let Some(writer) = &mut audience.writers[stream]
                        && (writer.write_all(&bytes).await.is_err() || writer.flush().await.is_err())
                    {
                        audience.writers[stream] = None;
                        lock(&self.state).broken[stream] = true;
                    }
                    (self.wants_events.then(|| decoder.feed(stream, &bytes)).flatten(), bytes.len() + PIECE_OVERHEAD)
                }
            };
            Audience::send(&audience.events, event).await;
            lock(&self.state).backlog_bytes -= weight;
            self.drained.notify_waiters();
        }
    }

    async fn room(&self) {
        loop {
            let drained = self.drained.notified();
            if lock(&self.state).backlog_bytes < MAX_BACKLOG {
                return;
            }
            drained.await;
        }
    }
}

impl Audience {
    async fn send(sender: &Option<mpsc::Sender<Event>>, events: impl IntoIterator<Item = Event>) {
        let Some(sender) = sender else { return };
        for event in events {
            // A receiver that has gone wants no more.
            let _ = sender.send(event).await;
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Channel {
    async fn ready(&mut self) {
        self.0.room().await;
    }
}

impl OutputStream for Channel {
    /// One byte more than the limit allows is enough to reach it, so no write within the limit is ever cut short.
    fn check_write(&mut self) -> StreamResult<usize> {
        let state = lock(&self.0.state);
        match state.backlog_bytes {
            _ if state.broken[self.1] => Err(StreamError::Closed),
            MAX_BACKLOG.. => Ok(0),
            _ => Ok(state.remaining.saturating_add(1).min(i32::MAX as u64) as usize),
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let (state, stream) = (&mut *lock(&self.0.state), self.1);
        let kept = &bytes[..state.remaining.min(bytes.len() as u64) as usize];
        state.remaining -= kept.len() as u64;
        if let Some(captured) = &mut state.captured {
            captured[stream].extend_from_slice(kept);
        }
        if state.forwarded[stream] && !kept.is_empty() {
            state.backlog_bytes += kept.len();
            match state.backlog.back_mut() {
                Some(Piece::Written(last, piece)) if *last == stream => piece.extend_from_slice(kept),
                _ => {
                    state.backlog_bytes += PIECE_OVERHEAD;
                    state.backlog.push_back(Piece::Written(stream, kept.to_vec()));
                    self.0.written.notify_one();
                }
            }
        }
        state.overflowed |= kept.len() < bytes.len();
        if state.overflowed { Err(StreamError::trap("the output limit was reached")) } else { Ok(()) }
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

impl IsTerminal for Channel {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Channel {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only later versions of WASI use this, and none is linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
