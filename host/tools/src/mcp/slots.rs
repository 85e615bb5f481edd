//! Hands each result from the transport, which parsed it, to the caller that waits for it.
//!
//! Invariant: only its caller keeps a result alive, so a server cannot fill the Host with answers that nobody wants.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pysolate_abi::Value;
use rmcp::model::{ClientRequest, GetExtensions, RequestId};

/// Where the result of one request is left.
pub(super) struct Slot(Arc<Mutex<Option<Value>>>);

/// Travels with a request, since only the transport sees its id before the server can answer.
#[derive(Clone)]
struct Label(Weak<Mutex<Option<Value>>>);

/// The slots of one connection's open requests, by id.
#[derive(Clone, Default)]
pub(super) struct Slots(Arc<Mutex<HashMap<i64, Label>>>);

impl Slot {
    pub(super) fn of(request: &mut ClientRequest) -> Self {
        let slot = Arc::default();
        request.extensions_mut().insert(Label(Arc::downgrade(&slot)));
        Self(slot)
    }

    pub(super) fn take(self) -> Option<Value> {
        lock(&self.0).take()
    }
}

impl Slots {
    /// Notes a request that is about to be sent.
    pub(super) fn open(&self, id: &RequestId, request: &ClientRequest) {
        if let (RequestId::Number(id), Some(label)) = (id, request.extensions().get::<Label>()) {
            let mut open = lock(&self.0);
            open.retain(|_, Label(slot)| slot.strong_count() > 0);
            open.insert(*id, label.clone());
        }
    }

    /// Leaves the first result for `id` with its caller, and drops any other. Some servers quote the id.
    pub(super) fn fill(&self, id: &serde_json::Value, result: Value) {
        let id = id.as_i64().or_else(|| id.as_str()?.parse().ok());
        if let Some(slot) = id.and_then(|id| lock(&self.0).remove(&id)).and_then(|Label(slot)| slot.upgrade()) {
            *lock(&slot) = Some(result);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_first_result_that_is_still_awaited_is_kept() {
        let slots = Slots::default();
        let send = |id| {
            let mut request = crate::mcp::codec::about_task("tasks/get", "1");
            let slot = Slot::of(&mut request);
            slots.open(&RequestId::Number(id), &request);
            slot
        };
        drop(send(1));
        let (second, third) = (send(2), send(3));
        for (id, result) in [(json!(9), "unasked"), (json!("3"), "c"), (json!(2), "b"), (json!(2), "again")] {
            slots.fill(&id, result.into());
        }
        assert_eq!([second.take(), third.take()], [Some("b".into()), Some("c".into())]);
        assert!(lock(&slots.0).is_empty());
    }
}
