//! Reads the arrays that a run's plan shows it will load, and lets its real guest claim them.
//!
//! Invariant: files are read and compared on blocking threads, and no read outlives its run by more than one piece.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use pysolate_plan::{Loads, Plan};
use pysolate_prepared::{Budget, Claimant, ObjectId, ObjectState, Objects, Occurrence, Schema};
use pysolate_sandbox::{self as sandbox, Body, file_system, working_directory};
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::context::{Context, Launch};
use crate::error::Error;
use crate::extension::{Attached, Extension};
use crate::options::Plm;
use crate::result::RunResult;
use crate::run::Run;

/// What the staged files of all the runs in a process may hold at once.
static HOST_BUDGET: LazyLock<Arc<Budget>> = LazyLock::new(|| Budget::new(256, 2 << 30));

pub(crate) fn attach(Run { options, .. }: &mut Run) -> Attached {
    let is_useful = options.plm != Plm::Off && !options.playback.observed && !options.tenant.prepared.is_empty();
    Ok(is_useful.then(|| {
        let objects = Objects::new(options.limits.memory, HOST_BUDGET.clone(), || Instant::now().into_std());
        Box::new(Stager { objects, loads: Mutex::default(), reads: Mutex::default(), claimant: OnceLock::new() }) as _
    }))
}

/// Dropping it cancels whatever has not ended.
struct Stager {
    objects: Arc<Objects>,
    loads: Mutex<Option<Loads>>,
    /// Each finishes once its object is sealed or has ended.
    reads: Mutex<HashMap<ObjectId, Shared<BoxFuture<'static, ()>>>>,
    claimant: OnceLock<Option<Arc<Claimant>>>,
}

impl Stager {
    /// Starts to read the files that the plan has newly shown. `source` is the program so far.
    fn advance(&self, run: &Context, plan: &Plan, source: &[u8]) {
        let tenant = &run.options.tenant;
        let new = || Loads::new(run.inputs.clone(), working_directory(&tenant.mounts));
        for load in self.loads.lock().get_or_insert_with(new).advance(plan).into_iter().filter(|load| !load.mapped) {
            let declared = load.path.and_then(|path| tenant.prepared.get(&path));
            let Some(id) = declared.and_then(|declared| self.objects.plan(declared, load.line, source)) else {
                continue;
            };
            if load.dead {
                self.objects.orphan(id);
                continue;
            }
            let (objects, tenant) = (self.objects.clone(), tenant.clone());
            let open = move |path: &str| file_system(&tenant.mounts, &tenant.limits).ok()?.real_file(path);
            self.reads.lock().insert(id, spawn_blocking(move || objects.stage(id, open)).map(drop).boxed().shared());
        }
    }
}

#[async_trait::async_trait]
impl Extension for Stager {
    fn wants_plan(&self, run: &Context, source: Option<&[u8]>) -> bool {
        let has = |source: &[u8], word: &[u8]| source.windows(word.len()).any(|window| window == word);
        source.map_or(run.options.optimizations.streaming, |source| has(source, b"numpy") && has(source, b"load"))
    }

    fn planned(&self, run: &Context, source: &[u8]) {
        run.with_plan(|plan, sealed| _ = (!sealed).then(|| self.advance(run, plan, source)));
    }

    /// Files are read while the guest starts, so a program that could load one waits for its plan.
    async fn sealed(&self, run: &Context, Launch { plan, program, .. }: &mut Launch) {
        if let Some(plan) = plan.clone().filter(|_| self.wants_plan(run, Some(&program.source))) {
            self.advance(run, &*plan.await, &program.source);
        }
        self.claimant.get_or_init(|| self.objects.seal(&program.source).map(Arc::new));
    }

    async fn offer(&self, line: u32, path: &str) -> Option<u64> {
        let claimant = self.claimant.get()?.as_ref()?;
        for id in claimant.find(line, path) {
            let read = self.reads.lock().get(&id)?.clone();
            self.objects.hurry(id);
            if let Some(token) = read.map(|()| claimant.token(id)).await {
                return Some(token);
            }
        }
        None
    }

    async fn claim(&self, run: &Context, token: u64, occurrence: &sandbox::Occurrence) -> Option<Body> {
        let sandbox::Occurrence { line, path, schema, offset } = occurrence.clone();
        let schema = Schema::new(schema.dtype.parse().ok()?, schema.shape, schema.fortran_order);
        let (claimant, files) = (self.claimant.get()?.clone()?, run.files.clone());
        let claim = move || {
            let file = files.lock().real_file(&path);
            claimant.claim(token, &Occurrence { line, path, schema, offset }, file)
        };
        let body = spawn_blocking(claim).await.ok()?.ok()?;
        Some(Box::new(|place| body.copy_to(place)))
    }

    async fn ended(&self, _: &Context, result: &RunResult) {
        self.objects.close(if result.is_stopped() { ObjectState::Cancelled } else { ObjectState::Orphaned });
    }

    fn report(&self, run: &Context, result: &mut RunResult) -> Result<(), Error> {
        result.objects = self.objects.report(run.began.lock().into_std());
        Ok(())
    }
}

impl Drop for Stager {
    fn drop(&mut self) {
        self.objects.close(ObjectState::Cancelled);
    }
}
