//! One run, driven by the calling thread or else by the executor.
//!
//! Invariant: only [`Run::seal`] ends a streamed source cleanly. Dropping the run stops it.

use std::future::pending;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use futures::{FutureExt, stream};
use pyo3::prelude::*;
use pysolate::{Answer, RunResult};
use tokio::sync::{mpsc, oneshot};

use crate::family::Family;
use crate::mailbox::{Message, Recipient};
use crate::outcome::Outcome;
use crate::process::{Shared, Unforked};
use crate::runtime::{self, Runtime};
use crate::session::Session;
use crate::tool::Caller;
use crate::{config_error, error, gil, library_error, lock, values};

/// How many events may wait for Python, and cross to it at once.
const EVENTS: usize = 64;

type Running = BoxFuture<'static, Result<RunResult, pysolate::Error>>;

#[pyclass(frozen, module = "pysolate._native")]
pub struct Run {
    shared: &'static Shared,
    host: Recipient,
    state: Unforked<Mutex<State>>,
}

struct State {
    running: Option<Running>,
    /// Dropping it cancels the run.
    cancel: Option<oneshot::Sender<()>>,
    /// Sending `None` is the seal.
    source: Option<mpsc::UnboundedSender<Option<Vec<u8>>>>,
    /// How much more source is within the limit, which bounds what is queued.
    room: u64,
}

/// The keywords of `Runtime.run` that are rarely given.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Extras<'py> {
    limits: Option<Bound<'py, PyAny>>,
    /// With these, it resumes its session's cell.
    answers: Option<Bound<'py, PyAny>>,
    tools: Option<Vec<String>>,
    filename: Option<String>,
    args: Vec<String>,
    stdin: Bound<'py, pyo3::types::PyBytes>,
    commit: bool,
    family: Option<PyRef<'py, Family>>,
    approvers: usize,
    listens: bool,
}

/// A source that never ends without its seal. The run is cancelled when its sender goes.
fn chunks(receiver: mpsc::UnboundedReceiver<Option<Vec<u8>>>) -> impl stream::Stream<Item = io::Result<Vec<u8>>> {
    stream::unfold(receiver, |mut receiver| async {
        let Some(chunk) = receiver.recv().await else { return pending().await };
        Some((Ok(chunk?), receiver))
    })
}

/// The run, with its events handed to Python in order, and all before its result.
fn listened(run: pysolate::Run, shared: &'static Shared, host: Recipient) -> Running {
    let (sender, mut receiver) = mpsc::channel(EVENTS);
    let forward = async move {
        let mut events = Vec::new();
        while receiver.recv_many(&mut events, EVENTS).await > 0 {
            if shared.mailbox.ask(host.clone(), Message::Events(std::mem::take(&mut events)), None).await.is_err() {
                break;
            }
        }
    };
    futures::future::join(run.events(sender).into_future(), forward).map(|(result, ())| result).boxed()
}

