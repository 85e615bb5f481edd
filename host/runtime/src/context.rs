//! What the core of a run shares with its extensions.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_contract::Toolset;
use pysolate_jobs::{Jobs, Policy};
use pysolate_plan::{Plan, Planner};
use pysolate_sandbox::{Dataset, Environment, Image, Program, Usage, file_system};
use pysolate_vfs::Vfs;
use tokio::time::Instant;

use crate::error::Error;
use crate::options::{Options, Plm};
use crate::package::Package;

pub(crate) struct Context {
    pub options: Options,
    pub inputs: Arc<Value>,
    pub encoded_inputs: Arc<Vec<u8>>,
    pub jobs: Jobs,
    pub files: Arc<Mutex<Vfs>>,
    /// The real guest's.
    pub usage: Arc<Usage>,
    /// When the first source byte came.
    pub began: Mutex<Instant>,
    pub planning: Mutex<Planning>,
    /// Set as the program starts.
    pub launched: OnceLock<(Launch, Image)>,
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
    /// Absent if no extension wants one. It may still be in the making.
    pub plan: Option<Shared<BoxFuture<'static, Arc<Plan>>>>,
    /// Each statement whose result is collected late, and how many statements later.
    pub sinks: Vec<(u32, u32)>,
    pub environment: Option<Arc<dyn Environment>>,
    pub dataset: Option<Arc<Dataset>>,
}

impl Context {
    pub fn new(mut options: Options) -> Result<Self, Error> {
        let inputs = Arc::new(options.inputs.take().unwrap_or(Value::Dict(Vec::new())));
        let (tenant, limits, switches) = (&options.tenant, &options.limits, options.switches());
        let policy = Policy {
            calls: limits.calls,
            speculative: if options.plm == Plm::Off { 0 } else { limits.speculative },
            result_bytes: limits.result,
            sharing: switches.sharing,
            promotion: switches.promotion,
            replay: options.playback.canned,
        };
        let mut files = file_system(&tenant.mounts, limits)?;
        if options.commit {
            files.prepare_to_commit();
        }
        Ok(Self {
            encoded_inputs: inputs.encode().map_err(Error::Inputs)?.into(),
            inputs,
            jobs: Jobs::new(tenant.broker.clone(), policy),
            files: Arc::new(files.into()),
            usage: Arc::default(),
            began: Instant::now().into(),
            planning: Mutex::default(),
            launched: OnceLock::new(),
            options,
        })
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

/// The time after a wait, which may be longer than any clock can count.
pub(crate) fn after(wait: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    Instant::now() + wait.min(CENTURY)
}
