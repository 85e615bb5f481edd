//! What the core of a run shares with its extensions.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_contract::{Limits, Toolset};
use pysolate_jobs::{Jobs, Policy};
use pysolate_plan::{Plan, Planner};
use pysolate_sandbox::{Dataset, Environment, Image, Program, Usage, file_system};
use pysolate_state::{Clocks, Files, Memory};
use pysolate_vfs::{Mount, Vfs};
use tokio::time::Instant;

use crate::error::Error;
use crate::options::{Options, Plm};
use crate::package::Package;
use crate::site::Site;

const QUICK_TO_FREE: u64 = 8 << 20;

pub(crate) struct Context {
    pub options: Options,
    pub inputs: Arc<Value>,
    pub encoded_inputs: Arc<Vec<u8>>,
    pub jobs: Jobs,
    pub files: Arc<Mutex<Vfs>>,
    /// The packages among its files. A cell has them from the start, and another run only if its source may need them.
    pub site: OnceLock<Site>,
    /// The real guest's.
    pub usage: Arc<Usage>,
    /// When the first source byte came.
    pub began: Mutex<Instant>,
    pub planning: Mutex<Planning>,
    /// Set as the program starts.
    pub launched: OnceLock<(Launch, Image)>,
    /// What the guest's clocks read at that moment.
    epoch: OnceLock<(Clocks, Instant)>,
    /// What a cell's guest handed over as it ended.
    pub left: Mutex<Option<(Memory, Clocks)>>,
}

/// The plan that extensions may follow.
#[derive(Default)]
pub(crate) enum Planning {
    #[default]
    None,
    Growing(Box<Planner>),
    Complete(Arc<Plan>),
}

/// A sealed program, and how its guest is to start.
pub(crate) struct Launch {
    pub program: Program,
    pub package: Option<Package>,
    /// The folders of the pure-Python packages that it is told of.
    pub site: Vec<String>,
    /// Its time limit.
    pub time: Duration,
    /// Absent if no extension wants one. It may still be in the making.
    pub plan: Option<Shared<BoxFuture<'static, Arc<Plan>>>>,
    /// Each statement whose result is collected late, and how many statements later.
    pub sinks: Vec<(u32, u32)>,
    pub environment: Option<Arc<dyn Environment>>,
    pub dataset: Option<Arc<Dataset>>,
    /// Only a cell has this: what its guest starts with, and what the bootstrap is told.
    pub resumption: Option<(Arc<Memory>, Value)>,
}

impl Launch {
    /// The options of the bootstrap's entry points.
    pub fn options(&self, run: &Context) -> Vec<u8> {
        let sinks = self.sinks.iter().map(|&(statement, passes)| Value::from_iter([statement, passes].map(i64::from)));
        let returns = run.options.cell.as_ref().map_or(run.options.capture, |cell| cell.returns);
        let cell = self.resumption.as_ref().map_or(Value::None, |(_, cell)| cell.clone());
        let site = self.site.iter().map(String::as_str).collect();
        Value::List(vec![returns.into(), sinks.collect(), cell, site]).encode().expect("these are small and flat")
    }

    pub fn memory(&self) -> Option<Arc<Memory>> {
        self.resumption.as_ref().map(|(memory, _)| memory.clone())
    }
}

impl Context {
    pub fn new(mut options: Options) -> Result<Self, Error> {
        let inputs = Arc::new(options.inputs.take().unwrap_or(Value::Dict(Vec::new())));
        let (tenant, limits, switches) = (&options.tenant, &options.limits, options.switches());
        let policy = Policy {
            calls: limits.calls,
            speculative: if options.plm == Plm::Off { 0 } else { limits.speculative },
            result_bytes: limits.result,
            early: options.plm != Plm::Off,
            sharing: switches.sharing,
            promotion: switches.promotion,
            replay: options.playback.canned,
            suspends: options.may_suspend(),
            approval_timeout: limits.approval_timeout,
        };
        let suspended = options.cell.as_ref().and_then(|cell| cell.files.as_ref());
        let site = options.cell.as_ref().map(|_| tenant.site()).transpose()?;
        let inherited = suspended.or(options.cell.as_ref().map(|cell| &cell.state.0.files));
        let mut files = files_of(inherited, &tenant.mounts, site.as_ref(), limits)?;
        suspended.into_iter().for_each(|suspended| files.lock_again(suspended));
        if options.commit {
            files.prepare_to_commit();
        }
        Ok(Self {
            encoded_inputs: inputs.encode().map_err(Error::Inputs)?.into(),
            inputs,
            jobs: Jobs::new(tenant.broker.clone(), policy),
            files: Arc::new(files.into()),
            site: site.map(OnceLock::from).unwrap_or_default(),
            usage: Arc::default(),
            began: Instant::now().into(),
            planning: Mutex::default(),
            launched: OnceLock::new(),
            epoch: OnceLock::new(),
            left: Mutex::default(),
            options,
        })
    }

