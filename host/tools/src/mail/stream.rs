//! A connection from which lettre cannot read ahead, or without end.
//!
//! lettre keeps its buffer across `STARTTLS`, so plain text that followed the server's "go ahead" would pass for
//! protected replies. Here each read stops at the end of a line, and such text reaches the handshake and breaks it.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use lettre::transport::smtp::client::AsyncTokioStream;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;

/// All that a server may say on one connection.
const MAX_RECEIVED: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct LineByLine {
    stream: BufReader<TcpStream>,
    received: usize,
}

impl LineByLine {
    pub fn new(stream: TcpStream) -> Self {
        Self { stream: BufReader::new(stream), received: 0 }
    }
}

impl AsyncTokioStream for LineByLine {
    fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.stream.get_ref().peer_addr()
    }
}

impl AsyncRead for LineByLine {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.received > MAX_RECEIVED {
            return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
        }
        let waiting = ready!(Pin::new(&mut self.stream).poll_fill_buf(cx))?;
        let line = waiting.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let count = line.len().min(into.remaining());
        into.put_slice(&line[..count]);
        Pin::new(&mut self.stream).consume(count);
        self.received += count;
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for LineByLine {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
