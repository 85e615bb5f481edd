//! Shares the processors between groups of guests, however many each has spinning.
//!
//! A guest that starts, or wakes from a wait, runs at once. If it is still running after [`ALLOWANCE`], it goes on only
//! in time slices, and its group has one permit for each processor. So a busy group puts no more than that many guests
//! ahead of anybody else's work. A guest that dodges this with short waits queues in the same way, once it has run for
//! as long in all.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::future::poll_fn;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;

/// How long a guest may run before it needs a permit.
const ALLOWANCE: Duration = Duration::from_millis(2);
const SLICE: Duration = Duration::from_millis(1);
/// A guest with more bytes than this in its memory or in one file is *heavy*: one of its steps may take many slices.
pub(crate) const HEAVY: u64 = 16 << 20;
const HEAVY_SLICE: Duration = Duration::from_millis(4);

static MAY_BLOCK_IN_PLACE: AtomicBool = AtomicBool::new(false);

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
    /// Whether [`Scheduler::run`] drives it.
    is_scheduled: bool,
    is_heavy: bool,
}

/// Says that every executor in this process lets a task block in place, which one under a `LocalSet` does not.
/// Heavy guests then hand their thread's other tasks to another thread while they run.
pub fn allow_blocking_in_place() {
    MAY_BLOCK_IN_PLACE.store(true, Relaxed);
}

impl TimeSlice {
    pub fn new(is_scheduled: bool) -> Self {
        Self(Arc::new(Mutex::new(Term {
            end: Instant::now() + SLICE,
            preempted: false,
            is_scheduled,
            is_heavy: false,
        })))
    }

    /// Says whether the guest is heavy.
    fn renew(&self, length: Duration) -> bool {
        let term = &mut *self.0.lock();
        (term.end, term.preempted) = (Instant::now() + if term.is_heavy { HEAVY_SLICE } else { length }, false);
        term.is_heavy
    }

    /// A guest that is scheduled needs no waker, since it is polled again. Another's yield lets the executor poll for
    /// I/O and timers.
    pub async fn tick(&self) {
        let (is_over, is_scheduled) = {
            let term = &mut *self.0.lock();
            term.preempted = Instant::now() >= term.end;
            (term.preempted, term.is_scheduled)
        };
        if is_over && is_scheduled {
            futures::pending!();
        } else if is_over {
            tokio::task::yield_now().await;
            self.renew(SLICE);
        }
    }

    /// Notes that the guest is about to hold so many bytes in one place. One step can then copy or fill them all.
    pub async fn weigh(&self, bytes: u64) {
        let may_block = || Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
        if bytes > HEAVY && MAY_BLOCK_IN_PLACE.load(Relaxed) && !self.0.lock().is_heavy && may_block() {
            self.0.lock().is_heavy = true;
            tokio::task::yield_now().await;
        }
    }

    /// Polls the guest once.
    fn step<T>(&self, length: Option<Duration>, poll: impl FnOnce() -> T) -> T {
        let is_heavy = length.map_or_else(|| self.0.lock().is_heavy, |length| self.renew(length));
        if is_heavy { tokio::task::block_in_place(poll) } else { poll() }
    }

    /// Drives a guest that has no scheduler.
    pub async fn run<T>(&self, guest: impl Future<Output = T>) -> T {
        let mut guest = pin!(guest);
        poll_fn(|context| self.step(None, || guest.as_mut().poll(context))).await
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
                let length = if held.is_some() { SLICE } else { ALLOWANCE };
                let polled = slice.step(Some(length), || guest.as_mut().poll(context));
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
            tokio::spawn(async move { scheduler.run::<()>(&TimeSlice::new(true), guest).await });
        }
        const ROUNDS: usize = 40;
        for _ in 0..ROUNDS {
            tokio::task::yield_now().await;
        }
        // With no scheduler, all 20 would take a step in each of the executor's rounds.
        assert!((ROUNDS / 4..5 * ROUNDS).contains(&steps.load(Relaxed)), "{steps:?}");
    }
}
