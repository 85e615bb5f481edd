//! Processor time spent in a future. Unlike wall time, it does not grow on a busy machine.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::poll_fn;
use rustix::time::{ClockId, clock_gettime};

#[derive(Default)]
pub(crate) struct Meter(AtomicU64);

impl Meter {
    pub fn read(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }

    pub async fn measure<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        poll_fn(|context| {
            let before = thread_time();
            let polled = future.as_mut().poll(context);
            self.0.fetch_add(thread_time().saturating_sub(before).as_nanos() as u64, Ordering::Relaxed);
            polled
        })
        .await
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
