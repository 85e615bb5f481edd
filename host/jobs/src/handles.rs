//! The names that a guest knows jobs by.
//!
//! Invariant: a handle is a keyed hash that only this table can make, and it works once. Knowing some handles
//! tells a guest nothing about others, in its own run or any other.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};

/// One run's open handles of one kind.
#[derive(Debug)]
pub struct Handles<T> {
    key: RandomState,
    issued: u64,
    open: HashMap<u64, T>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self { key: RandomState::new(), issued: 0, open: HashMap::new() }
    }
}

impl<T> Handles<T> {
    /// Makes a handle for `item`.
    pub fn issue(&mut self, item: T) -> u64 {
        loop {
            self.issued += 1;
            let handle = self.key.hash_one(self.issued);
            if let Entry::Vacant(slot) = self.open.entry(handle) {
                slot.insert(item);
                return handle;
            }
        }
    }

    /// Looks at an open handle's item.
    pub fn get(&self, handle: u64) -> Option<&T> {
        self.open.get(&handle)
    }

    /// Uses a handle up. A forged, foreign or used one gives nothing.
    pub fn redeem(&mut self, handle: u64) -> Option<T> {
        self.open.remove(&handle)
    }
}
