//! Joins a run's cursor to its jobs and to the clock, both while source streams and while the program runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::Arguments;
use pysolate_jobs::{Delivery, Hint, JobId, Jobs, Origin, Refusal};
use pysolate_plan::{Cursor, Dispatch, Plan, SiteId};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::lock;

/// A run's jobs, labelling what they start with an origin.
pub(crate) struct Labelled<'a>(pub &'a Jobs, pub Origin);

impl Dispatch for Labelled<'_> {
    type Job = JobId;

    fn prepare(&self, tool: ToolId, args: Arguments, same_path: bool, line: u32) -> Option<JobId> {
        self.0.prepare(Hint { tool, args, same_path, origin: self.1, line })
    }

    fn warm(&self, tool: ToolId) {
        self.0.warm(tool);
    }

    fn confirm(&self, job: JobId) {
        self.0.confirm(job);
    }

    fn discard(&self, job: JobId) {
        self.0.discard(job);
    }

    fn discard_if_stale(&self, job: JobId) -> bool {
        self.0.discard_if_stale(job)
    }

    fn early_result(&self, job: JobId) -> Option<Arc<Value>> {
        self.0.early_result(job)?.value.clone()
    }

    fn latency(&self, tool: ToolId) -> Option<Duration> {
        self.0.broker().latency(tool)
    }
}

/// Waits until a cursor has reason to look again: a candidate has finished, or the time that it asked for has come.
pub(crate) async fn news(jobs: &Jobs, wake: Option<Instant>) {
    match wake {
        Some(wake) => tokio::time::timeout_at(wake, jobs.landed()).await.unwrap_or_default(),
        None => jobs.landed().await,
    }
}

/// Follows a sealed plan.
pub(crate) struct Follower {
    plan: Arc<Plan>,
    jobs: Arc<Jobs>,
    cursor: Mutex<Cursor<JobId>>,
    /// The cursor's time counts from here.
    origin: Instant,
    wake: Mutex<Option<Instant>>,
    wake_changed: Notify,
}

impl Follower {
    pub fn start(plan: Arc<Plan>, jobs: Arc<Jobs>, mut cursor: Cursor<JobId>, origin: Instant) -> Self {
        cursor.seal(origin.elapsed());
        let follower =
            Self { plan, jobs, cursor: cursor.into(), origin, wake: None.into(), wake_changed: Notify::new() };
        // Source that the planner could not read may be a syntax error, so its calls wait for the program's first.
        if follower.plan.is_complete() {
            follower.advance(&mut lock(&follower.cursor));
        }
        follower
    }

    /// Advances the cursor between the program's calls. It never finishes.
    pub async fn follow(&self, on_news: impl Fn()) {
        loop {
            let wake = *lock(&self.wake);
            tokio::select! {
                () = news(&self.jobs, wake) => {
                    self.advance(&mut lock(&self.cursor));
                    on_news();
                }
                () = self.wake_changed.notified() => {}
            }
        }
    }

    fn advance(&self, cursor: &mut Cursor<JobId>) {
        let wake = cursor.advance(&self.plan, self.origin.elapsed(), &Labelled(&self.jobs, Origin::Plan));
        let wake = wake.and_then(|wake| self.origin.checked_add(wake));
        if std::mem::replace(&mut *lock(&self.wake), wake) != wake {
            self.wake_changed.notify_one();
        }
    }

    pub fn linearize(&self, tool: ToolId, args: Arguments, line: u32) -> Result<(JobId, Option<SiteId>), Refusal> {
        let cursor = &mut *lock(&self.cursor);
        let site = cursor.reach(&self.plan, (tool, line, &args), &Labelled(&self.jobs, Origin::Plan));
        let job = self
            .jobs
            .linearize(tool, args, line)
            .inspect_err(|_| cursor.returned(site, None, self.origin.elapsed()))?;
        cursor.took(site, job, self.origin.elapsed());
        self.advance(cursor);
        Ok((job, site))
    }

    pub fn returned(&self, site: Option<SiteId>, delivery: Option<&Delivery>) {
        let cursor = &mut *lock(&self.cursor);
        // A value that was not kept is too large for the cursor too.
        let result = delivery.map(|it| it.value.clone().map_or((Arc::default(), usize::MAX), |kept| (kept, it.weight)));
        cursor.returned(site, result, self.origin.elapsed());
        self.advance(cursor);
    }
}
