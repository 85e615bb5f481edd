//! Accepts connections, and speaks HTTP/1.1 on each.
//!
//! Invariant: the number of connections is bounded, and so is the time that a silent one is kept.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};

use crate::socket::{self, Socket};
use crate::{Shared, routes};

/// The most that a connection buffers, and so the size of a request's line and headers.
const BUFFER: usize = 64 << 10;
const BACKLOG: u32 = 4096;
/// How long to wait when a connection cannot be accepted, as when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(50);

pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the limit on open files as far as it goes, and gives it.
pub(crate) fn raise_file_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // Where there is no maximum, the kernel still has one.
    let wanted = maximum.or(current.map(|current| current.max(10_240)));
    let raised = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
    raised.map_or(current, |()| wanted).unwrap_or(u64::MAX)
}

/// Serves up to `most` connections at once, until `closing` is set.
pub(crate) async fn accept(listener: TcpListener, most: usize, shared: Arc<Shared>, closing: watch::Receiver<bool>) {
    let (room, router, mut closed) = (Arc::new(Semaphore::new(most)), routes::router(shared.clone()), closing.clone());
    let accepting = async {
        while let Ok(permit) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE).await;
                continue;
            };
            let (shared, router, closing) = (shared.clone(), router.clone(), closing.clone());
            tokio::spawn(async move {
                let patience = shared.tenants().options.client_timeout;
                shared.metrics.connections.inc();
                converse(&stream, router, patience, closing).await;
                socket::linger(stream).await;
                shared.metrics.connections.dec();
                drop(permit);
            });
        }
    };
    tokio::select! {
        () = accepting => {}
        _ = closed.changed() => {}
    }
}

async fn converse(stream: &TcpStream, router: Router, patience: Duration, mut closing: watch::Receiver<bool>) {
    let _ = stream.set_nodelay(true);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(BUFFER)
        .serve_connection(TokioIo::new(Socket::new(stream, patience)), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    // An error here is the client's, and there is nobody left to tell.
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = socket::abandoned(stream) => return,
        _ = closing.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
