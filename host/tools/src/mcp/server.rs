//! A server over its whole life, which may span several sessions.
//!
//! Invariant: at most one session is being opened at a time, and only because a caller needs one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind, RequestSecrets};
use tokio::sync::{oneshot, watch};

use super::process::GRACE;
use super::program::Program;
use super::rpc::Miss;
use super::session::{Route, Session, ToolCall};
use super::{Address, Offer, Options, StartError, executor};
use crate::common::KeyError;
use crate::http::remote::Remote;
use crate::http::secrets::Secrets;
use crate::http::{Field, HttpTools};
use crate::variables::Env;

/// How many end users' sessions a server keeps open.
const MAX_USERS: usize = 64;

type Opening = Shared<BoxFuture<'static, Result<Arc<Session>, StartError>>>;

/// An MCP server. Clones share one connection, which closes when they and the server's tools are all dropped.
#[derive(Clone)]
pub struct Server(Arc<State>);

struct State {
    route: Arc<Route>,
    options: Options,
    secrets: Arc<Secrets>,
    session: Mutex<Option<Opening>>,
    /// The calls that the server has yet to answer, or to hear the cancellation of.
    busy: watch::Sender<()>,
    closed: watch::Sender<bool>,
    /// With this, `route` only lists the tools, and each end user's calls have a session of their own.
    personal: Option<Remote>,
    /// Those, by the digests of their secrets, the last used last.
    users: Mutex<VecDeque<(Option<[u8; 32]>, Server)>>,
}

impl Server {
    /// Describes a server, reading its variables from `env` now. It and the `shared` tools redact each other's secrets.
    pub fn new(address: Address<'_>, options: Options, shared: &mut HttpTools, env: Env<'_>) -> Result<Self, KeyError> {
        let (secrets, mut personal) = (shared.secrets().clone(), None);
        let route = match address {
            Address::Command { words, env: given, cwd, folder } => {
                Route::Program(Program::new(&words, &given, cwd, folder, env, &secrets)?)
            }
            Address::Url { url, headers, list_headers } => {
                let mut remote = |key, headers| {
                    let at = |field| if field == Field::Request { "url" } else { key };
                    Remote::new(url, headers, shared, env)
                        .map_err(|error| KeyError::new(at(error.field), error.problem))
                };
                let mut listing = remote("headers", &headers)?;
                if listing.is_personal() {
                    personal = Some(std::mem::replace(&mut listing, remote("list_headers", &list_headers)?));
                }
                if listing.is_personal() {
                    let problem =
                        ("its tools are listed before any request has a secret", "keep request secrets to headers");
                    return Err(KeyError::new("url", problem));
                }
                Route::Remote(listing.into())
            }
        };
        Ok(Self::of(route, options, secrets, personal))
    }

    fn of(route: Route, options: Options, secrets: Arc<Secrets>, personal: Option<Remote>) -> Self {
        let (session, busy, closed, users) = Default::default();
        Self(Arc::new(State { route: Arc::new(route), options, secrets, session, busy, closed, personal, users }))
    }

    /// The server as a run with these secrets reaches it.
    pub(super) fn for_run(&self, own: &RequestSecrets) -> Result<Self, Failure> {
        let Some(personal) = self.0.personal.as_ref().filter(|_| !*self.0.closed.borrow()) else {
            return Ok(self.clone());
        };
        let (users, digest) = (&mut *self.0.users.lock(), own.digest().copied());
        let server = match users.iter().position(|(other, _)| *other == digest).and_then(|at| users.remove(at)) {
            Some((_, known)) => known,
            None => {
                let (remote, secrets) = personal.for_user(own)?;
                Self::of(Route::Remote(remote.into()), self.0.options, secrets, None)
            }
        };
        users.push_back((digest, server.clone()));
        users.drain(..users.len().saturating_sub(MAX_USERS));
        Ok(server)
    }

    /// Starts or reaches the server, and gives its tools. Any executor can await it.
    pub async fn connect(&self) -> Result<Vec<Offer>, StartError> {
        let session = self.session().await?;
        let instructions = session.instructions().map(|text| self.secrets().excerpt(text, text.len()).into());
        Ok(session.tools.iter().map(|tool| Offer::new(self.clone(), tool.clone(), instructions.clone())).collect())
    }

