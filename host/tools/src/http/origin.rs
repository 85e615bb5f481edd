//! The connections to one scheme, host and port: a pool, and at most one spare that was opened ahead of need.
//!
//! Invariant: a request that may have reached the server is sent again only if its caller allows it, and only once.

use std::error::Error;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Extensions, HeaderMap, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::client::legacy::connect::capture_connection;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use pysolate_contract::{Failure, FailureKind};
use tokio::sync::oneshot;

use super::connect::{History, Trust, Wire};
use super::request::Request;
use super::route::{ConnectError, Route, Zone};

const IDLE_CONNECTIONS: usize = 64;
/// How often a request is offered to a server that keeps turning it away unread.
const MAX_OFFERS: u64 = 32;
const IDLE_AGE: Duration = Duration::from_secs(30);
/// Servers are less patient with a connection that has never sent anything.
pub(super) const SPARE_AGE: Duration = Duration::from_secs(10);

/// Asks the task that holds the spare to hand it over, once it is open.
type Claim = oneshot::Sender<oneshot::Sender<Result<Wire, ConnectError>>>;

pub(super) struct Origin {
    dialer: Arc<Dialer>,
    pool: OnceLock<Client<Connector, Full<Bytes>>>,
    /// Each call in flight holds a clone.
    busy: Arc<()>,
}

/// Makes new connections. The pool holds it, so it cannot hold the pool.
struct Dialer {
    route: Route,
    /// Where its latest connection led.
    zone: Mutex<Zone>,
    trust: Trust,
    spare: Mutex<Option<Claim>>,
    open: Arc<()>,
    /// The server speaks HTTP/2, so one connection serves every call.
    multiplexed: AtomicBool,
}

impl Origin {
    pub(super) fn new(uri: Uri, trust: Trust) -> Self {
        Self::along(Route::new(uri, None), trust)
    }

    /// One that this has redirected to.
    pub(super) fn other(&self, uri: Uri) -> Self {
        Self::along(Route::new(uri, Some(*self.dialer.zone.lock())), self.dialer.trust.clone())
    }

    fn along(route: Route, trust: Trust) -> Self {
        let (zone, spare, open, multiplexed) = Default::default();
        let dialer = Dialer { route, zone, trust, spare, open, multiplexed };
        Self { dialer: Arc::new(dialer), pool: OnceLock::new(), busy: Arc::default() }
    }

    pub(super) fn uri(&self) -> &Uri {
        &self.dialer.route.origin
    }

    /// Notes that a call occupies a connection, until the result is dropped.
    pub(super) fn occupy(&self) -> Arc<()> {
        self.busy.clone()
    }

    /// Sends a request. If it is `repeatable` and an old connection breaks under it, it goes again on a new one.
    pub(super) async fn send(
        &self,
        request: &Request,
        headers: HeaderMap,
        repeatable: bool,
    ) -> Result<Response<Incoming>, Failure> {
        let (request, mut offers) = (self.message(request, headers)?, 1);
        let (error, connection, start) = loop {
            let mut offered = request.clone();
            let (connection, start) = (capture_connection(&mut offered), Instant::now());
            match self.pool.get_or_init(|| self.client(true)).request(offered).await {
                Ok(response) => {
                    if let Some(history) = response.extensions().get::<Arc<History>>() {
                        history.answered.store(true, Relaxed);
                    }
                    return Ok(response);
                }
                Err(error) if was_not_processed(&error) && offers < MAX_OFFERS => offers += 1,
                Err(error) => break (error, connection, start),
            }
            // The pool learns a moment later that the connection is going away.
            tokio::time::sleep(Duration::from_millis(offers)).await;
        };
        let mut extras = Extensions::new();
        if let Some(connected) = &*connection.connection_metadata() {
            connected.get_extras(&mut extras);
        }
        let reused =
            extras.get::<Arc<History>>().is_some_and(|past| past.opened < start || past.answered.load(Relaxed));
        if repeatable && reused && !error.is_connect() {
            return self.client(false).request(request).await.map_err(|error| failure(&error));
        }
        Err(failure(&error))
    }

    /// Opens the spare, unless the next call already has a connection waiting. Returns once it is open, or has failed.
    pub(super) async fn warm(&self) {
        let (claim, claimed) = oneshot::channel();
        {
            let (mut spare, open) = (self.dialer.spare.lock(), Arc::strong_count(&self.dialer.open) - 1);
            let taken = if self.dialer.multiplexed.load(Relaxed) { 0 } else { Arc::strong_count(&self.busy) - 1 };
            if open > taken || spare.as_ref().is_some_and(|claim| !claim.is_closed()) {
                return;
            }
            *spare = Some(claim);
        }
        let (dialer, (settle, settled)) = (self.dialer.clone(), oneshot::channel::<()>());
        tokio::spawn(async move {
            let mut claimed = claimed;
            let wire = dialer.dial().await;
            drop((dialer, settle));
            // A failure is handed only to a call that waited for it.
            let taker = match &wire {
                Ok(_) => tokio::time::timeout(SPARE_AGE, claimed).await.ok().and_then(Result::ok),
                Err(_) => claimed.try_recv().ok(),
            };
            if let Some(taker) = taker {
                let _ = taker.send(wire);
            }
        });
        let _ = settled.await;
    }

