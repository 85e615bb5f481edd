//! Standard output and error as a program writes to them, and what the command needs to know of that afterwards.

use std::io::{self, IsTerminal, Write};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

#[derive(Clone, Default)]
pub struct Streams(Arc<State>);

#[derive(Default)]
struct State {
    lost: OnceLock<String>,
    mid_line: AtomicBool,
}

pub struct Watched<W> {
    writer: W,
    streams: Streams,
    /// Whether it appears where the command's own messages do.
    beside_messages: bool,
}

impl Streams {
    pub fn stdout(&self) -> Watched<tokio::io::Stdout> {
        Watched { writer: tokio::io::stdout(), streams: self.clone(), beside_messages: io::stdout().is_terminal() }
    }

    pub fn stderr(&self) -> Watched<tokio::io::Stderr> {
        Watched { writer: tokio::io::stderr(), streams: self.clone(), beside_messages: true }
    }

    /// Why some output could not be written. A reader that has gone away is no fault.
    pub fn lost(&self) -> Option<&str> {
        self.0.lost.get().map(String::as_str)
    }

    /// Ends a line that the program left open, so that a message starts on its own.
    pub fn end_line(&self) {
        if self.0.mid_line.swap(false, Ordering::Relaxed) {
            let _ = writeln!(io::stderr());
        }
    }

    fn note(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            self.0.lost.get_or_init(|| error.to_string());
        }
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Watched<W> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.writer).poll_write(context, bytes));
        let count = written.inspect_err(|error| self.streams.note(error))?;
        if let (true, Some(last)) = (self.beside_messages, bytes[..count].last()) {
            self.streams.0.mid_line.store(*last != b'\n', Ordering::Relaxed);
        }
        Poll::Ready(Ok(count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(Pin::new(&mut self.writer).poll_flush(context));
        Poll::Ready(flushed.inspect_err(|error| self.streams.note(error)))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_shutdown(context)
    }
}
