//! Shares the processors between tenants, however many programs each has spinning.
//!
//! A guest that starts, or wakes from a wait, runs at once. If it is still running two ticks later, it goes on only in
//! turns of one tick, and its tenant has one turn for each processor. So a busy tenant puts no more than that many
//! guests ahead of anybody else's work. A guest that dodges the ticks with short waits queues in the same way, once it
//! has run for as long in all.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::future::poll_fn;
use tokio::sync::Semaphore;
use wasmtime::UpdateDeadline;

/// How long a guest may run between two turns, while its tenant has more guests than turns.
const ALLOWANCE: Duration = Duration::from_millis(2);

/// Its deadline may have passed while it waited, so the next tick is no sign that it is busy.
const WOKEN: u8 = 0;
const RUNNING: u8 = 1;
const PREEMPTED: u8 = 2;

/// One tenant's turns.
#[derive(Debug)]
pub(crate) struct Turns {
    free: Semaphore,
    processors: usize,
    /// Each guest holds a clone.
    guests: Arc<()>,
}

/// Tells [`Turns::run`] why its guest is suspended.
#[derive(Clone, Default)]
pub(crate) struct Slice(Arc<AtomicU8>);

impl Slice {
    /// What the guest's store does at each tick.
    pub fn tick(&self) -> UpdateDeadline {
        if self.0.swap(RUNNING, Relaxed) == WOKEN {
            return UpdateDeadline::Continue(1);
        }
        self.0.store(PREEMPTED, Relaxed);
        // It needs no waker, since `Turns::run` polls the guest again.
        UpdateDeadline::YieldCustom(1, Box::pin(async { futures::pending!() }))
    }
}

impl Turns {
    pub fn new(processors: usize) -> Self {
        Self { free: Semaphore::new(processors), processors, guests: Arc::default() }
    }

    fn is_crowded(&self) -> bool {
        Arc::strong_count(&self.guests) - 1 > self.processors
    }

    pub async fn run<T>(&self, Slice(state): &Slice, guest: impl Future<Output = T>) -> T {
        let (mut guest, mut turn, _counted) = (pin!(guest), None, self.guests.clone());
        loop {
            let mut busy = Duration::ZERO;
            let ended = poll_fn(|context| {
                let held = turn.take();
                state.store(if held.is_some() { RUNNING } else { WOKEN }, Relaxed);
                let began = Instant::now();
                let polled = guest.as_mut().poll(context);
                busy += began.elapsed();
                match polled {
                    Poll::Pending if state.load(Relaxed) == PREEMPTED => Poll::Ready(None),
                    Poll::Pending if busy > ALLOWANCE && self.is_crowded() => Poll::Ready(None),
                    polled => polled.map(Some),
                }
            });
            if let Some(output) = ended.await {
                return output;
            }
            turn = self.free.acquire().await.ok();
            // This lets the executor poll for I/O and timers, which handing the turn straight on would not.
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[tokio::test]
    async fn guests_that_wait_before_each_tick_still_take_turns() {
        let (turns, steps) = (Arc::new(Turns::new(1)), Arc::new(AtomicUsize::new(0)));
        for _ in 0..20 {
            let (turns, steps) = (turns.clone(), steps.clone());
            let guest = async move {
                loop {
                    std::thread::sleep(ALLOWANCE / 2);
                    steps.fetch_add(1, Relaxed);
                    tokio::task::yield_now().await;
                }
            };
            tokio::spawn(async move { turns.run::<()>(&Slice::default(), guest).await });
        }
        const ROUNDS: usize = 40;
        for _ in 0..ROUNDS {
            tokio::task::yield_now().await;
        }
        // With no turns, all 20 would take a step in each of the executor's rounds.
        assert!((ROUNDS / 4..5 * ROUNDS).contains(&steps.load(Relaxed)), "{steps:?}");
    }
}
