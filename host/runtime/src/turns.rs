//! Shares the processors between tenants, however many programs each has spinning.
//!
//! A guest that starts, or wakes from a wait, runs at once. If it is still running two ticks later, it goes on only in
//! turns of one tick, and its tenant has one turn for each processor. So a busy tenant puts no more than that many
//! guests ahead of anybody else's work.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use futures::future::poll_fn;
use tokio::sync::Semaphore;
use wasmtime::UpdateDeadline;

/// Its deadline may have passed while it waited, so the next tick is no sign that it is busy.
const WOKEN: u8 = 0;
const RUNNING: u8 = 1;
const PREEMPTED: u8 = 2;

/// One tenant's turns.
#[derive(Debug)]
pub(crate) struct Turns(Semaphore);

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
        Self(Semaphore::new(processors))
    }

    pub async fn run<T>(&self, Slice(state): &Slice, guest: impl Future<Output = T>) -> T {
        let (mut guest, mut turn) = (pin!(guest), None);
        loop {
            let ended = poll_fn(|context| {
                let held = turn.take();
                state.store(if held.is_some() { RUNNING } else { WOKEN }, Relaxed);
                match guest.as_mut().poll(context) {
                    Poll::Pending if state.load(Relaxed) == PREEMPTED => Poll::Ready(None),
                    polled => polled.map(Some),
                }
            });
            if let Some(output) = ended.await {
                return output;
            }
            turn = self.0.acquire().await.ok();
            // This lets the executor poll for I/O and timers, which handing the turn straight on would not.
            tokio::task::yield_now().await;
        }
    }
}
