//! Tools, mounts and limits, ready to run programs.

use std::io;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use pysolate_abi::ToolId;
use pysolate_config::{Config, Limits};
use pysolate_contract::Toolset;
use pysolate_jobs::Broker;
use pysolate_plan::{Explanation, PlanCache, Planner};
use pysolate_vfs::{Mount, Vfs};

use crate::prepared::Declarations;
use crate::source::Source;
use crate::{Engine, Error, Run, wasi};

/// One tenant's authority. Its runs share tool slots, plans and shared results with each other, and with no other
/// `Runtime`. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Runtime(pub(crate) Arc<Tenant>);

#[derive(Debug)]
pub(crate) struct Tenant {
    pub engine: Engine,
    pub limits: Limits,
    pub mounts: Vec<Mount>,
    pub prepared: Declarations,
    pub broker: Arc<Broker>,
    pub plans: PlanCache,
    /// As the guest takes them.
    pub tool_names: String,
}

impl Runtime {
    /// Checks a configuration, and grants all of its tools.
    pub fn new(engine: &Engine, config: Config) -> Result<Self, Error> {
        Vfs::new(&config.mounts, wasi::quota(&config.limits))?;
        let tools = Arc::new(toolset(&config)?);
        Ok(Self(Arc::new(Tenant {
            engine: engine.clone(),
            limits: config.limits,
            mounts: config.mounts,
            prepared: Declarations::new(&config.prepared),
            tool_names: tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(" "),
            broker: Arc::new(Broker::new(tools.clone())),
            plans: PlanCache::new(tools),
        })))
    }

    /// A run of a whole program. Await it, within a tokio runtime that has timers.
    pub fn run(&self, source: impl Into<Vec<u8>>) -> Run {
        Run::new(self.clone(), Source::Whole(source.into()))
    }

    /// A run of a program that is still being written. Chunks may be cut anywhere, and calls start as their
    /// statements close. The end of the stream is the seal; an error in it ends the run before any Python runs.
    pub fn stream<C: Into<Vec<u8>>>(&self, chunks: impl Stream<Item = io::Result<C>> + Send + 'static) -> Run {
        Run::new(self.clone(), Source::Stream(chunks.map(|chunk| chunk.map(Into::into)).boxed()))
    }

    /// Withdraws a tool, also from runs under way. Its early work stops, and its calls raise `ToolError`.
    pub fn revoke(&self, tool: &str) -> Result<(), Error> {
        self.find(tool).map(|tool| self.0.broker.revoke(tool))
    }

    /// Grants a revoked tool again, or renews its grant. Early work from before is dropped as its contract's
    /// `authority` says.
    pub fn grant(&self, tool: &str) -> Result<(), Error> {
        self.find(tool).map(|tool| self.0.broker.grant(tool))
    }

    fn find(&self, tool: &str) -> Result<ToolId, Error> {
        self.0.broker.tools().find(tool).ok_or_else(|| Error::NoSuchTool(tool.to_owned()))
    }
}

/// Says when each of a program's tool calls and `np.load` reads starts, or why it waits. It runs nothing.
pub fn explain(config: &Config, source: &[u8]) -> Result<Explanation, Error> {
    let tools = Arc::new(toolset(config)?);
    let plan = Planner::plan_of(tools.clone(), source);
    let mut explanation = plan.explain(&tools);
    explanation.sites.extend(crate::prepared::explain(config, &plan));
    explanation.sites.sort_by_key(|site| site.line);
    Ok(explanation)
}

/// All of a configuration's tools, checked.
pub(crate) fn toolset(config: &Config) -> Result<Toolset, Error> {
    match config.servers.unconnected() {
        Some(server) => Err(Error::NotConnected(server.to_owned())),
        None => Ok(Toolset::new(config.tools.clone())?),
    }
}
