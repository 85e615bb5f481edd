//! How a TCP connection gets to an origin: directly or through a proxy, and to which addresses it may go.
//!
//! Invariant: a redirect never leads nearer to the Host than the operator's own origin is.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;

/// For the name lookup, TCP and TLS together.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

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
    #[error("the Host's proxy cannot be reached, or refused")]
    Proxy,
    #[error("the Host's proxy is not an http:// one")]
    ProxyScheme,
    #[error("it redirects to an internal address")]
    Internal,
}

impl ConnectError {
    pub(super) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(ours) = error.downcast_ref() {
            return *ours;
        }
        if let Some(tls) = error.downcast_ref::<rustls::Error>() {
            let is_untrusted = matches!(tls, rustls::Error::InvalidCertificate(_));
            return if is_untrusted { Self::Certificate } else { Self::Handshake };
        }
        let cause = match error.downcast_ref::<std::io::Error>() {
            Some(error) if error.kind() == std::io::ErrorKind::ConnectionRefused => return Self::Refused,
            Some(error) if error.kind() == std::io::ErrorKind::TimedOut => return Self::TimedOut,
            // An `io::Error`'s `source` skips the error that it wraps.
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        };
        cause.map_or(Self::Unreachable, Self::of)
    }
}

/// How near to the Host an address is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Zone {
    #[default]
    Public,
    Private,
    Loopback,
    /// Clouds keep their machines' credentials here, so no redirect may lead to it.
    LinkLocal,
}

impl Zone {
    pub(super) fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            any if any.is_loopback() || any.is_unspecified() => Self::Loopback,
            IpAddr::V4(v4) if v4.is_link_local() => Self::LinkLocal,
            IpAddr::V6(v6) if v6.is_unicast_link_local() => Self::LinkLocal,
            // The second is 100.64.0.0/10, which carriers and overlay networks use.
            IpAddr::V4(v4) if v4.is_private() || v4.to_bits() >> 22 == 0x191 => Self::Private,
            IpAddr::V6(v6) if v6.is_unique_local() => Self::Private,
            _ => Self::Public,
        }
    }

    fn admits(self, address: IpAddr) -> bool {
        Self::of(address) <= self.min(Self::Loopback)
    }
}

/// It connects to its own origin, whichever address it is called with.
#[derive(Clone)]
pub(super) struct Route {
    pub origin: Uri,
    pub proxy: Option<Intercept>,
    /// For an origin that a redirect chose, the nearest that it may be.
    within: Option<Zone>,
}

impl Route {
    pub(super) fn new(origin: Uri, within: Option<Zone>) -> Self {
        static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
        // Another machine's loopback is not ours.
        let proxy = PROXIES.intercept(&origin).filter(|proxy| !is_loopback(&origin) || is_loopback(proxy.uri()));
        Self { origin, proxy, within }
    }

    pub(super) fn is_secure(&self) -> bool {
        self.origin.scheme() == Some(&Scheme::HTTPS)
    }

    /// The proxy that gets whole requests, as it does for `http://`.
    pub(super) fn forwarder(&self) -> Option<&Intercept> {
        self.proxy.as_ref().filter(|_| !self.is_secure())
    }

    async fn connect(self) -> Result<TokioIo<TcpStream>, ConnectError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Divided among the host's addresses, so that one dead address does not use all the time.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let checked = self.checked_addresses().await?;
        match (&self.proxy, checked) {
            (None, None) => tcp.call(self.origin).await.map_err(|error| ConnectError::of(&error)),
            // A second lookup could give another answer.
            (None, Some(addresses)) => {
                TcpStream::connect(&addresses[..]).await.map(TokioIo::new).map_err(|error| ConnectError::of(&error))
            }
            (Some(proxy), _) if proxy.uri().scheme() != Some(&Scheme::HTTP) => Err(ConnectError::ProxyScheme),
            (Some(proxy), _) if self.is_secure() => {
                let tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                let mut tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                tunnel.call(self.origin).await.map_err(|_| ConnectError::Proxy)
            }
            (Some(proxy), _) => tcp.call(proxy.uri().clone()).await.map_err(|_| ConnectError::Proxy),
        }
    }

    /// Those of an origin that a redirect chose. A name may be known only to a proxy.
    async fn checked_addresses(&self) -> Result<Option<Vec<SocketAddr>>, ConnectError> {
        let Some(zone) = self.within else { return Ok(None) };
        let port = self.origin.port_u16().unwrap_or(if self.is_secure() { 443 } else { 80 });
        let addresses: Vec<_> = lookup_host((host(&self.origin), port)).await.into_iter().flatten().collect();
        if addresses.iter().all(|it| zone.admits(it.ip())) { Ok(Some(addresses)) } else { Err(ConnectError::Internal) }
    }
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn is_loopback(uri: &Uri) -> bool {
    host(uri) == "localhost" || host(uri).parse().is_ok_and(|address| Zone::of(address) == Zone::Loopback)
}

impl Service<Uri> for Route {
    type Response = TokioIo<TcpStream>;
    type Error = ConnectError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, ConnectError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ConnectError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        Box::pin(self.clone().connect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_admits_nothing_nearer_than_itself() {
        let addresses =
            ["192.0.2.1", "10.0.0.1", "100.64.0.1", "fd00::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.0.1"];
        let admitted = |zone: Zone| addresses.iter().filter(|it| zone.admits(it.parse().unwrap())).count();
        assert_eq!([Zone::Public, Zone::Private, Zone::Loopback, Zone::LinkLocal].map(admitted), [1, 4, 6, 6]);
    }

    #[tokio::test]
    async fn a_public_origin_cannot_redirect_to_this_machine() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let origin: Uri = format!("http://localhost:{}", listener.local_addr().unwrap().port()).parse().unwrap();
        let connect = |zone| Route { origin: origin.clone(), proxy: None, within: Some(zone) }.connect();
        assert!(matches!(connect(Zone::Private).await, Err(ConnectError::Internal)));
        assert!(connect(Zone::Loopback).await.is_ok());
    }
}
