//! Standard input. It is read only when the program waits for it, so a program that ignores it consumes none.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use tokio::io::{AsyncRead, ReadBuf};
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

use crate::lock;

const CHUNK: usize = 64 << 10;

pub(crate) type Reader = Pin<Box<dyn AsyncRead + Send>>;

#[derive(Clone)]
pub(super) struct Input(Arc<Mutex<State>>);

struct State {
    /// Absent after its end, or an error.
    reader: Option<Reader>,
    unread: Bytes,
}

impl Input {
    pub fn new(reader: Reader) -> Self {
        Self(Arc::new(Mutex::new(State { reader: Some(reader), unread: Bytes::new() })))
    }
}

impl State {
    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let (Some(reader), true) = (&mut self.reader, self.unread.is_empty()) {
            let mut space = vec![0; CHUNK];
            let mut buffer = ReadBuf::new(&mut space);
            match ready!(reader.as_mut().poll_read(context, &mut buffer)) {
                Ok(()) if !buffer.filled().is_empty() => self.unread = Bytes::copy_from_slice(buffer.filled()),
                _ => self.reader = None,
            }
        }
        Poll::Ready(())
    }
}

#[async_trait::async_trait]
impl Pollable for Input {
    async fn ready(&mut self) {
        std::future::poll_fn(|context| lock(&self.0).poll_fill(context)).await;
    }
}

impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut state = lock(&self.0);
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
