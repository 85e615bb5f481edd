//! Takes a program's source up to its seal, and plans it on the way.
//!
//! Invariant: no guest exists yet, so no Python and no effect can run. Only silent work starts.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use pysolate_config::Limits;
use pysolate_jobs::{JobId, Jobs, Origin};
use pysolate_plan::{Cursor, Plan, PlanCache, Planner};
use tokio::time::Instant;

use crate::follower::{Labelled, news};
use crate::result::{Ending, LimitReached};

/// A stream may take this many times the run's timeout in all.
const STREAM_TIMEOUTS: u32 = 10;

pub(crate) enum Source {
    Whole(Vec<u8>),
    Stream(BoxStream<'static, io::Result<Vec<u8>>>),
}

pub(crate) struct Sealed {
    pub text: Vec<u8>,
    pub plan: Option<Arc<Plan>>,
}

pub(crate) struct Intake<'a> {
    pub limits: &'a Limits,
    pub jobs: &'a Jobs,
    /// Absent when nothing is to be planned.
    pub plans: Option<&'a PlanCache>,
    /// Absent when nothing may start before the seal.
    pub cursor: Option<&'a mut Cursor<JobId>>,
    /// What the cursor's time counts from.
    pub origin: Instant,
    /// Set to the time of the first byte.
    pub began: &'a mut Instant,
}

impl Intake<'_> {
    pub async fn seal(mut self, source: Source) -> Result<Sealed, Ending> {
        let (text, planner) = match source {
            Source::Whole(text) => (text, None),
            Source::Stream(chunks) => self.receive(chunks).await?,
        };
        self.check_size(text.len())?;
        let plan = match planner {
            Some(planner) => Some(Arc::new(planner.seal())),
            None => self.plans.and_then(|plans| plans.plan(&text)),
        };
        Ok(Sealed { text, plan: plan.filter(|plan| !plan.is_empty()) })
    }

    fn check_size(&self, bytes: usize) -> Result<(), Ending> {
        if bytes as u64 > self.limits.source { Err(Ending::Stopped(LimitReached::source(self.limits))) } else { Ok(()) }
    }

    async fn receive(
        &mut self,
        mut chunks: BoxStream<'static, io::Result<Vec<u8>>>,
    ) -> Result<(Vec<u8>, Option<Planner>), Ending> {
        let streaming = self.cursor.is_some() && self.plans.is_some_and(PlanCache::is_useful);
        let mut planner = streaming.then(|| Planner::new(self.jobs.broker().tools().clone()));
        let (mut text, mut wake) = (Vec::new(), None);
        let give_up = after(self.limits.timeout.saturating_mul(STREAM_TIMEOUTS));
        let mut stall = std::pin::pin!(tokio::time::sleep_until(after(self.limits.timeout)));
        loop {
            let look_again = tokio::select! {
                biased;
                () = &mut stall => return Err(Ending::Stopped(LimitReached::stalled(self.limits))),
                chunk = chunks.next() => {
                    let Some(chunk) = chunk.transpose().map_err(Ending::BrokenStream)? else { return Ok((text, planner)) };
                    if text.is_empty() {
                        *self.began = Instant::now();
                    }
                    self.check_size(text.len() + chunk.len())?;
                    text.extend_from_slice(&chunk);
                    stall.as_mut().reset(after(self.limits.timeout).min(give_up));
                    planner.as_mut().is_some_and(|planner| planner.feed(&chunk))
                }
                () = news(self.jobs, wake) => true,
            };
            if look_again && let (Some(planner), Some(cursor)) = (&planner, &mut self.cursor) {
                let due = cursor.advance(planner.plan(), self.origin.elapsed(), &Labelled(self.jobs, Origin::Stream));
                wake = due.and_then(|due| self.origin.checked_add(due));
            }
            // A source that is always ready must not keep its own early calls from running.
            tokio::task::consume_budget().await;
        }
    }
}

/// The time after a wait, which may be longer than any clock can count.
pub(crate) fn after(wait: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    Instant::now() + wait.min(CENTURY)
}
