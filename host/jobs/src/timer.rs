//! A run's time limit, which stands still while the run waits for a person or for its caller.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// No clock can count to the end of any duration.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// The time that a run has left.
#[derive(Default)]
pub struct Timer {
    state: Mutex<State>,
    restarted: Notify,
}

#[derive(Default)]
struct State {
    /// As of `since`. Absent until it is set.
    left: Option<Duration>,
    /// Absent while it stands still.
    since: Option<Instant>,
    is_blocked: bool,
    questions: usize,
    suspended: Duration,
}

/// One question that is out. The time stands still while there is any, and the program is blocked. So a program gains
/// no time to compute in by leaving a question open.
pub struct Asking<'a>(&'a Timer);

impl Timer {
    fn change(&self, change: impl FnOnce(&mut State)) {
        let state = &mut *self.state.lock();
        change(state);
        let runs = state.left.is_some() && !(state.is_blocked && state.questions > 0);
        if runs != state.since.is_some() {
            (state.left, state.since) = (state.left(), runs.then(Instant::now));
            self.restarted.notify_one();
        }
    }

    /// Starts it anew.
    pub fn set(&self, left: Duration) {
        self.change(|state| (state.left, state.since) = (Some(left.min(CENTURY)), None));
    }

    /// What is left, once it has been set.
    pub fn left(&self) -> Option<Duration> {
        self.state.lock().left()
    }

    /// Stops it for a suspension, and gives what is left.
    pub fn stop(&self) -> Duration {
        let state = &mut *self.state.lock();
        let left = state.left();
        (state.left, state.since) = (None, None);
        left.unwrap_or_default()
    }

    /// Says whether the program is waiting for a tool.
    pub fn set_blocked(&self, is_blocked: bool) {
        self.change(|state| state.is_blocked = is_blocked);
    }

    /// Whether it is.
    pub fn is_blocked(&self) -> bool {
        self.state.lock().is_blocked
    }

    /// Counts a question until this is dropped.
    pub fn asking(&self) -> Asking<'_> {
        self.change(|state| state.questions += 1);
        Asking(self)
    }

    pub(crate) fn add_suspension(&self, length: Duration) {
        self.state.lock().suspended += length;
    }

    /// Sleeps, and does not count the time in which the run is suspended.
    pub async fn sleep(&self, mut time: Duration) {
        while !time.is_zero() {
            let before = self.state.lock().suspended;
            tokio::time::sleep(time.min(CENTURY)).await;
            time = (self.state.lock().suspended - before).min(time);
        }
    }

    /// Completes when no time is left.
    pub async fn expired(&self) {
        loop {
            let deadline = {
                let state = self.state.lock();
                state.since.zip(state.left).map(|(since, left)| since + left)
            };
            match deadline {
                Some(deadline) if deadline <= Instant::now() => return,
                Some(deadline) => drop(tokio::time::timeout_at(deadline, self.restarted.notified()).await),
                None => self.restarted.notified().await,
            }
        }
    }
}

impl State {
    fn left(&self) -> Option<Duration> {
        Some(self.left?.saturating_sub(self.since.map_or(Duration::ZERO, |since| since.elapsed())))
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.questions -= 1);
    }
}
