//! Pooling, warming, and what is sent again when a connection breaks.

use pysolate_contract::FailureKind;
use tokio::net::TcpSocket;

use super::*;
use crate::http::origin::SPARE_AGE;

/// Leaves one connection in the pool, and returns the server's end of it.
async fn pooled(server: &Server, tool: &ToolDef) -> Peer {
    let (result, peer) = tokio::join!(call(tool, []), async {
        let mut peer = server.accept().await;
        peer.answer("200 OK", "", "").await;
        peer
    });
    result.unwrap();
    peer
}

async fn hang_up_on_a_request(mut peer: Peer) {
    peer.request().await;
}

#[tokio::test]
async fn tools_share_a_connection_and_need_no_warming_while_it_is_idle() {
    let mut server = Server::start().await;
    let (first, second) = (server.read("GET ${URL}/1"), server.effect("POST http://127.0.0.1:${PORT}/2", &[]));
    server.assert_no_connection().await;
    let mut peer = pooled(&server, &first).await;
    second.tool.warm().await;
    let (result, seen) = tokio::join!(call(&second, []), peer.answer("200 OK", "", "ok"));
    assert_eq!((result, &*seen.line), (Ok(Reply::new("ok")), "POST /2"));
    server.assert_no_connection().await;
}

#[tokio::test]
async fn a_silent_get_survives_a_stale_connection() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    let stale = pooled(&server, &tool).await;
    let (result, _) = tokio::join!(call(&tool, []), async {
        hang_up_on_a_request(stale).await;
        server.answer("200 OK", "", "ok").await
    });
    assert_eq!(result, Ok(Reply::new("ok")));
}

#[tokio::test]
async fn an_effect_is_never_sent_twice() {
    for request in ["POST ${URL}", "PUT ${URL}", "GET ${URL}"] {
        let mut server = Server::start().await;
        let tool = server.effect(request, &[]);
        let stale = pooled(&server, &tool).await;
        let (result, ()) = tokio::join!(call(&tool, []), hang_up_on_a_request(stale));
        assert_eq!(result.unwrap_err().kind, FailureKind::Unknown);
        server.assert_no_connection().await;
    }
}

#[tokio::test]
async fn a_new_connection_that_breaks_is_not_tried_again() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    for partial in ["", "nonsense\r\n", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf"] {
        let (result, ()) = tokio::join!(call(&tool, []), async {
            let mut peer = server.accept().await;
            peer.request().await;
            peer.write(partial).await;
        });
        assert_eq!(result.unwrap_err().kind, FailureKind::Unknown);
        server.assert_no_connection().await;
    }
}

#[tokio::test]
async fn a_refused_connection_is_transient_and_names_no_address() {
    // Bound but not listening, so the port is ours and it refuses.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let tool = Server::start().await.effect(&format!("POST http://{}/", socket.local_addr().unwrap()), &[]);
    tool.tool.warm().await;
    let message = "cannot connect to the service: it refused the connection; nothing was sent";
    assert_eq!(call(&tool, []).await, Err(Failure::new(FailureKind::Transient, message)));
}

#[tokio::test]
async fn warming_opens_one_connection_and_the_next_call_uses_it() {
    let mut server = Server::start().await;
    let tool = server.effect("POST ${URL}", &[]);
    tokio::join!(tool.tool.warm(), tool.tool.warm());
    tool.tool.warm().await;
    let mut peer = server.accept().await;
    assert_eq!(tokio::join!(call(&tool, []), peer.answer("200 OK", "", "ok")).0, Ok(Reply::new("ok")));
    server.assert_no_connection().await;
}

#[tokio::test]
async fn a_call_waits_for_the_connection_that_is_being_warmed() {
    let mut server = Server::start().await;
    let tool = server.effect("POST ${URL}", &[]);
    let ((), result, _) = tokio::join!(biased; tool.tool.warm(), call(&tool, []), server.answer("200 OK", "", "ok"));
    assert_eq!(result, Ok(Reply::new("ok")));
    server.assert_no_connection().await;
}

#[tokio::test]
async fn an_effect_passes_over_a_warm_connection_that_the_server_closed() {
    let mut server = Server::start().await;
    let tool = server.effect("POST ${URL}", &[]);
    tool.tool.warm().await;
    drop(server.accept().await);
    // This round trip also lets the runtime see the close.
    server.assert_no_connection().await;
    assert_eq!(server.exchange(&tool, "200 OK", "", b"ok").await, Ok(Reply::new("ok")));
}

#[tokio::test]
async fn an_unused_warm_connection_sends_nothing_and_closes() {
    let mut server = Server::start().await;
    let tool = server.effect("POST ${URL}", &[]);
    tool.tool.warm().await;
    let mut peer = server.accept().await;
    tokio::time::pause();
    tokio::time::advance(SPARE_AGE).await;
    assert_eq!(peer.0.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn dropping_a_call_closes_its_connection() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    let mut peer = tokio::select! {
        result = call(&tool, []) => panic!("{result:?}"),
        peer = async { let mut peer = server.accept().await; peer.request().await; peer } => peer,
    };
    assert_eq!(peer.0.read(&mut [0]).await.unwrap(), 0);
}
