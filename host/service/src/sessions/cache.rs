//! The states that this process has used last. The store alone says which is a session's latest.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pysolate::State;

use super::head::Head;
use super::objects::Key;

/// Beyond this, only the very last is kept.
const MAX_BYTES: usize = 192 << 20;
const MAX_IDLE: Duration = Duration::from_secs(300);
/// What an entry takes beside its state.
const OVERHEAD: usize = 2 << 10;

/// A state as the store has it.
#[derive(Clone)]
pub(crate) struct Saved {
    pub state: State,
    /// All that it takes there.
    pub bytes: u64,
    pub(super) number: u64,
    pub(super) head: Head,
}

#[derive(Default)]
pub(super) struct Cache {
    /// Each with its place in `order`, and its weight.
    entries: HashMap<Key, (Arc<Saved>, u64, usize)>,
    order: BTreeMap<u64, (Key, Instant)>,
    bytes: usize,
}

impl Saved {
    /// In seconds since 1970.
    pub fn expires(&self) -> u64 {
        self.head.expires.as_secs()
    }
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Arc<Saved>> {
        self.entries.get(key).map(|(saved, ..)| saved.clone())
    }

    /// It gives those that it lets go of, to be dropped outside its lock.
    pub fn put(&mut self, key: Key, saved: Arc<Saved>) -> Vec<Arc<Saved>> {
        let (replaced, weight) = (self.remove(&key), saved.state.size() + OVERHEAD);
        let place = self.order.last_key_value().map_or(0, |(last, _)| last + 1);
        self.order.insert(place, (key.clone(), Instant::now()));
        self.entries.insert(key, (saved, place, weight));
        self.bytes += weight;
        self.trim().into_iter().chain(replaced).collect()
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Saved>> {
        let (saved, place, weight) = self.entries.remove(key)?;
        self.order.remove(&place);
        self.bytes -= weight;
        Some(saved)
    }

    pub fn trim(&mut self) -> Vec<Arc<Saved>> {
        let mut dropped = Vec::new();
        while let Some((key, since)) = self.order.values().next().cloned()
            && (self.bytes > MAX_BYTES && self.order.len() > 1 || since.elapsed() > MAX_IDLE)
        {
            dropped.extend(self.remove(&key));
        }
        dropped
    }
}
