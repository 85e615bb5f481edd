//! Opens one connection, over TLS where the scheme asks for it.
//!
//! Invariant: root certificates are read on first use, off the async threads. A failure says what kind it was, and
//! never where.

use std::io;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpInfo};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use tokio::net::TcpStream;
use tower_service::Service;

use super::route::{CONNECT_TIMEOUT, ConnectError, Route, Zone};

#[allow(deprecated, reason = "rustls deprecates ring for having no post-quantum key exchange")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The TLS settings, with the system's root certificates. Clones share one loading.
#[derive(Clone, Default)]
pub(super) struct Trust(Arc<OnceLock<Option<Arc<ClientConfig>>>>);

impl Trust {
    #[cfg(test)]
    pub(super) fn only(roots: rustls::RootCertStore) -> Self {
        Self(Arc::new(Self::settings(Some(roots)).into()))
    }

    fn settings(roots: Option<rustls::RootCertStore>) -> Option<Arc<ClientConfig>> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().ok()?;
        let builder = match roots {
            Some(roots) => builder.with_root_certificates(roots),
            None => builder.with_native_roots().ok()?,
        };
        let mut settings = builder.with_no_client_auth();
        settings.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Some(Arc::new(settings))
    }

    async fn load(&self) -> Option<Arc<ClientConfig>> {
        if let Some(settings) = self.0.get() {
            return settings.clone();
        }
        let cell = self.0.clone();
        tokio::task::spawn_blocking(move || cell.get_or_init(|| Self::settings(None)).clone()).await.ok()?
    }
}

/// A connection's past. The pool attaches it to each request and response that the connection carries.
pub(super) struct History {
    pub opened: Instant,
    pub answered: AtomicBool,
}

/// An open connection.
pub(super) struct Wire {
    stream: MaybeHttpsStream<TokioIo<TcpStream>>,
    /// What `is_alive` read, which the protocol has yet to see.
    unread: Vec<u8>,
    history: Arc<History>,
    /// Whether a proxy reads its requests.
    is_forwarded: bool,
    pub zone: Zone,
    _open: Arc<()>,
}

impl Wire {
    /// The connection holds a clone of `open` until it closes.
    pub(super) async fn open(route: &Route, trust: &Trust, open: &Arc<()>) -> Result<Self, ConnectError> {
        let (mut tcp, origin) = (route.clone(), route.origin.clone());
        let connect = async {
            if route.is_secure() {
                let settings = trust.load().await.ok_or(ConnectError::NoRoots)?;
                HttpsConnector::from((tcp, settings)).call(origin).await.map_err(|error| ConnectError::of(&*error))
            } else {
                tcp.call(origin).await.map(MaybeHttpsStream::Http)
            }
        };
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, connect).await.map_err(|_| ConnectError::TimedOut)??;
        let history = Arc::new(History { opened: Instant::now(), answered: false.into() });
        let mut extras = http::Extensions::new();
        stream.connected().get_extras(&mut extras);
        let peer = extras.get::<HttpInfo>().filter(|_| route.proxy.is_none());
        let zone = peer.map_or(Zone::Public, |peer| Zone::of(peer.remote_addr().ip()));
        Ok(Self {
            stream,
            unread: Vec::new(),
            history,
            is_forwarded: route.forwarder().is_some(),
            zone,
            _open: open.clone(),
        })
    }

    pub(super) fn is_multiplexed(&self) -> bool {
        self.stream.connected().is_negotiated_h2()
    }

    /// Whether a connection that has carried nothing is still fit to, as far as can be told without waiting.
    pub(super) fn is_alive(&mut self) -> bool {
        let mut space = [0; 1024];
        while self.unread.len() < space.len() {
            let mut buffer = ReadBuf::new(&mut space);
            match Pin::new(&mut self.stream).poll_read(&mut Context::from_waker(Waker::noop()), buffer.unfilled()) {
                Poll::Pending => return true,
                // An HTTP/2 server speaks first. An HTTP/1 server does so only to hang up.
                Poll::Ready(Ok(())) if !buffer.filled().is_empty() && self.is_multiplexed() => {
                    self.unread.extend_from_slice(buffer.filled());
                }
                Poll::Ready(_) => break,
            }
        }
        false
    }
}

impl Connection for Wire {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.is_forwarded).extra(self.history.clone())
    }
}

impl Read for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            return Pin::new(&mut self.stream).poll_read(cx, buffer);
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(self.unread.drain(..length).as_slice());
        Poll::Ready(Ok(()))
    }
}

impl Write for Wire {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
