//! Keeps scouts from crowding out real runs: each of the executor's threads has a seat for one pass.
//!
//! A pass yields at every tick, and the executor then runs all other work that is ready. So with one pass to a thread,
//! scouts get the time that real runs leave over, and little else.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    static SEATED: Arc<AtomicUsize> = Arc::default();
}

/// It stays with the thread that it was taken on, wherever its pass moves.
pub(super) struct Seat(Arc<AtomicUsize>);

impl Seat {
    pub fn is_free() -> bool {
        SEATED.with(|seated| seated.load(Relaxed) == 0)
    }

    /// Also if it is not free, so that a pass that was paused can finish.
    pub fn take() -> Self {
        let seated = SEATED.with(Arc::clone);
        seated.fetch_add(1, Relaxed);
        Self(seated)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