#[pymethods]
impl Run {
    /// With no `source`, it waits to be fed.
    #[new]
    fn new(
        runtime: &Runtime,
        session: Option<&Session>,
        host: Py<PyAny>,
        source: Option<&[u8]>,
        inputs: Option<&Bound<'_, PyAny>>,
        plm: &str,
        extras: Extras<'_>,
    ) -> PyResult<Self> {
        if gil::is_exiting() {
            return Err(error("the interpreter is exiting; run the program before that"));
        }
        let (shared, runtime, host) = (runtime.shared, runtime.open()?, Arc::new(host));
        let session = session.map(|session| session.0.get()).transpose()?;
        let (mut run, source) = match source {
            _ if let Some((session, answers)) = session.zip(extras.answers.as_ref()) => {
                let answers =
                    values::from_python(answers, runtime.limits().memory).map_err(|it| it.raise("the answers"))?;
                (session.resume(Answer::read_all(answers).map_err(library_error)?), None)
            }
            Some(source) => (session.map_or_else(|| runtime.run(source), |session| session.run(source)), None),
            None => {
                let (sender, receiver) = mpsc::unbounded_channel();
                let chunks = chunks(receiver);
                (
                    if let Some(session) = session { session.stream(chunks) } else { runtime.stream(chunks) },
                    Some(sender),
                )
            }
        };
        run = run.limit_names(|key| format!("`limits[{key:?}]`"));
        let mut limits = runtime.limits();
        if let Some(keys) = &extras.limits {
            limits = runtime::adjusted(limits, keys)?;
            run = run.limits(limits.clone());
        }
        if let Some(inputs) = inputs {
            run = run.inputs(values::from_python(inputs, limits.memory).map_err(|unfit| unfit.raise("inputs"))?);
        }
        if let Some(filename) = extras.filename {
            run = run.filename(filename);
        }
        if let Some(tools) = extras.tools {
            run = run.only_tools(tools);
        }
        if extras.commit {
            run = run.commit_overlays();
        }
        if extras.approvers > 0 {
            let (host, approvers) = (host.clone(), extras.approvers);
            run = run.approve(move |proposal| {
                let host = host.clone();
                async move {
                    for hook in 0..approvers {
                        let asking = shared.mailbox.ask(host.clone(), Message::Approve(proposal.clone(), hook), None);
                        asking.await.map_err(|refusal| refusal.message)?;
                    }
                    Ok(())
                }
            });
        }
        let (cancel, cancelled) = oneshot::channel();
        let caller = Caller { mailbox: &shared.mailbox, host: host.clone() };
        run = run
            .plm(plm.parse().map_err(config_error)?)
            .args(extras.args)
            .stdin_bytes(extras.stdin.as_bytes())
            .context(caller)
            .cancel_on(cancelled.map(drop));
        if let Some(family) = extras.family {
            run = family.0.get()?.member(run).map_err(error)?;
        }
        let running = if extras.listens { listened(run, shared, host.clone()) } else { run.into_future() };
        let state = State { running: Some(running), cancel: Some(cancel), source, room: limits.source };
        Ok(Self { shared, host, state: Unforked::new(state.into()) })
    }

    /// Runs on this thread. If `briefly`, it soon returns nothing, so that Python can handle signals.
    fn drive(&self, py: Python<'_>, briefly: bool) -> PyResult<Option<Outcome>> {
        let mut running = self.take()?;
        let slice = async {
            tokio::select! {
                biased;
                result = &mut running => Some(result),
                () = async { tokio::time::sleep(gil::SIGNAL_INTERVAL).await }, if briefly => None,
            }
        };
        let Some(result) = gil::released(py, || self.shared.executor.block_on(slice)) else {
            lock(self.state.get()?).running = Some(running);
            return Ok(None);
        };
        result.map(|result| Some(Outcome(result))).map_err(library_error)
    }

    /// Runs on the executor, and leaves the result as a message.
    fn start(&self) -> PyResult<()> {
        let (running, shared, host) = (AssertUnwindSafe(self.take()?), self.shared, self.host.clone());
        shared.executor.spawn(async move {
            let crashed = |_| Err(pysolate::Error::Engine("the run crashed".into()));
            shared.mailbox.tell(host, Message::Finish(running.catch_unwind().await.unwrap_or_else(crashed).into()));
        });
        Ok(())
    }

    /// Adds to the source, and says whether the run wants more.
    fn feed(&self, chunk: &[u8]) -> PyResult<bool> {
        let state = &mut *lock(self.state.get()?);
        let Some(source) = &state.source else { return Ok(false) };
        let sent = if chunk.is_empty() { !source.is_closed() } else { source.send(Some(chunk.to_vec())).is_ok() };
        match state.room.checked_sub(chunk.len() as u64) {
            Some(room) if sent => state.room = room,
            _ => state.source = None,
        }
        Ok(state.source.is_some())
    }

    fn seal(&self) -> PyResult<()> {
        if let Some(source) = lock(self.state.get()?).source.take() {
            let _unless_it_has_ended = source.send(None);
        }
        Ok(())
    }

    /// Cancels a run that was started, and drops one that was driven.
    fn stop(&self) {
        let Ok(state) = self.state.get() else { return };
        let _entered = self.shared.executor.enter();
        let state = &mut *lock(state);
        (state.cancel, state.source, state.running) = (None, None, None);
    }
}

impl Run {
    fn take(&self) -> PyResult<Running> {
        lock(self.state.get()?).running.take().ok_or_else(|| error("the run is under way or has ended"))
    }
}
