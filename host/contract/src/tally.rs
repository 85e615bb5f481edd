//! What one run has used of the budgets that tools keep for themselves.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// Named counters that start at zero with each run, such as bytes written or messages sent. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Tally(Arc<Mutex<HashMap<String, u64>>>);

impl Tally {
    /// Adds to a counter unless that would take it past `limit`, and says whether it did.
    pub fn charge(&self, counter: &str, amount: u64, limit: u64) -> bool {
        let mut counters = self.0.lock();
        let used = counters.entry(counter.to_owned()).or_default();
        used.checked_add(amount).filter(|total| *total <= limit).map(|total| *used = total).is_some()
    }

    /// Each counter.
    #[doc(hidden)]
    pub fn counts(&self) -> Vec<(String, u64)> {
        self.0.lock().clone().into_iter().collect()
    }

    /// Takes back a charge for something that did not happen.
    pub fn refund(&self, counter: &str, amount: u64) {
        if let Some(used) = self.0.lock().get_mut(counter) {
            *used = used.saturating_sub(amount);
        }
    }
}
