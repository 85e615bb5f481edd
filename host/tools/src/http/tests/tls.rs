//! HTTPS: certificates are checked, and HTTP/2 is used where it is offered.

use std::convert::Infallible;
use std::sync::Arc;

use futures::FutureExt;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use pysolate_contract::FailureKind;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{RootCertStore, ServerConfig};
use tokio::sync::{Notify, oneshot};
use tokio_rustls::TlsAcceptor;

use super::*;
use crate::http::connect::{Trust, provider};

const PEM: &[u8] = include_bytes!("loopback.pem");

fn listen(mut server: Server, protocol: &str, trusted: bool) -> (Server, ToolDef, TlsAcceptor) {
    let certificate = CertificateDer::from_pem_slice(PEM).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.then(|| certificate.clone()));
    server.tools.trust = Trust::only(roots);
    let tool = server.effect("POST https://127.0.0.1:${PORT}/", &[]);

    let mut settings = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], PrivateKeyDer::from_pem_slice(PEM).unwrap())
        .unwrap();
    settings.alpn_protocols = vec![protocol.into()];
    (server, tool, Arc::new(settings).into())
}

/// A tool whose server accepts one connection, and answers with each request's protocol. The gate opens once the
/// server has had its first word.
async fn serve(protocol: &'static str, trusted: bool) -> (ToolDef, oneshot::Receiver<()>) {
    let (server, tool, tls) = listen(Server::start().await, protocol, trusted);
    let (open, gate) = oneshot::channel();
    tokio::spawn(async move {
        let Ok(stream) = tls.accept(server.accept().await.0).await else { return };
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

/// One connection that reads `count` requests, and then says that it will process only the first. It answers that one
/// if it is to `finish`, and else just hangs up.
async fn go_away(server: &Server, tls: &TlsAcceptor, arrived: &Notify, count: usize, finish: bool) {
    const HEADERS: u8 = 1;
    let frame =
        |kind, flags, stream, body: &[u8]| [&[0, 0, body.len() as u8, kind, flags, 0, 0, 0, stream], body].concat();
    let mut stream = tls.accept(server.accept().await.0).await.unwrap();
    stream.read_exact(&mut [0; 24]).await.unwrap();
    stream.write_all(&frame(4, 0, 0, &[])).await.unwrap();
    let mut seen = 0;
    while seen < count {
        let mut head = [0; 9];
        stream.read_exact(&mut head).await.unwrap();
        stream.read_exact(&mut vec![0; usize::from(head[1]) << 8 | usize::from(head[2])]).await.unwrap();
        if head[3] == HEADERS {
            seen += 1;
            arrived.notify_one();
        }
    }
    stream.write_all(&frame(7, 0, 0, &[0, 0, 0, 1, 0, 0, 0, 0])).await.unwrap();
    if finish {
        // `:status: 200`, and the end of the stream.
        stream.write_all(&frame(HEADERS, 5, 1, &[0x88])).await.unwrap();
    }
    stream.shutdown().await.unwrap();
    let _until_the_client_hangs_up = stream.read_to_end(&mut Vec::new()).await;
}

#[tokio::test]
async fn a_write_is_sent_again_only_if_a_goaway_says_that_it_was_not_processed() {
    for finish in [true, false] {
        let (server, tool, tls) = listen(Server::start().await, "h2", true);
        let arrived = Notify::new();
        let (answers, ()) = tokio::join!(
            async {
                // The second waits until the first has its connection, so that they share it.
                <[_; 2]>::from(tokio::join!(call(&tool, []), arrived.notified().then(|()| call(&tool, []))))
            },
            async {
                go_away(&server, &tls, &arrived, 2, finish).await;
                go_away(&server, &tls, &arrived, 1, true).await;
            }
        );
        let kinds: Vec<_> = answers.into_iter().map(|answer| answer.err().map(|failure| failure.kind)).collect();
        assert_eq!(kinds, [(!finish).then_some(FailureKind::Unknown), None]);
        server.assert_no_connection().await;
    }
}
