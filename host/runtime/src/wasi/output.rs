//! Standard output and error: one limit and one order for both, kept for the result and passed on as they come.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::lock;

/// A program waits for a slow reader once this much memory holds its output.
const MAX_BACKLOG: usize = 32 << 20;
/// What one piece of the backlog takes beyond its bytes.
const PIECE_OVERHEAD: usize = 64;

pub(crate) type Writer = Pin<Box<dyn AsyncWrite + Send>>;

/// Everything indexed here has standard output at 0 and standard error at 1.
pub(crate) struct Output {
    state: Mutex<State>,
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
    backlog: VecDeque<(usize, Vec<u8>)>,
    backlog_bytes: usize,
    closed: bool,
}

#[derive(Clone)]
pub(super) struct Channel(Arc<Output>, usize);

impl Output {
    pub fn new(limit: u64, capture: bool, forwarded: [bool; 2]) -> Self {
        let state = State { remaining: limit, captured: capture.then(Default::default), forwarded, ..State::default() };
        Self { state: state.into(), written: Notify::new(), drained: Notify::new() }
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

    pub async fn forward(&self, mut writers: [Option<Writer>; 2]) {
        loop {
            let (piece, closed) = {
                let mut state = lock(&self.state);
                (state.backlog.pop_front(), state.closed)
            };
            match piece {
                None if closed => return,
                None => self.written.notified().await,
                Some((stream, bytes)) => {
                    if let Some(writer) = &mut writers[stream]
                        && (writer.write_all(&bytes).await.is_err() || writer.flush().await.is_err())
                    {
                        writers[stream] = None;
                        lock(&self.state).broken[stream] = true;
                    }
                    lock(&self.state).backlog_bytes -= bytes.len() + PIECE_OVERHEAD;
                    self.drained.notify_waiters();
                }
            }
        }
    }
}

#[async_trait::async_trait]
impl Pollable for Channel {
    async fn ready(&mut self) {
        loop {
            let drained = self.0.drained.notified();
            if lock(&self.0.state).backlog_bytes < MAX_BACKLOG {
                return;
            }
            drained.await;
        }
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
                Some((last, piece)) if *last == stream => piece.extend_from_slice(kept),
                _ => {
                    state.backlog_bytes += PIECE_OVERHEAD;
                    state.backlog.push_back((stream, kept.to_vec()));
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