    fn message(&self, request: &Request, headers: HeaderMap) -> Result<http::Request<Full<Bytes>>, Failure> {
        let mut uri = self.uri().clone().into_parts();
        uri.path_and_query = Some(request.target.clone());
        let mut message = http::Request::new(Full::new(request.body.clone().unwrap_or_default()));
        *message.uri_mut() = Uri::from_parts(uri).map_err(|_| Failure::definite("the URL is not valid"))?;
        *message.method_mut() = request.method.clone();
        *message.headers_mut() = headers;
        if let Some(login) = self.dialer.route.forwarder().and_then(|proxy| proxy.basic_auth()) {
            message.headers_mut().insert(http::header::PROXY_AUTHORIZATION, login.clone());
        }
        Ok(message)
    }

    fn client(&self, reuse: bool) -> Client<Connector, Full<Bytes>> {
        Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_AGE)
            .pool_max_idle_per_host(if reuse { IDLE_CONNECTIONS } else { 0 })
            .build(Connector { dialer: self.dialer.clone(), reuse })
    }
}

impl Dialer {
    async fn dial(&self) -> Result<Wire, ConnectError> {
        let wire = Wire::open(&self.route, &self.trust, &self.open).await?;
        *self.zone.lock() = wire.zone;
        self.multiplexed.store(wire.is_multiplexed(), Relaxed);
        Ok(wire)
    }

    async fn claim_or_dial(&self) -> Result<Wire, ConnectError> {
        let (taker, handed) = oneshot::channel();
        let claim = self.spare.lock().take();
        if claim.is_some_and(|claim| claim.send(taker).is_ok())
            && let Ok(wire) = handed.await
        {
            let mut wire = wire?;
            if wire.is_alive() {
                return Ok(wire);
            }
        }
        self.dial().await
    }
}

/// Ignores the address in a request, so nothing that a request holds can choose the server.
#[derive(Clone)]
struct Connector {
    dialer: Arc<Dialer>,
    reuse: bool,
}

impl tower_service::Service<Uri> for Connector {
    type Response = Wire;
    type Error = ConnectError;
    type Future = Pin<Box<dyn Future<Output = Result<Wire, ConnectError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ConnectError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let Self { dialer, reuse } = self.clone();
        Box::pin(async move { if reuse { dialer.claim_or_dial().await } else { dialer.dial().await } })
    }
}

/// Whether the request was never written, or an HTTP/2 server has promised that it did nothing with it: by refusing its
/// stream, or by a GOAWAY that names an earlier stream as its last. `h2` gives that error to no other stream.
fn was_not_processed(error: &legacy::Error) -> bool {
    std::iter::successors(error.source(), |&cause| cause.source()).any(|cause| {
        let refused =
            |it: &h2::Error| it.is_remote() && (it.is_go_away() || it.reason() == Some(h2::Reason::REFUSED_STREAM));
        cause.downcast_ref().is_some_and(refused)
            || cause.downcast_ref().is_some_and(|it: &hyper::Error| it.is_canceled() || it.is_closed())
    })
}

/// Says so of a failure of [`Origin::send`] if the request never reached the service.
pub(crate) fn noting_unsent(mut failure: Failure) -> Failure {
    if failure.kind == FailureKind::Transient {
        failure.message += "; nothing was sent";
    }
    failure
}

fn failure(error: &legacy::Error) -> Failure {
    let source = error.source();
    if error.is_connect() {
        let cause = source.and_then(|source| source.downcast_ref()).unwrap_or(&ConnectError::Unreachable);
        Failure::new(FailureKind::Transient, format!("cannot connect to the service: {cause}"))
    } else if was_not_processed(error) {
        Failure::new(FailureKind::Transient, "the service turned the request away unread")
    } else if source.and_then(|source| source.downcast_ref()).is_some_and(hyper::Error::is_parse) {
        Failure::new(FailureKind::Unknown, "the service's answer is not valid HTTP")
    } else {
        broken()
    }
}

/// The failure for a connection that ended after the request was sent.
pub(super) fn broken() -> Failure {
    let message = "the connection broke before the service's answer was complete";
    Failure::new(FailureKind::Unknown, message)
}