    /// Cancels the calls under way, and ends the session and the server's processes. Later calls fail.
    /// Any executor can await it, and it takes at most a few seconds.
    pub async fn close(&self) {
        self.0.closed.send_replace(true);
        let users = std::mem::take(&mut *self.0.users.lock());
        futures::future::join_all(users.iter().map(|(_, user)| Box::pin(user.close()))).await;
        let (Some(opening), Ok(executor)) = (self.0.session.lock().clone(), executor()) else { return };
        let busy = self.0.busy.clone();
        let closing = async move {
            let _ = tokio::time::timeout(GRACE, busy.closed()).await;
            if let Ok(session) = opening.await {
                session.close().await;
            }
        };
        let _ = executor.spawn(closing).await;
    }

    pub(super) fn provider(&self) -> String {
        format!("server {:p}", self.0)
    }

    pub(super) fn secrets(&self) -> &Arc<Secrets> {
        &self.0.secrets
    }

    /// Makes a call once, and gives what `finish` makes of its outcome. Dropping the future cancels the request.
    pub(super) async fn call(
        &self,
        call: ToolCall,
        limit: Duration,
        finish: impl FnOnce(Result<Value, Failure>, &Arc<Secrets>) -> Result<Value, Failure> + Send + 'static,
    ) -> Result<Value, Failure> {
        let unavailable =
            |error: StartError| Miss::Unsent(format!("the server is unavailable: {}", error.problem.cause));
        let (server, busy, (mut answer, answered)) = (self.clone(), self.0.busy.subscribe(), oneshot::channel());
        executor().map_err(|error| unavailable(error).into_failure())?.spawn(async move {
            let mut attempt = async || {
                let session = tokio::select! {
                    biased;
                    () = answer.closed() => return Err(Miss::HungUp),
                    session = server.session() => session.map_err(unavailable)?,
                };
                let abandoned = async {
                    tokio::select! {
                        () = answer.closed() => {}
                        () = closing(server.0.closed.subscribe()) => {}
                    }
                };
                session.call(&call, limit, abandoned, &busy).await
            };
            let outcome = match attempt().await {
                Err(Miss::Expired) => attempt().await,
                outcome => outcome,
            };
            drop(busy);
            let _ = answer.send(finish(outcome.map_err(Miss::into_failure), server.secrets()));
        });
        answered.await.unwrap_or_else(|_| Err(Failure::new(FailureKind::Unknown, "the server's answer was lost")))
    }

    /// The present session, or a new one if that has ended.
    async fn session(&self) -> Result<Arc<Session>, StartError> {
        let session = self.opening()?.await?;
        session.settled().await;
        self.opening()?.await
    }

    fn opening(&self) -> Result<Opening, StartError> {
        let closed = || StartError::new("it has been disconnected", "load the configuration again");
        let mut slot = self.0.session.lock();
        if *self.0.closed.borrow() {
            return Err(closed());
        }
        // An attempt that nobody waited for has an outcome only once it is polled.
        let lives = |opening: &Opening| match opening.clone().now_or_never() {
            Some(outcome) => outcome.is_ok_and(|session| session.is_usable()),
            None => true,
        };
        if let Some(opening) = slot.clone().filter(lives) {
            return Ok(opening);
        }
        let State { route, options, secrets, .. } = &*self.0;
        let (route, options, secrets, ended) = (route.clone(), *options, secrets.clone(), self.0.closed.subscribe());
        let task = executor()?.spawn(async move {
            tokio::select! {
                session = Session::open(&route, options, &secrets) => session.map(Arc::new),
                () = closing(ended) => Err(closed()),
            }
        });
        Ok(slot.insert(task.map(move |outcome| outcome.unwrap_or_else(|_| Err(closed()))).boxed().shared()).clone())
    }
}

/// Completes when the server is closed or dropped.
async fn closing(mut closed: watch::Receiver<bool>) {
    let _ = closed.wait_for(|closed| *closed).await;
}
