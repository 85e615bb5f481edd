//! A run before it starts. Extensions add builder methods of their own, and `lifecycle` makes it a future.

use std::any::Any;
use std::io;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use pysolate_abi::Value;
use pysolate_contract::Limits;
use pysolate_jobs::{Caller, EffectLog, Proposal};
use pysolate_sandbox::Reader;
use tokio::io::AsyncRead;

use crate::options::{Optimizations, Options, Plm};
use crate::tenant::Tenant;

/// A program's text.
pub enum Source {
    /// All of it.
    Whole(Vec<u8>),
    /// Its chunks, as they are written.
    Stream(BoxStream<'static, io::Result<Vec<u8>>>),
}

/// One run of one program. It starts when it is awaited, and dropping that future stops everything that it started.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run {
    pub(crate) source: Source,
    pub(crate) options: Options,
    pub(crate) id: Option<String>,
    pub(crate) stdin: Option<Reader>,
    /// Standard input that is all there, which a suspension therefore can keep.
    pub(crate) input: Vec<u8>,
    pub(crate) caller: Caller,
    /// The patterns of the tools that it keeps, if it is not to have all.
    pub(crate) only: Option<Vec<String>>,
    pub(crate) cancel: Option<BoxFuture<'static, ()>>,
    /// Dropped as soon as the run has ended or is dropped.
    pub(crate) held: Option<Box<dyn Send>>,
    /// What has been asked of extensions, with one value of each type.
    requests: Vec<Box<dyn Any + Send>>,
}

impl Run {
    #[doc(hidden)]
    pub fn new(tenant: Arc<Tenant>, source: Source) -> Self {
        let (id, stdin, input, caller, only, cancel, held, requests) = Default::default();
        Self { source, options: Options::new(tenant), id, stdin, input, caller, only, cancel, held, requests }
    }

    pub(crate) fn take_request<T: Any>(&mut self) -> Option<T> {
        self.requests.extract_if(.., |request| request.is::<T>()).next()?.downcast().ok().map(|request| *request)
    }

    /// Adds a request, or changes the one of its type.
    pub(crate) fn request<T: Any + Default + Send>(&mut self, change: impl FnOnce(&mut T)) {
        let mut request = self.take_request().unwrap_or_default();
        change(&mut request);
        self.requests.push(Box::new(request));
    }

    /// The program's name in tracebacks, `__file__` and `sys.argv[0]`. The default is `main.py`.
    pub fn filename(mut self, name: impl Into<String>) -> Self {
        self.options.filename = Some(name.into());
        self
    }

    /// `sys.argv[1:]`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.args = args.into_iter().map(Into::into).collect();
        self
    }

    /// The program's global `inputs`. The default is an empty dict.
    pub fn inputs(mut self, inputs: Value) -> Self {
        self.options.inputs = Some(inputs);
        self
    }

    /// Limits for this run, in place of the runtime's.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// Tells messages what your users call a limit, given its key under `[limits]`: they end in "raise it with NAME".
    /// The default names the field of [`Limits`]. What the program itself is told never depends on this, so that a
    /// recording replays anywhere.
    pub fn limit_names(mut self, name: fn(&str) -> String) -> Self {
        self.options.limit_names = name;
        self
    }

    /// How much may start early.
    pub fn plm(mut self, mode: Plm) -> Self {
        self.options.plm = mode;
        self
    }

    /// Turns single optimisations off.
    pub fn optimizations(mut self, optimizations: Optimizations) -> Self {
        self.options.optimizations = optimizations;
        self
    }

    /// The program's standard input, read only when it asks. The default is empty.
    pub fn stdin(mut self, reader: impl AsyncRead + Send + 'static) -> Self {
        self.stdin = Some(Box::pin(reader));
        self
    }

    /// The same, from bytes. What a suspended cell has not read of them is kept for it.
    pub fn stdin_bytes(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// Its id, in its result and its span. The default is random.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Leaves it only these of the runtime's tools, each given by its name or as `GROUP.*`.
    pub fn only_tools(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// Its end user's credentials, by name. Tools find them in [`Call::secrets`](pysolate_contract::Call), and only
    /// runs with the same ones share results.
    pub fn secrets(mut self, secrets: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.caller.secrets = secrets.into_iter().collect();
        self
    }

    /// Has each effect noted before it is sent. [`State::interrupted_by`](crate::State::interrupted_by) takes the notes
    /// of a cell that was cut off. A session keeps its own.
    pub fn effect_log(mut self, log: Arc<dyn EffectLog>) -> Self {
        self.caller.effect_log = Some(log);
        self
    }

    /// Has the hook of [`approve`](Self::approve) stand for the person even in a cell, which is then not suspended.
    pub fn approve_in_place(mut self) -> Self {
        self.caller.approves_in_place = true;
        self
    }

    /// Asks `hook` before each call of a tool that is not a silent read, or that needs approval. A refusal raises
    /// `ToolError` with the reason. The wait counts against `approval_timeout`, and not against the run's time limit.
    pub fn approve<F>(mut self, hook: impl Fn(Proposal) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.caller.approver = Some(Box::new(move |proposal| hook(proposal).boxed()));
        self
    }

    /// A value for this run's tools, such as who is asking. They find it in [`Call::context`](pysolate_contract::Call).
    /// A result that depends on it must not be shared between runs.
    pub fn context(mut self, context: impl Any + Send + Sync) -> Self {
        self.caller.context = Some(Arc::new(context));
        self
    }

    /// Whether the result holds the program's output and its last expression's value. The default is true.
    pub fn capture(mut self, capture: bool) -> Self {
        self.options.capture = capture;
        self
    }

    /// Makes the overlays' changes in their real folders if the run ends `ok`, and else drops them, as is the default.
    /// A commit that fails turns the status to `error`. A replay never commits.
    pub fn commit_overlays(mut self) -> Self {
        self.options.commit = true;
        self
    }

    /// Cancels the run when `signal` completes. Unlike dropping the run, this still gives a result.
    pub fn cancel_on(mut self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.cancel = Some(signal.boxed());
        self
    }
}

/// An id that nothing else has, in 32 hexadecimal digits.
pub fn random_id() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
