//! Takes a program's source up to its seal, and plans it on the way.
//!
//! Invariant: no guest exists yet, so no Python and no effect can run. Only silent work starts.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, Shared, ready};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use pysolate_config::Limits;
use pysolate_jobs::{JobId, Jobs, Origin};
use pysolate_plan::{Cursor, Plan, Planner};
use tokio::time::Instant;

use crate::follower::{Labelled, news};
use crate::prepared::Stager;
use crate::result::{Ending, Limit};
use crate::tenant::Tenant;

/// A stream may take this many times the run's timeout in all.
const STREAM_TIMEOUTS: u32 = 10;
/// Other tasks get a turn after this many bytes of one chunk.
const PLANNED_AT_ONCE: usize = 16 << 10;

pub(crate) enum Source {
    Whole(Vec<u8>),
    Stream(BoxStream<'static, io::Result<Vec<u8>>>),
}

pub(crate) struct Sealed {
    pub text: Arc<Vec<u8>>,
    /// Absent if no plan could help. It may still be in the making.
    pub plan: Option<Shared<BoxFuture<'static, Arc<Plan>>>>,
}

pub(crate) struct Intake<'a> {
    pub limits: &'a Limits,
    pub jobs: &'a Jobs,
    /// Absent when nothing is to be planned.
    pub planning: Option<&'a Arc<Tenant>>,
    /// Absent when nothing may start before the seal.
    pub cursor: Option<&'a mut Cursor<JobId>>,
    /// Absent when no file may be read ahead.
    pub stager: Option<&'a Stager>,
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
        let text = Arc::new(text);
        let stager = self.stager.filter(|_| Stager::could_help(&text));
        let plan = self.planning.filter(|tenant| stager.is_some() || tenant.plans.could_help(&text)).map(|tenant| {
            match planner.map(|planner| Arc::new(planner.seal())).or_else(|| tenant.plans.cached(&text)) {
                Some(plan) => ready(plan).boxed(),
                // The guest takes longer to compile a program than this takes to plan it, so the two overlap.
                None => {
                    let (tenant, text) = (tenant.clone(), text.clone());
                    tokio::task::spawn_blocking(move || tenant.plans.plan(&text)).map(Result::unwrap_or_default).boxed()
                }
            }
        });
        let plan = plan.map(FutureExt::shared);
        // Files are read while the guest starts, so a program that could load one waits for its plan.
        if let (Some(stager), Some(plan)) = (stager, &plan) {
            stager.advance(&*plan.clone().await, &text);
        }
        Ok(Sealed { text, plan })
    }

    fn check_size(&self, bytes: usize) -> Result<(), Ending> {
        if bytes as u64 > self.limits.source { Err(Ending::Stopped(Limit::Source)) } else { Ok(()) }
    }

    async fn receive(
        &mut self,
        mut chunks: BoxStream<'static, io::Result<Vec<u8>>>,
    ) -> Result<(Vec<u8>, Option<Planner>), Ending> {
        let streaming = self.cursor.is_some() && self.planning.is_some();
        let mut planner = streaming.then(|| Planner::new(self.jobs.broker().tools().clone()));
        let (mut text, mut wake) = (Vec::new(), None);
        let give_up = after(self.limits.timeout.saturating_mul(STREAM_TIMEOUTS));
        let mut stall = std::pin::pin!(tokio::time::sleep_until(after(self.limits.timeout)));
        loop {
            let look_again = tokio::select! {
                biased;
                () = &mut stall => return Err(Ending::Stopped(Limit::SlowSource)),
                chunk = chunks.next() => {
                    let Some(chunk) = chunk.transpose().map_err(Ending::BrokenStream)? else { return Ok((text, planner)) };
                    if text.is_empty() {
                        *self.began = Instant::now();
                    }
                    self.check_size(text.len() + chunk.len())?;
                    text.extend_from_slice(&chunk);
                    stall.as_mut().reset(after(self.limits.timeout).min(give_up));
                    let mut closed = false;
                    for (index, piece) in chunk.chunks(PLANNED_AT_ONCE).enumerate() {
                        if index > 0 {
                            tokio::task::yield_now().await;
                        }
                        closed |= planner.as_mut().is_some_and(|planner| planner.feed(piece));
                    }
                    closed
                }
                () = news(self.jobs, wake) => true,
            };
            if look_again && let (Some(planner), Some(cursor)) = (&planner, &mut self.cursor) {
                let due = cursor.advance(planner.plan(), self.origin.elapsed(), &Labelled(self.jobs, Origin::Stream));
                self.stager.iter().for_each(|stager| stager.advance(planner.plan(), &text));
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
