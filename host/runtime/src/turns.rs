//! Shares the processors between tenants, however many programs each has spinning.
//!
//! A guest that starts, or wakes from a wait, runs at once. If it is still running after [`ALLOWANCE`], it goes on only
//! in turns, and its tenant has one turn for each processor. So a busy tenant puts no more than that many guests ahead
//! of anybody else's work. A guest that dodges this with short waits queues in the same way, once it has run for as
//! long in all.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::future::poll_fn;
use tokio::sync::Semaphore;

use crate::lock;

/// How long a guest may run before it needs a turn.
const ALLOWANCE: Duration = Duration::from_millis(2);
const TURN: Duration = Duration::from_millis(1);

/// One tenant's turns.
#[derive(Debug)]
pub(crate) struct Turns {
    free: Semaphore,
    processors: usize,
    /// Each guest holds a clone.
    guests: Arc<()>,
}

/// How long a guest may go on. It looks at each of its ticks.
#[derive(Clone)]
pub(crate) struct Slice(Arc<Mutex<Term>>);

struct Term {
    end: Instant,
    /// Whether the guest is suspended because the end came.
    preempted: bool,
}

impl Slice {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Term { end: Instant::now() + TURN, preempted: false })))
    }

    fn renew(&self, end: Instant) {
        *lock(&self.0) = Term { end, preempted: false };
    }

    fn is_over(&self) -> bool {
        let mut term = lock(&self.0);
        term.preempted = Instant::now() >= term.end;
        term.preempted
    }

    /// A tick of a guest that [`Turns::run`] drives. It needs no waker, since that polls the guest again.
    pub async fn tick(&self) {
        if self.is_over() {
            futures::pending!();
        }
    }

    /// A tick of a guest that takes no turns. The yield lets the executor poll for I/O and timers.
    pub async fn tick_alone(&self) {
        if self.is_over() {
            tokio::task::yield_now().await;
            self.renew(Instant::now() + TURN);
        }
    }
}

impl Turns {
    pub fn new(processors: usize) -> Self {
        Self { free: Semaphore::new(processors), processors, guests: Arc::default() }
    }

    fn is_crowded(&self) -> bool {
        Arc::strong_count(&self.guests) - 1 > self.processors
    }

    pub async fn run<T>(&self, slice: &Slice, guest: impl Future<Output = T>) -> T {
        let (mut guest, mut turn, _counted) = (pin!(guest), None, self.guests.clone());
        loop {
            let mut busy = Duration::ZERO;
            let ended = poll_fn(|context| {
                let held = turn.take();
                let began = Instant::now();
                slice.renew(began + if held.is_some() { TURN } else { ALLOWANCE });
                let polled = guest.as_mut().poll(context);
                busy += began.elapsed();
                match polled {
                    Poll::Pending if lock(&slice.0).preempted => Poll::Ready(None),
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
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[tokio::test]
    async fn guests_that_wait_before_their_time_is_up_still_take_turns() {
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
            tokio::spawn(async move { turns.run::<()>(&Slice::new(), guest).await });
        }
        const ROUNDS: usize = 40;
        for _ in 0..ROUNDS {
            tokio::task::yield_now().await;
        }
        // With no turns, all 20 would take a step in each of the executor's rounds.
        assert!((ROUNDS / 4..5 * ROUNDS).contains(&steps.load(Relaxed)), "{steps:?}");
    }
}
