//! HTTPS: certificates are checked, and HTTP/2 is used where it is offered.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use pysolate_contract::FailureKind;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{RootCertStore, ServerConfig};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use super::*;
use crate::http::connect::{Trust, provider};

const PEM: &[u8] = include_bytes!("loopback.pem");

/// A tool whose server accepts one connection, and answers with each request's protocol. The gate opens once the
/// server has had its first word.
async fn serve(protocol: &'static str, trusted: bool) -> (ToolDef, oneshot::Receiver<()>) {
    let certificate = CertificateDer::from_pem_slice(PEM).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.then(|| certificate.clone()));
    let mut server = Server::start().await;
    server.tools.trust = Trust::only(roots);
    let tool = server.effect("POST https://127.0.0.1:${PORT}/", &[]);

    let mut settings = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_slice(PEM).unwrap())
        .unwrap();
    settings.alpn_protocols = vec![protocol.into()];
    let (open, gate) = oneshot::channel();
    tokio::spawn(async move {
        let Ok(stream) = TlsAcceptor::from(Arc::new(settings)).accept(server.accept().await.0).await else { return };
        let service = service_fn(async |request: http::Request<_>| {
            Ok::<_, Infallible>(http::Response::new(format!("{:?}", request.version())))
        });
        let stream = TokioIo::new(stream);
        if protocol == "h2" {
            tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service));
        } else {
            tokio::spawn(http1::Builder::new().serve_connection(stream, service));
        }
        server.assert_no_connection().await;
        let _ = open.send(());
    });
    (tool, gate)
}

#[tokio::test]
async fn a_warm_tls_connection_carries_calls_in_the_protocol_that_was_agreed() {
    for (protocol, version) in [("h2", "HTTP/2.0"), ("http/1.1", "HTTP/1.1")] {
        let (tool, gate) = serve(protocol, true).await;
        tool.tool.warm().await;
        gate.await.unwrap();
        assert_eq!(call(&tool, []).await, Ok(Reply::new(version)));
    }
}

#[tokio::test]
async fn an_untrusted_certificate_is_refused() {
    let failure = call(&serve("h2", false).await.0, []).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Transient);
    assert!(failure.message.contains("certificate is not trusted"), "{failure}");
}
