//! Tools, mounts and limits, ready to run programs.

use std::io;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use pysolate_abi::ToolId;
use pysolate_contract::Limits;
use pysolate_jobs::Broker;
use pysolate_packages::Engine;
use pysolate_plan::Explanation;
use pysolate_runtime::{Advice, Error, Reloaded, Run, RunResult, Source, Tenant};

use crate::settings::{self, Config};

/// One tenant's authority. Its runs share tool slots, plans and shared results with each other, and with no other
/// `Runtime`. Cloning it is cheap, and the clones are the same tenant.
#[derive(Clone)]
pub struct Runtime(Arc<State>);

struct State {
    tenant: Mutex<Arc<Tenant>>,
    /// Held while authority changes. A new run never waits for it.
    changing: Mutex<()>,
}

impl Runtime {
    /// Checks a configuration, and grants all of its tools.
    pub fn new(engine: &Engine, config: Config) -> Result<Self, Error> {
        let tenant = Arc::new(Tenant::new(engine.images(), settings::of(config)?)?);
        Ok(Self(Arc::new(State { tenant: tenant.into(), changing: Mutex::default() })))
    }

    /// A run of a whole program. Await it, within a tokio runtime that has timers.
    pub fn run(&self, source: impl Into<Vec<u8>>) -> Run {
        Run::new(self.tenant(), Source::Whole(source.into()))
    }

    /// A run of a program that is still being written. Chunks may be cut anywhere, and calls start as their
    /// statements close. The end of the stream is the seal; an error in it ends the run before any Python runs.
    pub fn stream<C: Into<Vec<u8>>>(&self, chunks: impl Stream<Item = io::Result<C>> + Send + 'static) -> Run {
        Run::new(self.tenant(), Source::Stream(chunks.map(|chunk| chunk.map(Into::into)).boxed()))
    }

    /// Withdraws a tool, also from runs under way. Its early work stops, and its calls raise `ToolError`.
    pub fn revoke(&self, tool: &str) -> Result<(), Error> {
        self.change(tool, Broker::revoke)
    }

    /// Grants a revoked tool again, or renews its grant. Early work from before is dropped as its contract's
    /// `authority` says.
    pub fn grant(&self, tool: &str) -> Result<(), Error> {
        self.change(tool, Broker::grant)
    }

    /// Replaces the configuration, and drops only the plans and shared results that depend on what changed.
    /// After an error, nothing has changed.
    ///
    /// A run that was made before keeps its limits, and gains nothing. It loses a tool that is gone, or whose
    /// parameters or effects differ; calls any other changed tool in its new form, never early; and is cancelled if
    /// one of its mounts is gone or changed. A revoked tool stays revoked.
    pub fn reload(&self, config: Config) -> Result<Reloaded, Error> {
        let _changing = self.0.changing.lock();
        let previous = self.tenant();
        let (next, reloaded) = previous.succeed(settings::of(config)?)?;
        *self.0.tenant.lock() = Arc::new(next);
        Ok(reloaded)
    }

    /// The changes to contracts that would have made one of its runs quicker. That run must have been
    /// [recorded](Run::record). It is replayed under each change, so no tool is called.
    pub async fn advise(&self, result: &RunResult) -> Result<Advice, Error> {
        self.tenant().advise(result).await
    }

    /// The limits that a new run gets.
    pub fn limits(&self) -> Limits {
        self.tenant().limits.clone()
    }

    #[doc(hidden)]
    pub fn tenant(&self) -> Arc<Tenant> {
        self.0.tenant.lock().clone()
    }

    fn change(&self, tool: &str, change: fn(&Broker, ToolId)) -> Result<(), Error> {
        let (_changing, broker) = (self.0.changing.lock(), &self.tenant().broker);
        change(broker, broker.tools().find(tool).ok_or_else(|| Error::NoSuchTool(tool.to_owned()))?);
        Ok(())
    }
}

/// Says when each of a program's tool calls and `np.load` reads starts, or why it waits. It runs nothing.
pub fn explain(config: &Config, source: &[u8]) -> Result<Explanation, Error> {
    pysolate_runtime::explain(settings::of(config.clone())?, source)
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Runtime").field(&self.tenant().broker).finish()
    }
}
