//! Opens one connection, over TLS where the scheme asks for it.
//!
//! Invariant: root certificates are read on first use, off the async threads. A failure says what kind it was, and
//! never where.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use http::Uri;
use http::uri::Scheme;
use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use tokio::net::TcpStream;
use tower_service::Service;

/// For the name lookup, TCP and TLS together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why there is no connection.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum ConnectError {
    #[error("it refused the connection")]
    Refused,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("its certificate is not trusted")]
    Certificate,
    #[error("the TLS handshake failed")]
    Handshake,
    #[error("the Host has no root certificates")]
    NoRoots,
    #[error("it cannot be reached")]
    Unreachable,
}

impl ConnectError {
    fn of(error: &(dyn Error + 'static)) -> Self {
        if let Some(tls) = error.downcast_ref::<rustls::Error>() {
            let is_untrusted = matches!(tls, rustls::Error::InvalidCertificate(_));
            return if is_untrusted { Self::Certificate } else { Self::Handshake };
        }
        let cause = match error.downcast_ref::<io::Error>() {
            Some(error) if error.kind() == io::ErrorKind::ConnectionRefused => return Self::Refused,
            Some(error) if error.kind() == io::ErrorKind::TimedOut => return Self::TimedOut,
            // An `io::Error`'s `source` skips the error that it wraps.
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        };
        cause.map_or(Self::Unreachable, Self::of)
    }
}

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
    _open: Arc<()>,
}

impl Wire {
    /// Connects to `origin`. The connection holds a clone of `open` until it closes.
    pub(super) async fn open(origin: Uri, trust: &Trust, open: &Arc<()>) -> Result<Self, ConnectError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Divided among the host's addresses, so that one dead address does not use all the time.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connect = async {
            if origin.scheme() == Some(&Scheme::HTTPS) {
                let settings = trust.load().await.ok_or(ConnectError::NoRoots)?;
                HttpsConnector::from((tcp, settings)).call(origin).await.map_err(|error| ConnectError::of(&*error))
            } else {
                tcp.call(origin).await.map(MaybeHttpsStream::Http).map_err(|error| ConnectError::of(&error))
            }
        };
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, connect).await.map_err(|_| ConnectError::TimedOut)??;
        let history = Arc::new(History { opened: Instant::now(), answered: false.into() });
        Ok(Self { stream, unread: Vec::new(), history, _open: open.clone() })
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
        self.stream.connected().extra(self.history.clone())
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
