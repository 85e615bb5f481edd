//! What guests have used. Unlike wall time, processor time does not grow on a busy machine.

use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::future::poll_fn;
use rustix::time::{ClockId, clock_gettime};

use crate::{load, signals};

/// What one guest has used, or several in a row.
#[derive(Default)]
pub struct Usage {
    spent: AtomicU64,
    /// The thread's clock when the present poll began.
    began: AtomicU64,
    growth: AtomicU64,
    /// How many bytes of its dataset it shares, once it has received that.
    pub shared_bytes: OnceLock<usize>,
}

impl Usage {
    /// Processor time.
    pub fn cpu(&self) -> Duration {
        Duration::from_nanos(self.spent.load(Ordering::Relaxed))
    }

    /// The most that a memory has grown beyond its image.
    pub fn growth(&self) -> u64 {
        self.growth.load(Ordering::Relaxed)
    }

    pub(crate) fn grew_by(&self, bytes: usize) {
        self.growth.fetch_max(bytes as u64, Ordering::Relaxed);
    }

    /// Processor time, from within the future that is measured.
    pub(crate) fn cpu_within(&self) -> Duration {
        self.cpu() + thread_time().saturating_sub(Duration::from_nanos(self.began.load(Ordering::Relaxed)))
    }

    /// Measures a guest, which also counts towards its thread's load.
    pub(crate) async fn measure<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, mut counted) = (pin!(future), None);
        poll_fn(|context| {
            // A guest counts on the thread that last ran it.
            counted.replace(load::count_guest());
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
