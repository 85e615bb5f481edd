//! Joins a run's plan to its staged objects, and its guest to their claims.
//!
//! Invariant: files are read and compared on blocking threads, and no read outlives its run by more than one piece.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use pysolate_abi::Value;
use pysolate_config::{Config, Limits};
use pysolate_plan::{Load, Loads, Plan, SiteExplanation};
use pysolate_prepared::{
    Body, Budget, Claimant, Event, ObjectId, Objects, Occurrence, Prepared, PreparedObject, normalise,
};
use pysolate_vfs::Vfs;
use tokio::time::Instant;

use crate::lock;
use crate::result::Ending;
use crate::tenant::Tenant;
use crate::wasi::{self, Files};

/// What the staged files of all the runs in a process may hold at once.
static HOST_BUDGET: LazyLock<Arc<Budget>> = LazyLock::new(|| Budget::new(256, 2 << 30));

/// A tenant's declared files, by path.
#[derive(Debug)]
pub(crate) struct Declarations(HashMap<String, Prepared>);

impl Declarations {
    pub fn new(declared: &[Prepared]) -> Self {
        Self(declared.iter().map(|prepared| (prepared.path().to_owned(), prepared.clone())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, path: &str) -> Option<&Prepared> {
        self.0.get(&normalise(path))
    }
}

/// Says which of a plan's loads are staged, whatever the inputs.
pub(crate) fn explain(config: &Config, plan: &Plan) -> Vec<SiteExplanation> {
    let declared = Declarations::new(&config.prepared);
    let explain = |load: &Load| load.explain(load.path.as_ref().is_some_and(|path| declared.get(path).is_some()));
    let mut loads = Loads::new(Value::None.into(), wasi::working_directory(&config.mounts));
    loads.advance(plan).iter().map(explain).collect()
}

/// Each finishes once its object is sealed or has ended.
type Reads = HashMap<ObjectId, Shared<BoxFuture<'static, ()>>>;

/// One run's staging. Dropping it cancels whatever has not ended.
pub(crate) struct Stager {
    tenant: Arc<Tenant>,
    objects: Arc<Objects>,
    progress: std::sync::Mutex<(Loads, Reads)>,
}

/// The real guest's way to its run's objects.
pub(crate) struct Lane {
    claimant: Arc<Claimant>,
    reads: Reads,
}

impl Stager {
    pub fn new(tenant: &Arc<Tenant>, limits: &Limits, inputs: &Arc<Value>) -> Self {
        let loads = Loads::new(inputs.clone(), wasi::working_directory(&tenant.mounts));
        let objects = Objects::new(limits.memory, HOST_BUDGET.clone(), || Instant::now().into_std());
        Self { tenant: tenant.clone(), objects, progress: (loads, Reads::new()).into() }
    }

    /// Whether a program may call `numpy.load`.
    pub fn could_help(source: &[u8]) -> bool {
        [&b"numpy"[..], b"load"].iter().all(|word| source.windows(word.len()).any(|window| window == *word))
    }

    /// Starts to read the files that the plan has newly shown. `source` is the program so far.
    pub fn advance(&self, plan: &Plan, source: &[u8]) {
        let (loads, reads) = &mut *lock(&self.progress);
        for load in loads.advance(plan).into_iter().filter(|load| !load.mapped) {
            let declared = load.path.and_then(|path| self.tenant.prepared.get(&path));
            let Some(id) = declared.and_then(|declared| self.objects.plan(declared, load.line, source)) else {
                continue;
            };
            if load.dead {
                self.objects.orphan(id);
                continue;
            }
            let (objects, tenant) = (self.objects.clone(), self.tenant.clone());
            let open = move |path: &str| Vfs::new(&tenant.mounts, wasi::quota(&tenant.limits)).ok()?.real_file(path);
            reads.insert(id, tokio::task::spawn_blocking(move || objects.stage(id, open)).map(drop).boxed().shared());
        }
    }

    pub fn seal(&self, source: &[u8]) -> Option<Lane> {
        let claimant = Arc::new(self.objects.seal(source)?);
        Some(Lane { claimant, reads: std::mem::take(&mut lock(&self.progress).1) })
    }

    pub fn close(&self, ending: &Ending, began: Instant) -> Vec<PreparedObject> {
        self.objects.close(if matches!(ending, Ending::Exited { .. }) { Event::Orphan } else { Event::Cancel });
        self.objects.report(began.into_std())
    }
}

impl Drop for Stager {
    fn drop(&mut self) {
        self.objects.close(Event::Cancel);
    }
}

impl Lane {
    pub async fn offer(&self, line: u32, path: &str) -> Option<u64> {
        for id in self.claimant.find(line, path) {
            self.reads.get(&id)?.clone().await;
            if let Some(token) = self.claimant.token(id) {
                return Some(token);
            }
        }
        None
    }

    pub async fn claim(&self, token: u64, call: Occurrence, files: &Arc<Files>) -> Option<Body> {
        let (claimant, files) = (self.claimant.clone(), files.clone());
        let claim = move || claimant.claim(token, &call, files.real_file(&call.path));
        tokio::task::spawn_blocking(claim).await.ok()?.ok()
    }
}
