//! Waits until a cell can do no more without an answer from outside, and has found all the questions that it can.

use std::future::pending;
use std::task::Poll;
use std::time::Duration;

use futures::future::poll_fn;
use pysolate_jobs::Activity;
use tokio::time::{Instant, sleep_until};

use crate::execution::Execution;

/// How long a suspension waits for early calls to the Host's own tools.
const GRACE: Duration = Duration::from_secs(1);

/// It must be polled whenever the guest or an extension has been, and after them.
pub(super) async fn standstill(execution: &Execution) {
    if !execution.run.options.may_suspend() {
        return pending().await;
    }
    let jobs = &execution.run.jobs;
    let look = || {
        let activity = if jobs.timer().is_blocked() { jobs.activity() } else { Activity::Moving };
        (activity, activity != Activity::Moving && execution.extensions.iter().any(|it| it.is_searching()))
    };
    // Since when the program has been waiting for an answer, with its time standing still.
    let mut waiting = None;
    loop {
        let seen @ (activity, is_searching) = look();
        waiting =
            (activity != Activity::Moving).then(|| waiting.unwrap_or_else(|| (Instant::now(), jobs.timer().asking())));
        let give_up = waiting.as_ref().map(|(since, _)| *since + GRACE).filter(|_| !is_searching);
        if give_up.is_some_and(|time| activity == Activity::Still || time <= Instant::now()) {
            // A call may have ended on another thread since the guest and the extensions were polled.
            tokio::task::yield_now().await;
            if look() == seen {
                return;
            }
            continue;
        }
        tokio::select! {
            () = poll_fn(|_| if look() == seen { Poll::Pending } else { Poll::Ready(()) }) => {}
            () = jobs.moved() => {}
            () = async { sleep_until(give_up.unwrap_or_else(Instant::now)).await }, if give_up.is_some() => {}
        }
    }
}
