//! A tool's concurrency. Slots go by priority and then by age, and early work gives its slot up to demand.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::lock;
use crate::work::{Priority, Work};

#[derive(Debug)]
pub(crate) struct Slots {
    limit: usize,
    occupants: Mutex<Occupants>,
}

/// By priority, and then by arrival.
type Rank = (Reverse<Priority>, u64);

#[derive(Debug, Default)]
struct Occupants {
    running: BTreeMap<u64, Arc<Work>>,
    queued: BTreeMap<Rank, (Arc<Work>, oneshot::Sender<()>)>,
}

/// A place in the queue, and then a slot. Dropping it gives up either.
pub(crate) struct Place<'a> {
    slots: &'a Slots,
    work: Arc<Work>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { limit, occupants: Mutex::default() }
    }

    pub async fn acquire(&self, work: &Arc<Work>) -> Place<'_> {
        let place = Place { slots: self, work: work.clone() };
        let turn = {
            let mut occupants = lock(&self.occupants);
            if occupants.running.len() < self.limit {
                occupants.running.insert(work.id, work.clone());
                return place;
            }
            let (wake, turn) = oneshot::channel();
            occupants.enqueue(work.clone(), wake);
            turn
        };
        // The sender is dropped unsent only by this place's own drop.
        let _ = turn.await;
        place
    }

    pub fn promote(&self, work: &Work, priority: Priority) {
        let mut occupants = lock(&self.occupants);
        if priority > work.priority() {
            let waiting = occupants.queued.remove(&(Reverse(work.rank()), work.id));
            work.set_priority(priority);
            if let Some((work, wake)) = waiting {
                occupants.enqueue(work, wake);
            }
        }
    }

    /// Interrupts all work that no program is waiting for.
    pub fn interrupt_early(&self) {
        let occupants = lock(&self.occupants);
        let all = occupants.running.values().chain(occupants.queued.values().map(|(work, _)| work));
        all.filter(|work| work.priority() < Priority::Demand).for_each(|work| work.interrupt());
    }
}

impl Occupants {
    fn enqueue(&mut self, work: Arc<Work>, wake: oneshot::Sender<()>) {
        if work.priority() == Priority::Demand {
            let early = self.running.values().filter(|work| work.rank() < Priority::Demand);
            let live = early.filter(|work| !work.is_interrupted());
            if let Some(least) = live.min_by_key(|work| (work.priority(), Reverse(work.id))) {
                least.interrupt();
            }
        }
        self.queued.insert((Reverse(work.rank()), work.id), (work, wake));
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut occupants = lock(&self.slots.occupants);
        if occupants.running.remove(&self.work.id).is_none() {
            occupants.queued.remove(&(Reverse(self.work.rank()), self.work.id));
        } else if let Some((_, (next, wake))) = occupants.queued.pop_first() {
            occupants.running.insert(next.id, next);
            // If the waiter is gone, its own place frees the slot.
            let _ = wake.send(());
        }
    }
}
