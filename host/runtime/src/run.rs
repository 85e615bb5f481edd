//! A run before it starts: what it is given, and how it is observed.

use std::any::Any;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use pysolate_abi::Value;
use pysolate_config::Limits;
use pysolate_jobs::{Approver, Proposal};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use crate::prepared::Member;
use crate::source::Source;
use crate::tenant::Tenant;
use crate::wasi::{Reader, Writer};
use crate::{Error, Event, Recording, RunResult, execute};

/// How much may start early. No mode changes what a program can observe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plm {
    /// Plain calls, each at its call site.
    Off,
    /// Calls that the source and the plan reveal.
    Static,
    /// Those, and the calls that a scout finds by running the program ahead.
    #[default]
    Full,
}

/// Switches for measuring each optimisation by itself. All are on by default, and [`Plm::Off`] turns all off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Optimizations {
    /// Start calls while the source is still arriving.
    pub streaming: bool,
    /// Start calls ahead of the running program.
    pub hoisting: bool,
    /// Collect a `total` tool's result after the computation that follows its call.
    pub sinking: bool,
    /// Start `budgeted` calls that may not be reached.
    pub speculation: bool,
    /// Time a leased call so that its lease holds at the call site.
    pub just_in_time: bool,
    /// Put the calls that the program waits for ahead of early work.
    pub promotion: bool,
    /// Let equal calls share work, where their contract allows.
    pub sharing: bool,
}

impl Optimizations {
    pub(crate) fn all(on: bool) -> Self {
        Self { streaming: on, hoisting: on, sinking: on, speculation: on, just_in_time: on, promotion: on, sharing: on }
    }
}

impl Default for Optimizations {
    fn default() -> Self {
        Self::all(true)
    }
}

/// One run of one program. It starts when it is awaited, and dropping that future stops everything that it started.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run {
    pub(crate) source: Source,
    pub(crate) settings: Settings,
    pub(crate) stdin: Option<Reader>,
    pub(crate) writers: [Option<Writer>; 2],
    pub(crate) events: Option<mpsc::Sender<Event>>,
    pub(crate) approver: Option<Approver>,
    pub(crate) context: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) cancel: Option<BoxFuture<'static, ()>>,
    pub(crate) replay: Option<Recording>,
}

pub(crate) struct Settings {
    pub tenant: Arc<Tenant>,
    pub limits: Limits,
    pub limit_names: fn(&str) -> String,
    pub filename: Option<String>,
    pub args: Vec<String>,
    pub inputs: Option<Value>,
    pub plm: Plm,
    pub optimizations: Optimizations,
    pub capture: bool,
    pub record: bool,
    pub commit: bool,
    pub member: Option<Member>,
}

impl Run {
    pub(crate) fn new(tenant: Arc<Tenant>, source: Source) -> Self {
        let settings = Settings {
            limits: tenant.limits.clone(),
            limit_names: |key| format!("`Limits::{key}`"),
            tenant,
            filename: None,
            args: Vec::new(),
            inputs: None,
            plm: Plm::default(),
            optimizations: Optimizations::default(),
            capture: true,
            record: false,
            commit: false,
            member: None,
        };
        Self {
            source,
            settings,
            stdin: None,
            writers: [None, None],
            events: None,
            approver: None,
            context: None,
            cancel: None,
            replay: None,
        }
    }

    /// The program's name in tracebacks, `__file__` and `sys.argv[0]`. The default is `main.py`.
    pub fn filename(mut self, name: impl Into<String>) -> Self {
        self.settings.filename = Some(name.into());
        self
    }

    /// `sys.argv[1:]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.args = args.into_iter().map(Into::into).collect();
        self
    }

    /// The program's global `inputs`. The default is an empty dict.
    pub fn inputs(mut self, inputs: Value) -> Self {
        self.settings.inputs = Some(inputs);
        self
    }

    /// Limits for this run, in place of the runtime's.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Tells messages what your users call a limit, given its key under `[limits]`: they end in "raise it with NAME".
    /// The default names the field of [`Limits`]. What the program itself is told never depends on this, so that a
    /// recording replays anywhere.
    pub fn limit_names(mut self, name: fn(&str) -> String) -> Self {
        self.settings.limit_names = name;
        self
    }

    /// How much may start early.
    pub fn plm(mut self, mode: Plm) -> Self {
        self.settings.plm = mode;
        self
    }

    /// Turns single optimisations off.
    pub fn optimizations(mut self, optimizations: Optimizations) -> Self {
        self.settings.optimizations = optimizations;
        self
    }

    /// The program's standard input, read only when it asks. The default is empty.
    pub fn stdin(mut self, reader: impl AsyncRead + Send + 'static) -> Self {
        self.stdin = Some(Box::pin(reader));
        self
    }

    /// Receives the program's standard output as it is written.
    pub fn stdout(mut self, writer: impl AsyncWrite + Send + 'static) -> Self {
        self.writers[0] = Some(Box::pin(writer));
        self
    }

    /// Receives the program's standard error as it is written.
    pub fn stderr(mut self, writer: impl AsyncWrite + Send + 'static) -> Self {
        self.writers[1] = Some(Box::pin(writer));
        self
    }

    /// Receives the run's events as they happen. Poll the receiver while awaiting the run: the run waits for a slow
    /// one. After the program's end it waits as long as its time limit again, and then drops the events that are left.
    /// Dropping the receiver does not stop the run.
    pub fn events(mut self, sender: mpsc::Sender<Event>) -> Self {
        self.events = Some(sender);
        self
    }

    /// Asks `hook` at each call of a tool that is not a silent read, before the effect is sent or committed.
    /// A refusal raises `ToolError` with the reason. The wait counts against the run's time limit.
    pub fn approve<F>(mut self, hook: impl Fn(Proposal) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.approver = Some(Box::new(move |proposal| hook(proposal).boxed()));
        self
    }

    /// A value for this run's tools, such as who is asking. They find it in [`Call::context`](crate::tool::Call).
    /// A result that depends on it must not be shared between runs.
    pub fn context(mut self, context: impl Any + Send + Sync) -> Self {
        self.context = Some(Arc::new(context));
        self
    }

    /// Whether the result holds the program's output and its last expression's value. The default is true.
    pub fn capture(mut self, capture: bool) -> Self {
        self.settings.capture = capture;
        self
    }

    /// Keeps all that reaches the program, for [`RunResult::recording`].
    pub fn record(mut self) -> Self {
        self.settings.record = true;
        self
    }

    /// Makes the overlays' changes in their real folders if the run ends `ok`, and else drops them, as is the default.
    /// A commit that fails turns the status to `error`. A replay never commits.
    pub fn commit_overlays(mut self) -> Self {
        self.settings.commit = true;
        self
    }

    /// Repeats a recorded run, with the recording in place of tools, files, input, clocks and randomness.
    /// The first thing that the program does differently ends the run with [`Error::Mismatch`].
    pub fn replay(mut self, recording: Recording) -> Self {
        self.replay = Some(recording);
        self
    }

    /// Cancels the run when `signal` completes. Unlike dropping the run, this still gives a result.
    pub fn cancel_on(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.cancel = Some(signal.boxed());
        self
    }
}

impl IntoFuture for Run {
    type Output = Result<RunResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        execute::execute(self).boxed()
    }
}
