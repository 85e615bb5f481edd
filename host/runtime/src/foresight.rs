//! What looks ahead of a running program: the follower of its plan and, if that leaves calls out, a scout.

use std::future::pending;
use std::sync::Arc;

use futures::future::{BoxFuture, Shared};
use pysolate_config::Limits;
use pysolate_jobs::{JobId, Jobs};
use pysolate_plan::{Cursor, Plan};
use tokio::time::Instant;

use crate::follower::Follower;
use crate::journal::Tape;
use crate::scout::{Lookout, Mission};

/// A program is planned while its guest starts and compiles it. Its first call waits for this.
pub(crate) type Foreseeing = Shared<BoxFuture<'static, Arc<Foresight>>>;

#[derive(Default)]
pub(crate) struct Foresight {
    pub follower: Option<Follower>,
    pub lookout: Option<Arc<Lookout>>,
}

/// What a run has ready for when its plan is.
pub(crate) struct Groundwork {
    pub jobs: Arc<Jobs>,
    pub cursor: Cursor<JobId>,
    /// What the cursor's time counts from.
    pub origin: Instant,
    /// Absent if no scout may run.
    pub scout_tape: Option<Arc<Tape>>,
    pub limits: Limits,
}

impl Groundwork {
    pub fn follow(self, plan: Arc<Plan>) -> Foresight {
        let Self { jobs, cursor, origin, scout_tape, limits } = self;
        let tape = scout_tape.filter(|_| plan.needs_scout());
        let lookout = tape.map(|tape| Arc::new(Lookout::new(jobs.clone(), tape, &limits)));
        Foresight { follower: Some(Follower::start(plan, jobs, cursor, origin)), lookout }
    }
}

impl Foresight {
    /// Works for as long as the program runs. It must be polled in the real guest's task, after it.
    pub async fn watch(&self, mission: Mission<'_>) -> ! {
        if let Some(follower) = &self.follower {
            let following = follower.follow(|| self.lookout.iter().for_each(|lookout| lookout.landed()));
            let scouting = async {
                if let Some(lookout) = &self.lookout {
                    lookout.scout(mission).await;
                }
            };
            futures::join!(following, scouting);
        }
        pending().await
    }
}
