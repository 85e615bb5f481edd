//! The standard input of a cell that can be suspended. Each resumption may bring more.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use pysolate_sandbox::Reader;
use tokio::io::{AsyncRead, ReadBuf};

use crate::run::Run;

#[derive(Clone, Default)]
pub(super) struct Input(Arc<Mutex<(VecDeque<u8>, Option<Reader>)>>);

impl Input {
    pub fn take_from(&self, run: &mut Run) {
        let (unread, reader) = &mut *self.0.lock();
        unread.extend(std::mem::take(&mut run.input));
        *reader = run.stdin.take();
    }

    /// Lets go of its reader, and gives the bytes that are left.
    pub fn suspend(&self) -> Vec<u8> {
        let (unread, reader) = &mut *self.0.lock();
        *reader = None;
        unread.clone().into()
    }
}

impl AsyncRead for Input {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match &mut *self.0.lock() {
            (unread, Some(reader)) if unread.is_empty() => reader.as_mut().poll_read(context, buffer),
            (unread, _) => Poll::Ready(unread.read(buffer.initialize_unfilled()).map(|count| buffer.advance(count))),
        }
    }
}
