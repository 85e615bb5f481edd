//! How busy guests keep each of the executor's threads, so that background guests need not crowd the others out.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

/// The seconds over which a thread's load is averaged.
const MEMORY: f64 = 0.1;
/// The share of its time from which a thread counts as busy.
const MAX_LOAD: f64 = 0.5;

thread_local! {
    static BACKGROUND: Arc<()> = Arc::default();
    static GUESTS: Arc<()> = Arc::default();
    /// The share of its time that the thread had spent in guests, and when.
    static LOAD: Cell<(f64, Instant)> = Cell::new((0.0, Instant::now()));
}

/// Counts a background guest that wants to run, on this thread, for as long as the result lives.
pub fn count_background() -> Arc<()> {
    BACKGROUND.with(Arc::clone)
}

pub(crate) fn count_guest() -> Arc<()> {
    GUESTS.with(Arc::clone)
}

/// Whether this thread has a background guest that wants to run.
pub fn has_background() -> bool {
    BACKGROUND.with(|guests| Arc::strong_count(guests) - 1 > 0)
}

/// Whether several guests keep this thread busy. One that has it to itself takes time from nobody.
pub fn is_high() -> bool {
    GUESTS.with(|guests| Arc::strong_count(guests) - 1 > 1) && load_at(Instant::now()) >= MAX_LOAD
}

/// Notes that this thread has been in a guest for this long.
pub(crate) fn worked(from: Instant, to: Instant) {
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
    fn a_thread_is_busy_only_while_several_guests_use_it() {
        let (_own, now) = (count_guest(), Instant::now());
        let other = count_guest();
        assert!(!has_background() && !is_high());
        let background = count_background();
        assert!(has_background());
        drop(background);
        // Busy until long after the test has ended.
        worked(now, now + Duration::from_secs(3600));
        assert!(is_high());
        drop(other);
        assert!(!has_background() && !is_high());
        assert!(load_at(now + Duration::from_secs(3601)) < 0.001);
    }
}
