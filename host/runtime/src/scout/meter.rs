//! Processor time spent in a future. Unlike wall time, it does not grow on a busy machine.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::future::poll_fn;
use rustix::time::{ClockId, clock_gettime};

use super::load::{self, Seat};
use crate::signals;

#[derive(Default)]
pub(crate) struct Meter {
    spent: AtomicU64,
    /// The thread's clock when the present poll began.
    began: AtomicU64,
}

impl Meter {
    pub fn read(&self) -> Duration {
        Duration::from_nanos(self.spent.load(Ordering::Relaxed))
    }

    /// The same, from within the future that is measured.
    pub fn read_within(&self) -> Duration {
        self.read() + thread_time().saturating_sub(Duration::from_nanos(self.began.load(Ordering::Relaxed)))
    }

    /// Measures a guest, which also counts towards its thread's load.
    pub async fn measure<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut seat) = (pin!(future), None);
        poll_fn(|context| {
            // A guest counts on the thread that last ran it.
            seat.replace(Seat::for_guest());
            signals::reassert();
            let (began, before) = (Instant::now(), thread_time());
            self.began.store(before.as_nanos() as u64, Ordering::Relaxed);
            let polled = future.as_mut().poll(context);
            self.spent.fetch_add(thread_time().saturating_sub(before).as_nanos() as u64, Ordering::Relaxed);
            load::worked(began, Instant::now());
            polled
        })
        .await
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
