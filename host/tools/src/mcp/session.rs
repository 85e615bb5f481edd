//! One connection to a server: its start, its calls and its end.
//!
//! Invariant: a request that is given up is cancelled at the server. A program is then asked for a sign of life, and
//! gets no further call until it has given one.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::peer::Peer;
use super::process::{GRACE, Process};
use super::program::Program;
use super::rpc::{Message, Miss, Transport};
use super::stdio::Pipes;
use super::{Options, Protocol, StartError, http, listing, results};
use crate::http::remote::Remote;
use crate::http::secrets::Secrets;

/// The least time that a program has to show that it is alive.
const PATIENCE: Duration = Duration::from_secs(2);
/// The pause before a call is continued doubles from the first of these to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(25), Duration::from_millis(400)];

pub(super) enum Route {
    Program(Program),
    Remote(Arc<Remote>),
}

/// Counts something, as one of its sender's receivers, for as long as it lives.
pub(super) type Busy = watch::Receiver<()>;

/// One call of a tool, which may take several requests.
pub(super) struct ToolCall {
    pub name: Arc<str>,
    /// JSON text.
    pub arguments: String,
    /// The arguments that the tool's schema asks to have repeated in headers.
    pub mirrored: Vec<(String, String)>,
    /// The tool runs only as a task.
    pub as_task: bool,
}

/// Dropping it closes it.
pub(super) struct Session {
    /// The definitions of the server's tools.
    pub tools: Vec<Value>,
    peer: Peer,
    process: Option<Process>,
    /// How many calls wait for an answer.
    waiting: watch::Sender<()>,
    /// Whether a sign of life is awaited.
    doubted: watch::Sender<bool>,
}

/// Why an attempt to open a session failed.
enum Setback {
    /// The way that it began may be to blame.
    Handshake(Miss),
    Other(StartError),
}

impl Session {
    pub(super) async fn open(route: &Route, mut options: Options, secrets: &Secrets) -> Result<Self, StartError> {
        let fix = match route {
            Route::Program(_) => "check that command starts an MCP server on standard input and output",
            Route::Remote(_) => "check that url is a streamable HTTP endpoint, and that headers authorise it",
        };
        let (deadline, mut process) = (Instant::now() + options.start_timeout, None);
        let mut error = loop {
            let late = StartError::new(
                "it did not list its tools in time",
                "check that it is an MCP server, or raise its start_timeout",
            );
            let attempt = tokio::time::timeout_at(deadline, Self::attempt(route, options, fix, &mut process));
            let cause = match attempt.await.unwrap_or(Err(Setback::Other(late))) {
                Ok(session) => return Ok(session),
                Err(Setback::Other(error)) => break error,
                // An older server may die of a request that it does not know, or answer it outside the protocol.
                Err(Setback::Handshake(_)) if options.protocol == Protocol::Auto => {
                    options.protocol = Protocol::Initialize;
                    kill(process.take().as_ref()).await;
                    continue;
                }
                Err(Setback::Handshake(miss)) => match (miss, &process) {
                    (Miss::HungUp | Miss::Unsent(_), Some(process)) => {
                        let ending = timeout(GRACE, process.ending.wait()).await;
                        format!("it {} before it answered", ending.as_deref().unwrap_or("closed the connection"))
                    }
                    (Miss::Unsent(cause), None) => cause,
                    (miss, _) => miss.into_failure().message,
                },
            };
            break StartError::new(cause, fix);
        };
        kill(process.as_ref()).await;
        // The cause may quote the server, and only the log may take more lines.
        error.problem.cause = secrets.excerpt(&error.problem.cause, 1000).replace(char::is_control, " ");
        Err(StartError { log: process.map(|process| process.log.tail(secrets)).unwrap_or_default(), ..error })
    }

    /// After a failure, `process` has the one that it started.
    async fn attempt(
        route: &Route,
        options: Options,
        fix: &str,
        process: &mut Option<Process>,
    ) -> Result<Self, Setback> {
        let transport: Box<dyn Transport> = match route {
            Route::Program(program) => {
                let (child, stdin, stdout) = Process::start(program).map_err(Setback::Other)?;
                Box::new(Pipes::new(process.insert(child), stdin, stdout, options.max_message))
            }
            Route::Remote(remote) => Box::new(http::Client::new(remote.clone(), options.max_message)),
        };
        let (peer, has_tools) = Peer::connect(transport, options.protocol).await.map_err(Setback::Handshake)?;
        let page = |cursor| async { peer.list_tools(cursor).await.map_err(Miss::into_failure) };
        let listing = listing::collect(page, options.max_message);
        let unlisted = |failure| Setback::Other(StartError::new(format!("its tools cannot be listed: {failure}"), fix));
        let tools = match has_tools {
            true => listing.await.map_err(unlisted)?,
            // It need not answer, but some servers have tools that they forget to declare.
            false => timeout(PATIENCE, listing).await.ok().and_then(Result::ok).unwrap_or_default(),
        };
        Ok(Self { tools, peer, process: process.take(), waiting: Default::default(), doubted: Default::default() })
    }

    pub(super) fn instructions(&self) -> Option<&str> {
        self.peer.instructions.as_deref().map(str::trim).filter(|text| !text.is_empty())
    }

