//! A tool's concurrency. Slots go by priority and then by age, and early work gives its slot up to demand.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::work::{Priority, Work};

#[derive(Debug)]
pub(crate) struct Slots {
    occupants: Mutex<Occupants>,
}

/// By priority, and then by arrival.
type Rank = (Reverse<Priority>, u64);

#[derive(Debug, Default)]
struct Occupants {
    limit: usize,
    /// The work, running or queued, that a program is waiting for.
    demanded: HashSet<u64>,
    /// The running work that is only a guess.
    guessed: HashSet<u64>,
    running: BTreeMap<u64, Arc<Work>>,
    queued: BTreeMap<Rank, (Arc<Work>, oneshot::Sender<()>)>,
}

/// The sizes of the [`Occupants`] at one moment.
pub(crate) struct Occupancy {
    pub limit: usize,
    pub running: usize,
    pub demanded: usize,
    pub guessed: usize,
}

/// A place in the queue, and then a slot. Dropping it gives up either.
pub(crate) struct Place<'a> {
    slots: &'a Slots,
    work: Arc<Work>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { occupants: Occupants { limit, ..Occupants::default() }.into() }
    }

    /// Work that is running beyond a lower limit is left to finish.
    pub fn resize(&self, limit: usize) {
        let mut occupants = self.occupants.lock();
        occupants.limit = limit;
        occupants.admit();
    }

    pub fn occupancy(&self) -> Occupancy {
        let Occupants { limit, demanded, guessed, running, .. } = &*self.occupants.lock();
        Occupancy { limit: *limit, running: running.len(), demanded: demanded.len(), guessed: guessed.len() }
    }

    pub async fn acquire(&self, work: &Arc<Work>) -> Place<'_> {
        let place = Place { slots: self, work: work.clone() };
        let turn = {
            let mut occupants = self.occupants.lock();
            if work.priority() == Priority::Demand {
                occupants.demanded.insert(work.id);
            }
            if occupants.running.len() < occupants.limit {
                occupants.start(work.clone());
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
        let mut occupants = self.occupants.lock();
        if priority > work.priority() {
            let waiting = occupants.queued.remove(&(Reverse(work.rank()), work.id));
            work.set_priority(priority);
            occupants.guessed.remove(&work.id);
            if priority == Priority::Demand && (waiting.is_some() || occupants.running.contains_key(&work.id)) {
                occupants.demanded.insert(work.id);
            }
            if let Some((work, wake)) = waiting {
                occupants.enqueue(work, wake);
            }
        }
    }

    /// Interrupts all work that no program is waiting for.
    pub fn interrupt_early(&self) {
        let occupants = self.occupants.lock();
        let all = occupants.running.values().chain(occupants.queued.values().map(|(work, _)| work));
        all.filter(|work| work.priority() < Priority::Demand).for_each(|work| work.interrupt());
    }
}

impl Occupants {
    fn start(&mut self, work: Arc<Work>) {
        if work.priority() == Priority::Guess {
            self.guessed.insert(work.id);
        }
        self.running.insert(work.id, work);
    }

    fn admit(&mut self) {
        while self.running.len() < self.limit
            && let Some((_, (next, wake))) = self.queued.pop_first()
        {
            self.start(next);
            // If the waiter is gone, its own place frees the slot.
            let _ = wake.send(());
        }
    }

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
        let mut occupants = self.slots.occupants.lock();
        occupants.demanded.remove(&self.work.id);
        occupants.guessed.remove(&self.work.id);
        if occupants.running.remove(&self.work.id).is_none() {
            occupants.queued.remove(&(Reverse(self.work.rank()), self.work.id));
        }
        occupants.admit();
    }
}
