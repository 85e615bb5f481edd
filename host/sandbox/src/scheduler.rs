//! Shares the processors between groups of guests, however many each has spinning.
//!
//! A guest that starts, or wakes from a wait, runs at once. If it is still running after [`ALLOWANCE`], it goes on only
//! in time slices, and its group has one permit for each processor. So a busy group puts no more than that many guests
//! ahead of anybody else's work. A guest that dodges this with short waits queues in the same way, once it has run for
//! as long in all.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::future::poll_fn;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// How long a guest may run before it needs a permit.
const ALLOWANCE: Duration = Duration::from_millis(2);
const SLICE: Duration = Duration::from_millis(1);

/// One group's share of the processors.
#[derive(Debug)]
pub struct Scheduler {
    free: Semaphore,
    processors: usize,
    /// Each guest holds a clone.
    guests: Arc<()>,
}

/// How long a guest may go on. It looks at each of its ticks.
#[derive(Clone)]
pub(crate) struct TimeSlice(Arc<Mutex<Term>>);

struct Term {
    end: Instant,
    /// Whether the guest is suspended because the end came.
    preempted: bool,
}

impl TimeSlice {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Term { end: Instant::now() + SLICE, preempted: false })))
    }

    fn renew(&self, end: Instant) {
        *self.0.lock() = Term { end, preempted: false };
    }

    fn is_over(&self) -> bool {
        let mut term = self.0.lock();
        term.preempted = Instant::now() >= term.end;
        term.preempted
    }

    /// A tick of a guest that [`Scheduler::run`] drives. It needs no waker, since that polls the guest again.
    pub async fn tick(&self) {
        if self.is_over() {
            futures::pending!();
        }
    }

    /// A tick of a guest that has no scheduler. The yield lets the executor poll for I/O and timers.
    pub async fn tick_alone(&self) {
        if self.is_over() {
            tokio::task::yield_now().await;
            self.renew(Instant::now() + SLICE);
        }
    }
}

impl Default for Scheduler {
    fn default() -> Self {
        Self::new(std::thread::available_parallelism().map_or(1, usize::from))
    }
}

impl Scheduler {
    fn new(processors: usize) -> Self {
        Self { free: Semaphore::new(processors), processors, guests: Arc::default() }
    }

    fn is_crowded(&self) -> bool {
        Arc::strong_count(&self.guests) - 1 > self.processors
    }

    pub(crate) async fn run<T>(&self, slice: &TimeSlice, guest: impl Future<Output = T>) -> T {
        let (mut guest, mut permit, _counted) = (pin!(guest), None, self.guests.clone());
        loop {
            let mut busy = Duration::ZERO;
            let ended = poll_fn(|context| {
                let held = permit.take();
                let began = Instant::now();
                slice.renew(began + if held.is_some() { SLICE } else { ALLOWANCE });
                let polled = guest.as_mut().poll(context);
                busy += began.elapsed();
                match polled {
                    Poll::Pending if slice.0.lock().preempted => Poll::Ready(None),
                    Poll::Pending if busy > ALLOWANCE && self.is_crowded() => Poll::Ready(None),
                    polled => polled.map(Some),
                }
            });
            if let Some(output) = ended.await {
                return output;
            }
            permit = self.free.acquire().await.ok();
            // This lets the executor poll for I/O and timers, which handing the permit straight on would not.
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[tokio::test]
    async fn guests_that_wait_before_their_time_is_up_still_queue() {
        let (scheduler, steps) = (Arc::new(Scheduler::new(1)), Arc::new(AtomicUsize::new(0)));
        for _ in 0..20 {
            let (scheduler, steps) = (scheduler.clone(), steps.clone());
            let guest = async move {
                loop {
                    std::thread::sleep(ALLOWANCE / 2);
                    steps.fetch_add(1, Relaxed);
                    tokio::task::yield_now().await;
                }
            };
            tokio::spawn(async move { scheduler.run::<()>(&TimeSlice::new(), guest).await });
        }
        const ROUNDS: usize = 40;
        for _ in 0..ROUNDS {
            tokio::task::yield_now().await;
        }
        // With no scheduler, all 20 would take a step in each of the executor's rounds.
        assert!((ROUNDS / 4..5 * ROUNDS).contains(&steps.load(Relaxed)), "{steps:?}");
    }
}
