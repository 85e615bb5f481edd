//! One run's calls, from its start to its report. `early` has the operations on candidates, and `calls` those on the
//! calls that the program makes.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use crate::broker::Broker;
use crate::caller::Caller;
use crate::ledger::Report;
use crate::run::Run;
use crate::table::{JobId, Policy};
use crate::timer::Timer;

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

    /// Gives it its hooks and credentials, in place of any that it had.
    pub fn serve(&self, caller: Caller) {
        let _dropped_after_the_lock = std::mem::replace(&mut *self.run.caller.lock(), caller.into());
    }

    /// Those.
    pub fn caller(&self) -> Arc<Caller> {
        self.run.caller.lock().clone()
    }

    /// Its time limit. No call waits for a provider past that.
    pub fn timer(&self) -> &Timer {
        &self.run.timer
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
        table.ledger.report(self.run.broker.tools(), began, self.run.policy.early, false)
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task)
    }
}
