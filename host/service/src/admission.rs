//! Decides when a tenant's request may run.
//!
//! Invariant: a tenant's requests start in order, and only the first of them waits for the store or for the process.
//! The process serves its waiters in order too, so tenants take turns however long their queues are.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use pysolate_config::{Quota, Rate};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::refusal::Refusal;
use crate::store::{Lease, Store};

/// How many milliseconds pass before the store is asked again for a slot. They vary, so that no process always wins.
const RETRY_MS: std::ops::Range<u64> = 10..50;

/// One tenant's requests in this process.
pub(crate) struct Queue {
    state: Mutex<State>,
    /// Held by the first request in the queue.
    front: tokio::sync::Mutex<()>,
    /// Wakes that request when a run ends or the quota changes.
    changed: Notify,
}

struct State {
    quota: Quota,
    /// Requests that have a [`Place`].
    present: u64,
    /// Those of them that have a [`Slot`].
    running: u64,
    /// Whether the first request waits for the store or the process, so that the tenant's free slots are of no use.
    held_up: bool,
    /// When the runs so far will have been paid for, at the tenant's rate.
    paid_until: Instant,
}

/// The right to hold memory: a request's body, and then its answer.
pub(crate) struct Place(Arc<Queue>);

/// The right to run.
pub(crate) struct Slot {
    queue: Arc<Queue>,
    lease: Option<Lease>,
    _vacancy: OwnedSemaphorePermit,
}

/// Marks the queue as held up while it lives.
struct HeldUp<'a>(&'a Queue);

impl Queue {
    pub fn new(quota: Quota) -> Arc<Self> {
        let state = State { quota, present: 0, running: 0, held_up: false, paid_until: Instant::now() };
        Arc::new(Self { state: Mutex::new(state), front: tokio::sync::Mutex::new(()), changed: Notify::new() })
    }

    pub fn set_quota(&self, quota: Quota) {
        let mut state = self.state.lock();
        if state.quota.rate != quota.rate {
            state.paid_until = Instant::now();
        }
        state.quota = quota;
        self.changed.notify_one();
    }

    /// How many requests are running, and how many are not.
    pub fn load(&self) -> [u64; 2] {
        let state = self.state.lock();
        [state.running, state.waiting()]
    }

    pub fn join(self: &Arc<Self>) -> Result<Place, Refusal> {
        let mut state = self.state.lock();
        let free = if state.held_up { 0 } else { u64::from(state.quota.max_runs).saturating_sub(state.running) };
        if state.waiting() >= free + u64::from(state.quota.max_queue) {
            return Err(Refusal::QueueFull);
        }
        state.present += 1;
        Ok(Place(self.clone()))
    }

    /// Refuses a request that joined for a free slot, if that slot is of no use and the queue has no room for it.
    fn hold_up(&self) -> Result<HeldUp<'_>, Refusal> {
        let mut state = self.state.lock();
        if state.waiting() > u64::from(state.quota.max_queue) {
            return Err(Refusal::QueueFull);
        }
        state.held_up = true;
        Ok(HeldUp(self))
    }

    async fn lease(&self, store: &Arc<Store>, tenant: &str) -> Result<Lease, Refusal> {
        let mut held_up = None;
        loop {
            let quota = self.state.lock().quota;
            if let Some(lease) = store.take(tenant, quota).await? {
                return Ok(lease);
            }
            if held_up.is_none() {
                held_up = Some(self.hold_up()?);
            }
            let _ = tokio::time::timeout(Duration::from_millis(fastrand::u64(RETRY_MS)), self.changed.notified()).await;
        }
    }
}

impl State {
    fn waiting(&self) -> u64 {
        self.present.saturating_sub(self.running)
    }

    fn is_full(&self) -> bool {
        self.running >= u64::from(self.quota.max_runs)
    }

    /// Counts a run against the rate. `store/take.lua` does the same sum.
    fn pay(&mut self, now: Instant) -> Result<(), Refusal> {
        let Some(Rate { runs, per, .. }) = self.quota.rate else { return Ok(()) };
        let paid_until = self.paid_until.max(now) + per / runs;
        if paid_until > now + per {
            return Err(Refusal::RateLimited(paid_until - (now + per)));
        }
        self.paid_until = paid_until;
        Ok(())
    }
}

