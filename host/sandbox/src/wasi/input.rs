//! Standard input. It is read only when the program waits for it, so a program that ignores it consumes none.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, ReadBuf};
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

use crate::host::Environment;

const CHUNK: usize = 64 << 10;

/// What a guest reads as its standard input.
pub type Reader = Pin<Box<dyn AsyncRead + Send>>;

#[derive(Clone)]
pub(super) struct Input(Arc<Mutex<State>>);

struct State {
    /// Absent after its end, or an error.
    reader: Option<Reader>,
    environment: Option<Arc<dyn Environment>>,
    unread: Bytes,
}

impl Input {
    pub fn new(reader: Reader, environment: Option<Arc<dyn Environment>>) -> Self {
        Self(Arc::new(Mutex::new(State { reader: Some(reader), environment, unread: Bytes::new() })))
    }
}

impl State {
    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let (Some(reader), true) = (&mut self.reader, self.unread.is_empty()) {
            let mut live = || {
                let mut space = vec![0; CHUNK];
                let mut buffer = ReadBuf::new(&mut space);
                reader.as_mut().poll_read(context, &mut buffer).map(|_| buffer.filled().to_vec())
            };
            self.unread = ready!(if let Some(it) = &self.environment { it.input(&mut live) } else { live() }).into();
            self.reader.take_if(|_| self.unread.is_empty());
        }
        Poll::Ready(())
    }
}

#[async_trait::async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {
        std::future::poll_fn(|context| self.0.lock().poll_fill(context)).await;
    }
}

impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut state = self.0.lock();
        let _ = state.poll_fill(&mut Context::from_waker(Waker::noop()));
        if state.unread.is_empty() && state.reader.is_none() {
            return Err(StreamError::Closed);
        }
        let size = size.min(state.unread.len());
        Ok(state.unread.split_to(size))
    }
}

impl IsTerminal for Input {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for Input {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }

    /// Only later versions of WASI use this, and none is linked.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }
}