    pub(super) fn is_usable(&self) -> bool {
        self.peer.transport.is_usable()
    }

    /// Waits until it is known whether the server is alive.
    pub(super) async fn settled(&self) {
        let _ = self.doubted.subscribe().wait_for(|doubted| !doubted).await;
    }

    /// Makes one call, unless `limit` passes or it is `abandoned` first. `busy` is held until the server knows of that.
    pub(super) async fn call(
        self: Arc<Self>,
        call: &ToolCall,
        limit: Duration,
        abandoned: impl Future<Output = ()>,
        busy: &Busy,
    ) -> Result<Value, Miss> {
        let (began, mut pause) = (Instant::now(), PAUSES[0]);
        let mut ended = pin!(async {
            tokio::select! {
                () = sleep(limit) => format!("the call timed out after {limit:?}"),
                () = abandoned => "the call was cancelled".into(),
            }
        });
        let patience = || limit.saturating_sub(began.elapsed());
        // Whatever becomes of a later request, the server has begun the work.
        let begun = |miss: Miss| {
            let mut failure = miss.into_failure();
            failure.kind = if failure.kind == FailureKind::Definite { failure.kind } else { FailureKind::Unknown };
            Miss::Failed(failure)
        };
        let mut result = self.exchange(self.request(call, None), &mut ended, patience, busy).await?;
        while let Some(state) = results::state_to_return(&result) {
            tokio::select! {
                cause = &mut ended => return Err(Miss::unreadable(cause)),
                () = sleep(pause) => pause = PAUSES[1].min(pause * 2),
            }
            result = self.exchange(self.request(call, Some(state)), &mut ended, patience, busy).await.map_err(begun)?;
        }
        let task = result.get("task").and_then(|task| task.get("taskId")?.as_str()).filter(|_| call.as_task);
        let Some(task) = task else { return Ok(result) };
        let about_task = |method| self.peer.request(method, vec![("taskId", json!(task).to_string())]);
        // The server answers this once the task has ended.
        let outcome = self.exchange(about_task("tasks/result"), &mut ended, patience, busy).await;
        if matches!(outcome, Err(Miss::Failed(Failure { detail: Value::None, .. }))) {
            let (session, cancel, busy) = (self.clone(), about_task("tasks/cancel"), busy.clone());
            tokio::spawn(async move { drop((timeout(PATIENCE, session.peer.transport.send(&cancel)).await, busy)) });
        }
        outcome.map_err(begun)
    }

    /// `state` is what the server asked to have back.
    fn request(&self, call: &ToolCall, state: Option<String>) -> Message<'static> {
        let mut params = vec![("name", json!(call.name).to_string()), ("arguments", call.arguments.clone())];
        params.extend(state.map(|state| ("requestState", json!(state).to_string())));
        params.extend(call.as_task.then(|| ("task", "{}".into())));
        let mut request = self.peer.request("tools/call", params);
        if self.peer.is_stateless {
            request.routing.extend(call.mirrored.iter().cloned().chain([("mcp-name".into(), call.name.to_string())]));
        }
        request
    }

    /// One request and its answer, unless the call has `ended` first.
    async fn exchange(
        self: &Arc<Self>,
        request: Message<'_>,
        ended: impl Future<Output = String>,
        patience: impl Fn() -> Duration,
        busy: &Busy,
    ) -> Result<Value, Miss> {
        let _waiting = self.waiting.subscribe();
        let cause = tokio::select! {
            biased;
            answer = self.peer.transport.send(&request) => return answer,
            cause = ended => cause,
        };
        // A server that takes one call at a time is not hung while that call is within its own limit.
        let patience = patience().max(PATIENCE);
        let examine = self.process.is_some() && !self.doubted.send_replace(true);
        let params = vec![("requestId", json!(request.id).to_string()), ("reason", json!(cause).to_string())];
        let cancel = Message { method: "notifications/cancelled", params, ..Message::default() };
        tokio::spawn(self.clone().give_up(cancel, examine.then_some(patience), busy.clone()));
        Err(Miss::unreadable(cause))
    }

    /// Cancels a request. Given `patience`, it then kills a program that stays silent for that long.
    async fn give_up(self: Arc<Self>, cancel: Message<'static>, patience: Option<Duration>, busy: Busy) {
        // Over stateless HTTP, closing the request's stream has said it.
        if self.process.is_some() || !self.peer.is_stateless {
            let _ = timeout(PATIENCE, self.peer.transport.send(&cancel)).await;
        }
        drop(busy);
        let Some(patience) = patience else { return };
        let silence = async {
            sleep(patience).await;
            self.waiting.closed().await;
        };
        tokio::select! {
            // Unlike `ping`, this exists in every version of the protocol.
            _ = self.peer.list_tools(None) => {}
            () = silence => {
                self.peer.transport.close().await;
                kill(self.process.as_ref()).await;
            }
        }
        self.doubted.send_replace(false);
    }

    pub(super) async fn close(&self) {
        self.peer.transport.close().await;
        if let Some(process) = &self.process {
            process.stop();
            process.ending.wait().await;
        }
    }
}

async fn kill(process: Option<&Process>) {
    if let Some(process) = process {
        process.kill();
        process.ending.wait().await;
    }
}
