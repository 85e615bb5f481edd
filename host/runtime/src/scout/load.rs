//! Keeps scouts from crowding out real runs. Each of the executor's threads has a seat for one pass, and gives it only
//! while it has time to spare.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// The seconds over which a thread's load is averaged.
const MEMORY: f64 = 0.1;
/// No pass starts on a thread that several guests keep busier than this.
const MAX_LOAD: f64 = 0.5;

thread_local! {
    static PASSES: Arc<AtomicUsize> = Arc::default();
    static GUESTS: Arc<AtomicUsize> = Arc::default();
    /// The share of its time that the thread had spent in guests, and when.
    static LOAD: Cell<(f64, Instant)> = Cell::new((0.0, Instant::now()));
}

/// Counts on the thread that it was taken on, wherever its owner moves.
pub(super) struct Seat(Arc<AtomicUsize>);

impl Seat {
    /// Also if it is not free, so that a pass that was paused can finish.
    pub fn for_pass() -> Self {
        PASSES.with(Self::take)
    }

    pub fn for_guest() -> Self {
        GUESTS.with(Self::take)
    }

    fn take(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count.clone())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

pub(super) fn has_free_seat() -> bool {
    PASSES.with(|passes| passes.load(Relaxed) == 0)
}

/// A run that has the thread to itself takes time from nobody.
pub(super) fn is_high() -> bool {
    GUESTS.with(|guests| guests.load(Relaxed) > 1) && load_at(Instant::now()) >= MAX_LOAD
}

/// Notes that this thread has been in a guest for this long.
pub(super) fn worked(from: Instant, to: Instant) {
    LOAD.set((load_at(to) + 1.0 - fading(from, to), to));
}

fn load_at(now: Instant) -> f64 {
    let (load, then) = LOAD.get();
    load * fading(then, now)
}

fn fading(from: Instant, to: Instant) -> f64 {
    (-to.duration_since(from).as_secs_f64() / MEMORY).exp()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_pass_needs_a_free_seat_and_a_thread_that_is_idle_or_its_own() {
        let (_own, now) = (Seat::for_guest(), Instant::now());
        let other = Seat::for_guest();
        assert!(has_free_seat() && !is_high());
        let pass = Seat::for_pass();
        assert!(!has_free_seat());
        drop(pass);
        // Busy until long after the test has ended.
        worked(now, now + Duration::from_secs(3600));
        assert!(is_high());
        drop(other);
        assert!(has_free_seat() && !is_high());
        assert!(load_at(now + Duration::from_secs(3601)) < 0.001);
    }
}
