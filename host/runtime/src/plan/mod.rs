//! Follows a run through its plan, and starts the calls that the plan shows, while the source streams and after.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pysolate_abi::{ToolId, Value};
use pysolate_contract::Arguments;
use pysolate_jobs::{Delivery, Hint, JobId, Jobs, Origin, Reason, ReasonKind};
use pysolate_plan::{Cursor, Dispatch, Hold, Plan, SiteId, Strategy};
use pysolate_sandbox::Stop;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::context::{Context, Launch};
use crate::extension::{Attached, Call, Extension};
use crate::options::Optimizations;
use crate::run::Run;

pub(crate) fn attach(run: &mut Run) -> Attached {
    let mut switches = run.options.switches();
    // An earlier cell may have left code that can see a sink.
    switches.sinking &= !run.options.continues_session();
    let Optimizations { streaming, hoisting, sinking, .. } = switches;
    let is_useful = (streaming || hoisting || sinking) && run.options.tenant.plans.is_useful();
    let (progress, wake_changed) = Default::default();
    Ok(is_useful.then(|| Box::new(Follower { switches, origin: Instant::now(), progress, wake_changed }) as _))
}

struct Follower {
    switches: Optimizations,
    /// The cursor's time counts from here.
    origin: Instant,
    progress: Mutex<Option<Progress>>,
    wake_changed: Notify,
}

struct Progress {
    cursor: Cursor<JobId>,
    /// The site of each open call that has one.
    sites: HashMap<usize, SiteId>,
    /// When the cursor wants to look again.
    wake: Option<Instant>,
}

impl Follower {
    /// Moves the cursor, if there is a plan to follow, and then starts what is due unless `step` says not to.
    fn follow(&self, run: &Context, step: impl FnOnce(&mut Progress, &Plan, &Labelled<'_>) -> bool) {
        run.with_plan(|plan, sealed| {
            let (on, origin) =
                if sealed { (self.switches.hoisting, Origin::Plan) } else { (self.switches.streaming, Origin::Stream) };
            if !on {
                return;
            }
            let (mut progress, jobs) =
                (self.progress.lock(), Labelled(&run.jobs, origin, !run.options.continues_session()));
            let progress = progress.get_or_insert_with(|| {
                let strategy =
                    Strategy { speculate: self.switches.speculation, just_in_time: self.switches.just_in_time };
                let cursor = Cursor::new(run.tools().clone(), strategy, run.inputs.clone());
                Progress { cursor, sites: HashMap::new(), wake: None }
            });
            if step(progress, plan, &jobs) {
                let wake = progress.cursor.advance(plan, self.origin.elapsed(), &jobs);
                let wake = wake.and_then(|wake| self.origin.checked_add(wake));
                if std::mem::replace(&mut progress.wake, wake) != wake {
                    self.wake_changed.notify_one();
                }
            }
        });
    }
}

#[async_trait::async_trait]
impl Extension for Follower {
    async fn accompany(&self, run: &Arc<Context>) -> Stop {
        loop {
            let (wake, changed) = (self.progress.lock().as_ref().and_then(|it| it.wake), self.wake_changed.notified());
            match wake {
                Some(wake) if timeout_at(wake, self.wake_changed.notified()).await.is_err() => {
                    self.progress.lock().iter_mut().for_each(|progress| progress.wake = None);
                    self.landed(run);
                }
                Some(_) => {}
                None => changed.await,
            }
        }
    }

    fn wants_plan(&self, run: &Context, source: Option<&[u8]>) -> bool {
        source.map_or(self.switches.streaming, |source| run.options.tenant.plans.could_help(source))
    }

    fn planned(&self, run: &Context, _: &[u8]) {
        self.follow(run, |progress, plan, Labelled(_, origin, _)| {
            if *origin == Origin::Plan {
                progress.cursor.seal(self.origin.elapsed());
            }
            // Source that the planner could not read may be a syntax error, so its calls wait for the program's first.
            *origin == Origin::Stream || plan.is_complete()
        });
    }

    /// Sinks change the code, so a program that could have some waits for its plan.
    async fn sealed(&self, run: &Context, launch: &mut Launch) {
        let may_sink = || self.switches.sinking && run.tools().has_total_tools();
        if let Some(plan) = launch.plan.clone().filter(|_| may_sink()) {
            launch.sinks = plan.await.sinks().iter().map(|sink| (sink.statement, sink.passes)).collect();
        }
    }

    fn landed(&self, run: &Context) {
        self.follow(run, |_, _, _| true);
    }

    fn reached(&self, run: &Context, call: &Call) {
        self.follow(run, |Progress { cursor, sites, .. }, plan, jobs| {
            let site = cursor.reach(plan, (call.tool, call.line, &call.args), jobs);
            sites.extend(site.map(|site| (call.index, site)));
            match site.and_then(|site| cursor.take_hold(site)) {
                Some(Hold::Guess) => run.jobs.hold_back(call.tool, &call.args, ReasonKind::SamePath.into()),
                Some(Hold::Write(line)) => run.jobs.hold_back(call.tool, &call.args, Reason::write(line)),
                None => {}
            }
            false
        });
    }

    fn linearized(&self, run: &Context, call: &Call, job: JobId) -> Result<(), Stop> {
        self.follow(run, |Progress { cursor, sites, .. }, _, _| {
            cursor.took(sites.get(&call.index).copied(), job, self.origin.elapsed());
            true
        });
        Ok(())
    }

    fn materialized(&self, run: &Context, call: &Call, outcome: Result<&Delivery, &[u8]>) {
        self.follow(run, |Progress { cursor, sites, .. }, plan, _| {
            let site = sites.remove(&call.index);
            let room = cursor.room_for(plan, site);
            let kept = |it: &Delivery| it.value(room).unwrap_or_else(|| (Arc::default(), usize::MAX));
            cursor.returned(site, outcome.ok().map(kept), self.origin.elapsed());
            true
        });
    }
}

/// A run's jobs, labelling what they start with an origin. The last field is whether the plan can be sure of anything:
/// an earlier cell may have bound any name, even a tool's, so then all that it shows is a guess.
struct Labelled<'a>(&'a Jobs, Origin, bool);

impl Dispatch for Labelled<'_> {
    type Job = JobId;

    fn prepare(&self, tool: ToolId, args: Arguments, same_path: bool, line: u32) -> Option<JobId> {
        self.0.prepare(Hint { tool, args, same_path: same_path && self.2, origin: self.1, line })
    }

    fn warm(&self, tool: ToolId) {
        self.0.warm(tool);
    }

    fn confirm(&self, job: JobId) {
        if self.2 {
            self.0.confirm(job);
        }
    }

    fn discard(&self, job: JobId) {
        self.0.discard(job);
    }

    fn discard_if_stale(&self, job: JobId) -> bool {
        self.0.discard_if_stale(job)
    }

    fn early_result(&self, job: JobId, room: usize) -> Option<(Arc<Value>, usize)> {
        self.0.early_result(job)?.value(room)
    }

    fn latency(&self, tool: ToolId) -> Option<Duration> {
        self.0.broker().latency(tool)
    }
}
