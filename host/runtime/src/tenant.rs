//! One configuration of a [`Runtime`](crate::Runtime). It never changes: a run keeps the one that it was made under.

use std::fmt;
use std::future::pending;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use pysolate_config::{Config, Limits};
use pysolate_contract::{Revision, Toolset};
use pysolate_jobs::Broker;
use pysolate_plan::PlanCache;
use pysolate_vfs::{Mount, Vfs};
use serde::Serialize;
use tokio::sync::SetOnce;

use crate::prepared::Declarations;
use crate::turns::Turns;
use crate::{Engine, Error, wasi};

#[derive(Debug)]
pub(crate) struct Tenant {
    pub engine: Engine,
    pub limits: Limits,
    pub mounts: Vec<Mount>,
    /// Each is set when a reload takes its mount away.
    withdrawals: Vec<Arc<SetOnce<()>>>,
    pub prepared: Declarations,
    pub broker: Arc<Broker>,
    pub plans: PlanCache,
    pub turns: Arc<Turns>,
    /// As the guest takes them.
    pub tool_names: String,
}

/// What a [reload](crate::Runtime::reload) changed. It displays as one line for a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reloaded {
    /// The new tools.
    pub added: Vec<Arc<str>>,
    /// The tools whose shared results were dropped, because their work, parameters or contract may differ.
    pub changed: Vec<Arc<str>>,
    /// The tools that are gone.
    pub removed: Vec<Arc<str>>,
    /// How many cached plans are still in use.
    pub plans_kept: usize,
    /// How many were for programs that name a tool that is planned differently now.
    pub plans_dropped: usize,
}

impl Tenant {
    pub fn new(engine: &Engine, config: Config) -> Result<Self, Error> {
        let tools = check(&config)?;
        Ok(Self {
            engine: engine.clone(),
            limits: config.limits,
            withdrawals: config.mounts.iter().map(|_| Arc::default()).collect(),
            mounts: config.mounts,
            prepared: Declarations::new(&config.prepared),
            tool_names: tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(" "),
            broker: Arc::new(Broker::new(tools.clone())),
            plans: PlanCache::new(tools),
            turns: Arc::new(Turns::new(engine.0.processors)),
        })
    }

    /// Makes the next configuration, which keeps whatever does not depend on what changed, and withdraws the rest.
    pub fn succeed(&self, config: Config) -> Result<(Self, Reloaded), Error> {
        let mut next = Self::new(&self.engine, config)?;
        let (old, new) = (self.broker.tools(), next.broker.tools().clone());
        let mut reloaded = Reloaded::default();
        for tool in new.iter() {
            match old.find(&tool.name).map(|id| tool.revises(&old[id])) {
                None => reloaded.added.push(tool.name.clone()),
                Some(Revision::Same) => {}
                Some(_) => reloaded.changed.push(tool.name.clone()),
            }
        }
        reloaded.removed = old.iter().map(|tool| tool.name.clone()).filter(|name| new.find(name).is_none()).collect();
        (next.broker, next.turns) = (Arc::new(self.broker.reload(new)), self.turns.clone());
        (reloaded.plans_kept, reloaded.plans_dropped) = next.plans.inherit(&self.plans);
        for (mount, withdrawal) in self.mounts.iter().zip(&self.withdrawals) {
            match next.mounts.iter().position(|other| other.grants_the_same_as(mount)) {
                Some(at) => (next.mounts[at], next.withdrawals[at]) = (mount.clone(), withdrawal.clone()),
                None => drop(withdrawal.set(())),
            }
        }
        Ok((next, reloaded))
    }

    /// Completes once one of the mounts has been taken away.
    pub async fn lost_a_mount(&self) {
        let mut withdrawals: FuturesUnordered<_> = self.withdrawals.iter().map(|it| it.wait()).collect();
        if withdrawals.next().await.is_none() {
            pending().await
        }
    }
}

fn check(config: &Config) -> Result<Arc<Toolset>, Error> {
    Vfs::new(&config.mounts, wasi::quota(&config.limits))?;
    toolset(config).map(Arc::new)
}

/// All of a configuration's tools, checked.
pub(crate) fn toolset(config: &Config) -> Result<Toolset, Error> {
    match config.servers.unconnected() {
        Some(server) => Err(Error::NotConnected(server.to_owned())),
        None => Ok(Toolset::new(config.tools.clone())?),
    }
}

impl fmt::Display for Reloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("added", &self.added), ("changed", &self.changed), ("removed", &self.removed)];
        let mut lists = lists.into_iter().filter(|(_, tools)| !tools.is_empty()).peekable();
        if lists.peek().is_none() {
            f.write_str("no tool changed; ")?;
        }
        lists.try_for_each(|(verb, tools)| write!(f, "{verb} {}; ", tools.join(", ")))?;
        write!(f, "plans: {} kept, {} dropped", self.plans_kept, self.plans_dropped)
    }
}
