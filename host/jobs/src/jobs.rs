//! One run's calls, from its start to its report. `early` has the operations on candidates, and `calls` those on the
//! calls that the program makes.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::approval::Approver;
use crate::broker::Broker;
use crate::ledger::Report;
use crate::run::Run;
use crate::table::{JobId, Policy};

/// One run's calls. Dropping it stops all of their work.
pub struct Jobs {
    pub(crate) run: Arc<Run>,
    tasks: Mutex<JoinSet<()>>,
}

impl Jobs {
    /// An empty table.
    pub fn new(broker: Arc<Broker>, policy: Policy) -> Self {
        Self { run: Arc::new(Run::new(broker, policy)), tasks: Mutex::default() }
    }

    /// Has each call that is not a silent read approved first. A run has one such hook.
    pub fn ask_before_effects(&self, approver: Approver) {
        self.run.approver.get_or_init(|| approver);
    }

    /// Passes `context` to the tool with each call. A run has one.
    pub fn pass_to_tools(&self, context: Arc<dyn Any + Send + Sync>) {
        self.run.context.get_or_init(|| context);
    }

    /// Says when the run will be stopped, so that no call waits for a provider past that.
    pub fn ends_at(&self, deadline: Instant) {
        self.run.deadline.get_or_init(|| deadline);
    }

    /// The tenant's tools.
    pub fn broker(&self) -> &Broker {
        &self.run.broker
    }

    /// Records a write to the Host's files, which may change what any tool reads.
    pub fn wrote_file(&self) {
        self.run.table.lock().effects.wrote_file(self.run.broker.order.now().order);
    }

    /// Records that the program has woken from a sleep.
    pub fn slept(&self) {
        self.run.table.lock().effects.slept(self.run.broker.order.now().order);
    }

    /// How often it has.
    pub fn sleeps(&self) -> u64 {
        self.run.table.lock().effects.sleeps
    }

    /// Stops all work, waits until it has let go of its resources, and reports with times counted from `began`.
    pub async fn close(&self, began: Instant) -> Report {
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        let mut table = std::mem::take(&mut *self.run.table.lock());
        tasks.shutdown().await;
        for id in (0..table.jobs.len()).map(JobId) {
            table.cancel(id, None);
        }
        table.ledger.report(self.run.broker.tools(), began)
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task)
    }
}
