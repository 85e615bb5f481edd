//! Singleflight and the bounded cache, as one table: a finished flight is just an older candidate.
//!
//! Invariant: the table never keeps work running, and vouches for nothing. Each adopter applies its own checks.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use pysolate_contract::Call;

use crate::flight::{Flight, WeakFlight};
use crate::lane::Lane;

const MAX_ENTRIES: usize = 4096;
const MAX_BYTES: usize = 64 << 20;

/// Everything that the tool sees of a call, apart from its snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    lane: u64,
    digest: [u8; 32],
    max_result_bytes: u64,
}

impl Key {
    pub fn new(lane: &Lane, call: &Call) -> Self {
        let digest = call.args.digest();
        let digest = call.secrets.digest().map_or(digest, |secrets| blake3::keyed_hash(secrets, &digest).into());
        Self { lane: lane.id, digest, max_result_bytes: call.max_result_bytes }
    }
}

#[derive(Default)]
pub(crate) struct SharedFlights(Mutex<Table>);

#[derive(Default)]
struct Table {
    entries: HashMap<Key, Entry>,
    by_use: BTreeMap<u64, Key>,
    uses: u64,
    bytes: usize,
}

struct Entry {
    flight: WeakFlight,
    /// Holds the flight once it has a result, with that result's size.
    kept: Option<(Flight, usize)>,
    used: u64,
}

impl SharedFlights {
    /// The flight for `key` if there is one that is `usable`, or else a new one, which others may then join.
    /// The flag is true for a new one.
    pub fn join_or(&self, key: Key, usable: impl Fn(&Flight) -> bool, new: impl FnOnce() -> Flight) -> (Flight, bool) {
        // Declared before the guard, so that a tool's future is never dropped under the lock.
        let found;
        let mut table = self.0.lock();
        let old = table.remove(key);
        found = old.as_ref().and_then(|entry| entry.flight.upgrade());
        if let (Some(entry), Some(flight)) = (old, found.as_ref().filter(|flight| usable(flight))) {
            table.insert(key, entry);
            return (flight.clone(), false);
        }
        let flight = new();
        if let Some(weak) = flight.downgrade() {
            table.insert(key, Entry { flight: weak, kept: None, used: 0 });
        }
        (flight, true)
    }

    /// Keeps a finished flight's result for later calls.
    pub fn keep(&self, key: Key, flight: &Flight) {
        let Some(delivery) = flight.landed().and_then(|landing| landing.delivery()) else { return };
        let mut table = self.0.lock();
        if let Some(entry) = table.remove_flight(key, flight) {
            table.insert(key, Entry { kept: Some((flight.clone(), delivery.size())), ..entry });
        }
    }

    /// Drops a flight that failed a check.
    pub fn forget(&self, key: Key, flight: &Flight) {
        self.0.lock().remove_flight(key, flight);
    }

    pub fn forget_lane(&self, lane: u64) {
        let mut table = self.0.lock();
        let keys: Vec<_> = table.entries.keys().filter(|key| key.lane == lane).copied().collect();
        for key in keys {
            table.remove(key);
        }
    }
}

impl Table {
    fn remove(&mut self, key: Key) -> Option<Entry> {
        let entry = self.entries.remove(&key)?;
        self.by_use.remove(&entry.used);
        self.bytes -= entry.size();
        Some(entry)
    }

    fn remove_flight(&mut self, key: Key, flight: &Flight) -> Option<Entry> {
        let same = self.entries.get(&key)?.flight.work.id == flight.work.id;
        if same { self.remove(key) } else { None }
    }

    fn insert(&mut self, key: Key, entry: Entry) {
        self.uses += 1;
        self.bytes += entry.size();
        self.by_use.insert(self.uses, key);
        self.entries.insert(key, Entry { used: self.uses, ..entry });
        while (self.entries.len() > MAX_ENTRIES || self.bytes > MAX_BYTES)
            && let Some((_, &oldest)) = self.by_use.first_key_value()
        {
            self.remove(oldest);
        }
    }
}

impl Entry {
    fn size(&self) -> usize {
        self.kept.as_ref().map_or(0, |(_, size)| *size)
    }
}
