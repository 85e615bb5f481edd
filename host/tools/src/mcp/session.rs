//! One connection to a server: its handshake, its calls and its end.
//!
//! Invariant: a request that is given up is cancelled at the server. A program is then asked for a sign of life, and
//! gets no further call until it has given one.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};
use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, ServerResult};
use rmcp::service::{ClientCacheConfig, PeerRequestOptions, RequestHandle};
use rmcp::transport::DynamicTransportError;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::codec::ToolCall;
use super::handshake::{self, HUNG_UP, Service};
use super::process::{GRACE, Process};
use super::server::{Busy, Route};
use super::slots::Slot;
use super::stdio::Pipes;
use super::{Options, Protocol, StartError, codec, http, listing, results};
use crate::http::secrets::Secrets;

/// The least time that a program has to show that it is alive.
const PATIENCE: Duration = Duration::from_secs(2);
/// The pause before a call is continued doubles from the first of these to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(400)];

/// Dropping it closes it.
pub(super) struct Session {
    /// The definitions of the server's tools.
    pub tools: Vec<Value>,
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    process: Option<Process>,
    spoiled: Arc<AtomicBool>,
    /// How many calls wait for an answer.
    waiting: watch::Sender<usize>,
    /// Whether a sign of life is awaited.
    doubted: watch::Sender<bool>,
}

/// An attempt to open a session that failed.
struct Setback {
    error: StartError,
    /// Whether the way that it began may be to blame.
    in_handshake: bool,
}

impl Session {
    pub(super) async fn open(route: &Route, options: Options, secrets: &Secrets) -> Result<Self, StartError> {
        let began = Instant::now();
        match Self::attempt(route, options, secrets).await {
            // An older server may die of a request that it does not know, or answer it outside the protocol.
            Err(Setback { in_handshake: true, .. }) if options.protocol == Protocol::Auto => {
                let start_timeout = options.start_timeout.saturating_sub(began.elapsed());
                let options = Options { protocol: Protocol::Initialize, start_timeout, ..options };
                Self::attempt(route, options, secrets).await
            }
            outcome => outcome,
        }
        .map_err(|Setback { error, .. }| {
            // The cause may quote the server, and only the log may take more lines.
            StartError { cause: secrets.excerpt(&error.cause, 1000).replace(char::is_control, " "), ..error }
        })
    }

    async fn attempt(route: &Route, options: Options, secrets: &Secrets) -> Result<Self, Setback> {
        let (spoiled, mut process) = (Arc::<AtomicBool>::default(), None);
        let mend = match route {
            Route::Program(_) => "check that command starts an MCP server on standard input and output",
            Route::Remote(_) => "check that url is a streamable HTTP endpoint, and that headers authorise it",
        };
        let setback = |cause: String, in_handshake| Setback { error: StartError::new(cause, mend), in_handshake };
        let opening = async {
            let service = match route {
                Route::Program(program) => {
                    let started = Process::start(program).map_err(|error| Setback { error, in_handshake: false });
                    let (child, stdin, stdout) = started?;
                    let pipes = Pipes::new(process.insert(child), stdin, stdout, options.max_message);
                    handshake::begin(|| pipes.clone(), options.protocol).await
                }
                Route::Remote(remote) => {
                    let transport = || http::transport(remote.clone(), options.max_message, spoiled.clone());
                    handshake::begin(transport, options.protocol).await
                }
            };
            let service = service.map_err(|cause| setback(cause, true))?;
            let peer = service.peer();
            peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
            let page = |cursor| async move {
                let mut request = list(cursor);
                let slot = Slot::of(&mut request);
                outcome(peer.send_request(request).await, slot)
            };
            let listing = listing::collect(page, options.max_message);
            let tools = if peer.peer_info().is_some_and(|server| server.capabilities.tools.is_none()) {
                // It need not answer, but some servers have tools that they forget to declare.
                Ok(timeout(PATIENCE, listing).await.ok().and_then(Result::ok).unwrap_or_default())
            } else {
                listing.await
            };
            let tools = tools.map_err(|failure| setback(format!("its tools cannot be listed: {failure}"), false))?;
            Ok((service, tools))
        };
        let mut setback = match timeout(options.start_timeout, opening).await {
            Ok(Ok((service, tools))) => {
                let (peer, service) = (service.peer().clone(), Mutex::new(Some(service)));
                let (waiting, doubted) = Default::default();
                return Ok(Self { tools, peer, service, process, spoiled, waiting, doubted });
            }
            Ok(Err(setback)) => setback,
            Err(_) => {
                let mend = "check that it is an MCP server, or raise its start_timeout";
                Setback { error: StartError::new("it did not list its tools in time", mend), in_handshake: false }
            }
        };
        if let Some(process) = process {
            if setback.error.cause == HUNG_UP
                && let Ok(ending) = timeout(GRACE, process.ending.wait()).await
            {
                setback.error.cause = format!("it {ending} before it answered");
            }
            process.kill();
            process.ending.wait().await;
            setback.error.log = process.log.tail(secrets);
        }
        Err(setback)
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.spoiled.load(Relaxed) && !self.peer.is_transport_closed()
    }

    /// Waits until it is known whether the server is alive.
    pub(super) async fn settled(&self) {
        let _ = self.doubted.subscribe().wait_for(|doubted| !doubted).await;
    }

