//! The trait that a capability implements.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pysolate_abi::Value;

use crate::{Arguments, RequestSecrets, Tally};

/// A capability that the Host offers to programs.
///
/// Only [`call`](Self::call) is required. The Host cancels work by dropping its future, applies the tool's timeout
/// and concurrency, and turns a panic into a failure. No method may block its thread.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// Makes one physical call.
    async fn call(&self, call: &Call) -> Result<Reply, Failure>;

    /// Which of the optional methods are implemented. A contract that needs a missing one is refused.
    fn hooks(&self) -> Hooks {
        Hooks::default()
    }

    /// Checks whether `version`, from an earlier reply to the same call, is still current.
    async fn validate(&self, _call: &Call, _version: &str) -> Result<Validation, Failure> {
        Ok(Validation::Stale)
    }

    /// Names the present state of the world. A run's calls then carry that name in [`Call::snapshot`].
    async fn snapshot(&self) -> Result<String, Failure> {
        Err(Failure::definite("this tool has no snapshots"))
    }

    /// Names the world that [`Self::snapshot`] describes. In one run, tools that give the same name share a snapshot.
    fn snapshot_group(&self) -> Option<&str> {
        None
    }

    /// Names the service behind the tool. Tools that give the same name are taken to share a rate limit.
    fn provider(&self) -> Option<String> {
        None
    }

    /// Does the silent part of an effect. Dropping what it returns must abort the effect and leave no trace.
    async fn stage(&self, _call: &Call) -> Result<Box<dyn Staged>, Failure> {
        Err(Failure::definite("this tool cannot be staged"))
    }

    /// Readies a connection for a call that is about to come. It must send no request.
    async fn warm(&self) {}

    /// Whether a session's caller executes it.
    #[doc(hidden)]
    fn is_client(&self) -> bool {
        false
    }
}

/// In a session, its calls never come here.
pub(crate) struct Client;

#[async_trait]
impl Tool for Client {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        Err(Failure::definite("a client tool needs a session, in which the cell can wait for its answer"))
    }

    fn is_client(&self) -> bool {
        true
    }
}

/// An effect that is ready to publish. Dropping it aborts the effect.
#[async_trait]
pub trait Staged: Send + 'static {
    /// Publishes the effect.
    async fn commit(self: Box<Self>) -> Result<Reply, Failure>;
}

/// The optional methods that a [`Tool`] implements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hooks {
    /// [`Tool::validate`].
    pub validate: bool,
    /// [`Tool::snapshot`].
    pub snapshot: bool,
    /// [`Tool::stage`].
    pub stage: bool,
    /// [`Tool::warm`].
    pub warm: bool,
}

/// One physical call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The arguments, bound to the tool's parameter names.
    pub args: Arguments,
    /// The snapshot to read from, under a `snapshot` contract.
    pub snapshot: Option<String>,
    /// The largest result that the run accepts. A tool that reads a stream should stop past this many bytes.
    pub max_result_bytes: u64,
    /// The run's counters, for a tool that bounds its own effects. Early work must not charge them.
    pub tally: Tally,
    /// What the run's embedder gave it for its tools. Shared work has that of the run that started it.
    pub context: Option<Arc<dyn Any + Send + Sync>>,
    /// The credentials of the run's end user.
    pub secrets: RequestSecrets,
    /// What a silent read's result may take of the Host's memory.
    #[doc(hidden)]
    pub allowance: Option<Arc<dyn Allowance>>,
}

/// Bounds the memory of a run's results while they arrive.
#[async_trait]
pub trait Allowance: Send + Sync + std::fmt::Debug {
    /// Waits until this result may take so many bytes. One that the program has asked for never waits.
    async fn reserve(&self, bytes: u64);

    /// Waits until the run has no other large result as a [`Value`], which takes many times the size of its text.
    async fn take_turn(&self);
}

impl Call {
    /// A call bound to no snapshot, with counters of its own.
    pub fn new(args: Arguments, max_result_bytes: u64) -> Self {
        Self {
            args,
            snapshot: None,
            max_result_bytes,
            tally: Tally::default(),
            context: None,
            secrets: RequestSecrets::default(),
            allowance: None,
        }
    }
}

/// A tool's result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// What the program receives.
    pub value: Value,
    /// The version that [`Tool::validate`] can check later.
    pub version: Option<String>,
    /// It is the recorded result of a tool that ended its run.
    #[doc(hidden)]
    pub ends_run: bool,
}

impl Reply {
    /// A result with no version.
    pub fn new(value: impl Into<Value>) -> Self {
        Self { value: value.into(), version: None, ends_run: false }
    }

    /// Attaches a version.
    #[must_use]
    pub fn versioned(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }
}

/// The answer to a version check.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Validation {
    /// The version is still current.
    Confirmed,
    /// It is not, and the check brought the current result.
    Replaced(Reply),
    /// It is not, or the tool cannot tell.
    Stale,
}

/// What a failure says about trying again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The provider gave a final answer, such as "not found".
    Definite,
    /// The call had no effect, and might succeed another time.
    Transient,
    /// The provider asked for fewer calls. The call had no effect.
    Throttled,
    /// The call may or may not have had its effect.
    Unknown,
    /// The arguments do not fit, so nothing was done. The program gets a `TypeError`.
    Invalid,
}

impl FailureKind {
    /// Its name in `ToolError.kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Definite => "definite",
            Self::Transient => "transient",
            Self::Throttled => "throttled",
            Self::Unknown => "unknown",
            Self::Invalid => "invalid",
        }
    }

    /// The kind with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        let kinds = [Self::Definite, Self::Transient, Self::Throttled, Self::Unknown, Self::Invalid];
        kinds.into_iter().find(|kind| kind.name() == name)
    }
}

/// A limit of the Host's that a call ran into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallLimit {
    /// [`Call::max_result_bytes`].
    Result,
    /// One that the tool keeps for each run.
    Tool,
    /// The wait for a person.
    Approval,
}

/// A failed call. The program sees its message and detail, so neither may hold a secret or a Host internal.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Failure {
    /// What it says about trying again.
    pub kind: FailureKind,
    /// The text of the `ToolError`.
    pub message: String,
    /// `ToolError.detail`.
    pub detail: Value,
    /// The version that [`Tool::validate`] can check later.
    pub version: Option<String>,
    /// How long a provider that throttled the call asked to be left alone.
    pub retry_after: Option<Duration>,
    /// With this, the run stops: a program could take an exception for the provider's answer.
    #[doc(hidden)]
    pub limit: Option<CallLimit>,
}

impl Failure {
    /// A failure with no detail.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), detail: Value::None, version: None, retry_after: None, limit: None }
    }

    /// A final answer.
    pub fn definite(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Definite, message)
    }

    /// The failure for a result past [`Call::max_result_bytes`]. It stops the run.
    pub fn too_large(limit: u64) -> Self {
        Self { limit: Some(CallLimit::Result), ..Self::definite(format!("the result is larger than {limit} bytes")) }
    }

    /// The failure for a call past a limit that the tool keeps in [`Call::tally`]. It stops the run.
    pub fn over_limit(message: impl Into<String>) -> Self {
        Self { limit: Some(CallLimit::Tool), ..Self::definite(message) }
    }

    /// Whether the provider wants fewer calls.
    #[doc(hidden)]
    pub fn asks_for_pause(&self) -> bool {
        self.kind == FailureKind::Throttled || self.retry_after.is_some()
    }

    /// Attaches structured detail.
    #[must_use]
    pub fn with_detail(self, detail: Value) -> Self {
        Self { detail, ..self }
    }
}