impl Place {
    /// Waits for this request's turn. Dropping the wait gives back all that it has taken.
    pub async fn admit(
        &self,
        vacancies: &Arc<Semaphore>,
        store: Option<&Arc<Store>>,
        tenant: &str,
    ) -> Result<Slot, Refusal> {
        let queue = &self.0;
        let _front = queue.front.lock().await;
        while queue.state.lock().is_full() {
            queue.changed.notified().await;
        }
        let lease = match store {
            Some(store) => Some(queue.lease(store, tenant).await?),
            None => queue.state.lock().pay(Instant::now()).map(|()| None)?,
        };
        let vacancy = match vacancies.clone().try_acquire_owned() {
            Ok(vacancy) => vacancy,
            Err(_) => {
                let held_up = queue.hold_up()?;
                let vacancy = vacancies.clone().acquire_owned().inspect(|_| drop(held_up));
                vacancy.await.map_err(|_| Refusal::Draining)?
            }
        };
        queue.state.lock().running += 1;
        Ok(Slot { queue: queue.clone(), lease, _vacancy: vacancy })
    }
}

impl Slot {
    /// As dropping it, but waits until the store knows, so that the client's next request finds the slot free.
    pub async fn release(mut self) {
        if let Some(lease) = self.lease.take() {
            lease.release().await;
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.state.lock().present -= 1;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.queue.state.lock().running -= 1;
        self.queue.changed.notify_one();
    }
}

impl Drop for HeldUp<'_> {
    fn drop(&mut self) {
        self.0.state.lock().held_up = false;
    }
}

#[cfg(test)]
mod tests {
    use pysolate_config::ServiceConfig;

    use super::*;

    fn queue(keys: &str) -> Arc<Queue> {
        let config = ServiceConfig::parse(&format!("[tenants.a]\ntoken = 't'\n{keys}"), "p.toml", |_| None);
        Queue::new(config.unwrap().tenants[0].quota)
    }

    #[tokio::test(start_paused = true)]
    async fn tenants_take_turns_however_long_their_lines_are() {
        let (vacancies, order) = (Arc::new(Semaphore::new(0)), Arc::new(Mutex::new(String::new())));
        let mut requests = Vec::new();
        for (name, count) in [("a", 6), ("b", 2), ("c", 3)] {
            let queue = queue("");
            for _ in 0..count {
                let (place, vacancies, order) = (queue.join().unwrap(), vacancies.clone(), order.clone());
                requests.push(tokio::spawn(async move {
                    let _slot = place.admit(&vacancies, None, name).await.unwrap();
                    order.lock().push_str(name);
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }));
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        vacancies.add_permits(1);
        futures::future::try_join_all(requests).await.unwrap();
        assert_eq!(*order.lock(), "abcabcacaaa");
    }

    #[tokio::test]
    async fn slots_that_the_process_cannot_honour_do_not_lengthen_the_queue() {
        let (queue, vacancies) = (queue("max_runs = 8\nmax_queue = 1"), Arc::new(Semaphore::new(0)));
        let (first, second) = (queue.join().unwrap(), queue.join().unwrap());
        assert!(matches!(first.admit(&vacancies, None, "a").await, Err(Refusal::QueueFull)));
        drop(first);
        let mut waiting = Box::pin(second.admit(&vacancies, None, "a"));
        assert!(futures::poll!(&mut waiting).is_pending() && queue.join().is_err());
        drop(waiting);
        drop(second);
        assert!(queue.load() == [0, 0] && queue.join().is_ok());
    }

    #[test]
    fn a_rate_allows_its_burst_and_then_one_run_for_each_share_of_the_period() {
        let queue = queue("rate = '3/m'");
        let (mut state, start) = (queue.state.lock(), Instant::now());
        let mut wait_at = |seconds| match state.pay(start + Duration::from_secs(seconds)) {
            Err(Refusal::RateLimited(wait)) => wait.as_secs(),
            _ => 0,
        };
        assert_eq!(
            [0, 0, 0, 0, 15, 20, 20, 900, 900, 900, 900].map(&mut wait_at),
            [0, 0, 0, 20, 5, 0, 20, 0, 0, 0, 20]
        );
    }
}
