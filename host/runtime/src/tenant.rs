//! One configuration of a tenant. It never changes: a run keeps the one that it was made under.

use std::collections::VecDeque;
use std::fmt;
use std::future::pending;
use std::sync::{Arc, OnceLock};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use pysolate_contract::{Limits, Revision, ToolDef, Toolset};
use pysolate_jobs::Broker;
use pysolate_plan::PlanCache;
use pysolate_prepared::{Declarations, Prepared};
use pysolate_recording::ToolSignature;
use pysolate_sandbox::{Scheduler, file_system};
use pysolate_vfs::Mount;
use serde::Serialize;
use tokio::sync::{Semaphore, SetOnce};

use crate::error::Error;
use crate::images::Images;
use crate::scout::Listings;
use crate::site::Site;
use crate::tool_names::ToolNames;

/// How many other sets of tools a tenant keeps ready, each with its own plans.
const MAX_VARIANTS: usize = 16;
/// The memory that the guests of a tenant's suspended cells may hold, unless one run may have more.
const KEPT_MIB: u64 = 512;

/// What runs are given. The default has no mounts and no tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The resources that one run may use.
    pub limits: Limits,
    /// The folders that a program sees.
    pub mounts: Vec<Mount>,
    /// The tools that it may call.
    pub tools: Vec<ToolDef>,
    /// The NPY files that the Host may read before `np.load` asks for them.
    pub prepared: Vec<Prepared>,
    /// The pure-Python packages that it may import, with all that they need. The default is all that are set up.
    pub packages: Option<Vec<String>>,
}

/// Settings that have been checked, with all that their runs share.
pub struct Tenant {
    /// What a new run gets.
    pub limits: Limits,
    /// The tools and their grants.
    pub broker: Arc<Broker>,
    pub(crate) images: Arc<dyn Images>,
    pub(crate) mounts: Vec<Mount>,
    /// Each is set when a reload takes its mount away.
    withdrawals: Vec<Arc<SetOnce<()>>>,
    pub(crate) prepared: Arc<Declarations>,
    pub(crate) packages: Option<Vec<String>>,
    pub(crate) plans: PlanCache,
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) listings: Arc<Listings>,
    pub(crate) tool_names: ToolNames,
    tools_digest: OnceLock<[u8; 32]>,
    /// The same tenant with other tools, the last used last.
    variants: Mutex<VecDeque<([u8; 32], Arc<Tenant>)>>,
    /// A permit for each MiB that the guests of its suspended cells may hold.
    pub(crate) kept: Arc<Semaphore>,
}

/// What a reload changed. It displays as one line for a log.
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
    /// Checks the settings, and grants all of their tools.
    pub fn new(images: Arc<dyn Images>, settings: Settings) -> Result<Self, Error> {
        let Settings { limits, mounts, tools, prepared, packages } = settings;
        file_system(&mounts, &limits)?;
        if let Some(grants) = packages.as_ref().filter(|grants| !grants.is_empty()) {
            images.site()?.check(grants).map_err(Error::Setup)?;
        }
        let tools = Arc::new(Toolset::new(tools)?);
        Ok(Self {
            images,
            kept: Semaphore::new((limits.memory >> 20).clamp(KEPT_MIB, 1 << 20) as usize).into(),
            limits,
            withdrawals: mounts.iter().map(|_| Arc::default()).collect(),
            mounts,
            packages,
            prepared: Declarations::new(&prepared).into(),
            listings: Arc::default(),
            tool_names: ToolNames::new(&tools),
            broker: Arc::new(Broker::new(tools.clone())),
            plans: PlanCache::new(tools),
            scheduler: Arc::default(),
            tools_digest: OnceLock::new(),
            variants: Mutex::default(),
        })
    }

    /// This tenant with the tools that `make` gives. Those that are its own keep their grants, slots and results.
    /// `key` must differ wherever those tools do.
    pub(crate) fn with_tools(
        &self,
        key: [u8; 32],
        make: impl FnOnce() -> Result<Vec<ToolDef>, Error>,
    ) -> Result<Arc<Self>, Error> {
        let take = |variants: &mut VecDeque<_>| variants.remove(variants.iter().position(|(other, _)| *other == key)?);
        let variants = &mut *self.variants.lock();
        let variant = match take(variants) {
            Some((_, known)) => known,
            None => {
                let tools = Arc::new(Toolset::new(make()?)?);
                Arc::new(Self {
                    limits: self.limits.clone(),
                    broker: self.broker.with(tools.clone()).into(),
                    images: self.images.clone(),
                    mounts: self.mounts.clone(),
                    packages: self.packages.clone(),
                    withdrawals: self.withdrawals.clone(),
                    prepared: self.prepared.clone(),
                    scheduler: self.scheduler.clone(),
                    listings: self.listings.clone(),
                    tool_names: ToolNames::new(&tools),
                    plans: PlanCache::new(tools).within(1 << 20),
                    tools_digest: OnceLock::new(),
                    variants: Mutex::default(),
                    kept: self.kept.clone(),
                })
            }
        };
        variants.push_back((key, variant.clone()));
        variants.drain(..variants.len().saturating_sub(MAX_VARIANTS));
        Ok(variant)
    }

    /// The pure-Python packages that a run would have now.
    pub(crate) fn site(&self) -> Result<Site, Error> {
        match self.packages.as_deref() {
            Some([]) => Ok(Site::default()),
            grants => Ok(self.images.site()?.granted(grants)),
        }
    }

    /// Names all that a program can see of the tools.
    pub(crate) fn tools_digest(&self) -> [u8; 32] {
        *self.tools_digest.get_or_init(|| ToolSignature::digest(self.broker.tools().iter()))
    }

    /// Makes the next configuration, which keeps whatever does not depend on what changed, and withdraws the rest.
    pub fn succeed(&self, settings: Settings) -> Result<(Self, Reloaded), Error> {
        let mut next = Self::new(self.images.clone(), settings)?;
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
        (next.broker, next.scheduler) = (Arc::new(self.broker.reload(new)), self.scheduler.clone());
        next.listings = self.listings.clone();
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
    pub(crate) async fn lost_a_mount(&self) {
        let mut withdrawals: FuturesUnordered<_> = self.withdrawals.iter().map(|it| it.wait()).collect();
        if withdrawals.next().await.is_none() {
            pending().await
        }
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