    /// Makes one call, unless `limit` passes or it is `abandoned` first. `busy` is held until the server knows of that.
    pub(super) async fn call(
        self: Arc<Self>,
        call: ToolCall,
        limit: Duration,
        abandoned: impl Future<Output = ()>,
        busy: Busy,
    ) -> Result<Value, Failure> {
        let (began, mut pause) = (Instant::now(), PAUSES[0]);
        let mut ended = pin!(async {
            tokio::select! {
                () = sleep(limit) => format!("the call timed out after {limit:?}"),
                () = abandoned => "the call was cancelled".into(),
            }
        });
        let patience = || limit.saturating_sub(began.elapsed());
        // Whatever becomes of a later request, the server has begun the work.
        let begun = |mut failure: Failure| {
            failure.kind = if failure.kind == FailureKind::Definite { failure.kind } else { FailureKind::Unknown };
            failure
        };
        let mut result = self.exchange(call.request(None), &mut ended, patience, &busy).await?;
        while let Some(state) = results::state_to_return(&result) {
            tokio::select! {
                cause = &mut ended => return Err(Failure::new(FailureKind::Unknown, cause)),
                () = sleep(pause) => pause = PAUSES[1].min(pause * 2),
            }
            result = self.exchange(call.request(Some(state)), &mut ended, patience, &busy).await.map_err(begun)?;
        }
        let task = result.get("task").and_then(|task| task.get("taskId")?.as_str()).filter(|_| call.as_task);
        let Some(task) = task else { return Ok(result) };
        // The server answers this once the task has ended.
        let outcome = self.exchange(codec::about_task("tasks/result", task), &mut ended, patience, &busy).await;
        if outcome.as_ref().is_err_and(|failure| failure.detail == Value::None) {
            let (peer, cancel) = (self.peer.clone(), codec::about_task("tasks/cancel", task));
            tokio::spawn(async move { drop((timeout(PATIENCE, peer.send_request(cancel)).await, busy)) });
        }
        outcome.map_err(begun)
    }

    /// One request and its answer, unless the call has `ended` first.
    async fn exchange(
        self: &Arc<Self>,
        mut request: ClientRequest,
        ended: impl Future<Output = String>,
        patience: impl Fn() -> Duration,
        busy: &Busy,
    ) -> Result<Value, Failure> {
        let _waiting = Busy::new(&self.waiting);
        let slot = Slot::of(&mut request);
        let Ok(mut handle) = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await else {
            return Err(Failure::new(FailureKind::Transient, "the server has stopped; nothing was sent"));
        };
        let cause = tokio::select! {
            biased;
            answer = &mut handle.rx => {
                let answer = answer.unwrap_or(Err(ServiceError::TransportClosed));
                // A pipe that failed once stays broken.
                let unwritable = self.process.is_some() && matches!(answer, Err(ServiceError::TransportSend(_)));
                if unwritable || matches!(answer, Err(ServiceError::TransportClosed)) {
                    self.spoiled.store(true, Relaxed);
                }
                return outcome(answer, slot);
            }
            cause = ended => cause,
        };
        // A server that takes one call at a time is not hung while that call is within its own limit.
        let patience = patience().max(PATIENCE);
        let examine = self.process.is_some() && !self.doubted.send_replace(true);
        tokio::spawn(self.clone().give_up(handle, cause.clone(), examine.then_some(patience), busy.clone()));
        Err(Failure::new(FailureKind::Unknown, cause))
    }

    /// Cancels a request. Given `patience`, it then kills a program that stays silent for that long.
    async fn give_up(
        self: Arc<Self>,
        handle: RequestHandle<RoleClient>,
        reason: String,
        patience: Option<Duration>,
        busy: Busy,
    ) {
        let _ = timeout(PATIENCE, handle.cancel(Some(reason))).await;
        drop(busy);
        let (Some(patience), Some(process)) = (patience, &self.process) else { return };
        let silence = async {
            sleep(patience).await;
            let _ = self.waiting.subscribe().wait_for(|calls| *calls == 0).await;
        };
        tokio::select! {
            // Unlike `ping`, this exists in every version of the protocol.
            _ = self.peer.send_request(list(None)) => {}
            () = silence => {
                self.spoiled.store(true, Relaxed);
                process.kill();
                process.ending.wait().await;
            }
        }
        self.doubted.send_replace(false);
    }

    pub(super) async fn close(&self) {
        let service = self.service.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(process) = &self.process else {
            if let Some(mut service) = service {
                let _ = service.close_with_timeout(GRACE).await;
            }
            return;
        };
        drop(service);
        process.stop();
        process.ending.wait().await;
    }
}

fn list(cursor: Option<String>) -> ClientRequest {
    ClientRequest::ListToolsRequest(ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor)))
}

fn outcome(answer: Result<ServerResult, ServiceError>, slot: Slot) -> Result<Value, Failure> {
    let failure = match answer {
        Ok(_) => {
            return slot.take().ok_or_else(|| Failure::new(FailureKind::Unknown, "the server's answer is no result"));
        }
        Err(ServiceError::McpError(error)) => codec::error(&error),
        Err(ServiceError::TransportSend(error)) => transport_failure(&error),
        Err(_) => None,
    };
    let broken = "the server stopped or hung up before it answered";
    Err(failure.unwrap_or_else(|| Failure::new(FailureKind::Unknown, broken)))
}

fn transport_failure(error: &DynamicTransportError) -> Option<Failure> {
    match error.error.downcast_ref() {
        Some(http::Error::Client(failure)) => Some(failure.clone()),
        _ => error.error.downcast_ref().cloned(),
    }
}