    /// The largest package that a sealed program may import. If there is one, this adds the pure ones to its files.
    pub fn needs(&self, source: &[u8]) -> Result<Option<Package>, Error> {
        let (tenant, mut site) = (&self.options.tenant, None);
        let has_own_modules = !tenant.mounts.is_empty() || self.options.cell.is_some();
        let mut may_find = |module: &[u8]| {
            has_own_modules || site.get_or_insert_with(|| tenant.site()).iter().all(|site| site.has_module(module))
        };
        let needs = tenant.images.needs(source, &mut may_find);
        if needs.is_some() && self.site.get().is_none() {
            let site = site.unwrap_or_else(|| tenant.site())?;
            self.files.lock().mount(&self.site.get_or_init(|| site).mounts())?;
        }
        Ok(needs)
    }

    fn epoch(&self) -> &(Clocks, Instant) {
        let before = || self.options.cell.as_ref().map(|cell| cell.clocks).unwrap_or_default();
        self.epoch.get_or_init(|| (before().resumed(), Instant::now()))
    }

    /// What its guests' clocks read as they start.
    pub fn clocks(&self) -> Clocks {
        self.epoch().0
    }

    /// What the real guest's read now, or a little more.
    pub fn clocks_now(&self) -> Clocks {
        let (Clocks { monotonic, processor, .. }, since) = self.epoch();
        let [monotonic, processor] = [(monotonic, since.elapsed()), (processor, self.usage.cpu())]
            .map(|(start, passed)| start.saturating_add(passed.as_nanos() as u64));
        Clocks { wall: Clocks::wall_now(), monotonic, processor }
    }

    pub fn tools(&self) -> &Arc<Toolset> {
        self.jobs.broker().tools()
    }

    /// Looks at the plan so far, if there is one, and at whether it covers the sealed source.
    pub fn with_plan(&self, look: impl FnOnce(&Plan, bool)) {
        match &*self.planning.lock() {
            Planning::None => {}
            Planning::Growing(planner) => look(planner.plan(), false),
            Planning::Complete(plan) => look(plan, true),
        }
    }
}

impl Drop for Context {
    /// Freeing large files would hold up other tasks.
    fn drop(&mut self) {
        let executor = (self.files.lock().bytes_stored() > QUICK_TO_FREE).then(tokio::runtime::Handle::try_current);
        if let Some((Ok(executor), Ok(none))) = executor.map(|it| (it, file_system(&[], &self.options.limits))) {
            let files = std::mem::replace(&mut self.files, Arc::new(none.into()));
            executor.spawn_blocking(move || drop(files));
        }
    }
}

/// A replay gets twice its run's time, and a second more.
pub(crate) fn patience(time: Duration) -> Duration {
    time.saturating_mul(2).saturating_add(Duration::from_secs(1))
}

/// The files that one of a run's guests starts with.
pub(crate) fn files_of(
    inherited: Option<&Files>,
    mounts: &[Mount],
    site: Option<&Site>,
    limits: &Limits,
) -> Result<Vfs, Error> {
    let mut files = file_system(mounts, limits)?;
    site.into_iter().try_for_each(|site| files.mount(&site.mounts()))?;
    inherited.into_iter().try_for_each(|inherited| files.restore(inherited))?;
    Ok(files)
}

/// The time after a wait, which may be longer than any clock can count.
pub(crate) fn after(wait: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    Instant::now() + wait.min(CENTURY)
}
