//! The memory that a run's early arguments and results may hold, counting those in flight.
//!
//! Invariant: a result that has arrived is never dropped for its size. Work waits, or does not start.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::Allowance;
use tokio::sync::{Notify, OwnedMutexGuard};

use crate::delivery::Encoder;

#[derive(Debug)]
pub(crate) struct Room {
    limit: u64,
    held: Mutex<u64>,
    freed: Notify,
    turn: Arc<tokio::sync::Mutex<()>>,
    pub encoder: Encoder,
}

/// One flight's share of it.
#[derive(Debug)]
pub(crate) struct Claim {
    room: Arc<Room>,
    /// Present while the flight is a candidate.
    share: Mutex<Option<Share>>,
    turn: Mutex<Option<OwnedMutexGuard<()>>>,
}

#[derive(Debug)]
struct Share {
    arguments: u64,
    result: u64,
    may_wait: bool,
}

/// Gives up a claim's turn when it is dropped.
pub(crate) struct EndOfTurn(pub Arc<Claim>);

impl Room {
    pub fn new(limit: u64) -> Arc<Self> {
        let (held, freed, turn, encoder) = Default::default();
        Arc::new(Self { limit, held, freed, turn, encoder })
    }

    pub fn fits(&self, bytes: u64) -> bool {
        self.held.lock().saturating_add(bytes) <= self.limit
    }

    pub fn claim(self: &Arc<Self>) -> Arc<Claim> {
        Arc::new(Claim { room: self.clone(), share: Mutex::default(), turn: Mutex::default() })
    }
}

impl Claim {
    pub fn encoder(&self) -> &Encoder {
        &self.room.encoder
    }

    /// Begins to count. Work that another run may need must not wait for this one's room.
    pub fn hold(&self, arguments: u64, result: u64, may_wait: bool) {
        *self.share.lock() = Some(Share { arguments, result, may_wait });
        *self.room.held.lock() += arguments + result;
    }

    /// Counts a result that has arrived, at its real size.
    pub fn settle(&self, result: u64) {
        self.resize(|_, _| Some(result));
        self.room.freed.notify_waiters();
    }

    pub fn release(&self) {
        if let Some(Share { arguments, result, .. }) = self.share.lock().take() {
            *self.room.held.lock() -= arguments + result;
            self.room.freed.notify_waiters();
        }
    }

    /// `size` is given what the result could grow to. This says whether it gave one.
    fn resize(&self, size: impl FnOnce(&Share, u64) -> Option<u64>) -> bool {
        let Some(share) = &mut *self.share.lock() else { return true };
        let held = &mut *self.room.held.lock();
        let others = *held - share.result;
        let Some(result) = size(share, self.room.limit.saturating_sub(others)) else { return false };
        (share.result, *held) = (result, others.saturating_add(result));
        true
    }
}

#[async_trait::async_trait]
impl Allowance for Claim {
    async fn reserve(&self, bytes: u64) {
        loop {
            let freed = self.room.freed.notified();
            let size = |share: &Share, most: u64| {
                (bytes <= most.max(share.result) || !share.may_wait).then_some(bytes.max(share.result))
            };
            if self.resize(size) {
                return;
            }
            freed.await;
        }
    }

    async fn take_turn(&self) {
        if self.turn.lock().is_none() {
            let turn = self.room.turn.clone().lock_owned().await;
            *self.turn.lock() = Some(turn);
        }
    }
}

impl Drop for EndOfTurn {
    fn drop(&mut self) {
        *self.0.turn.lock() = None;
    }
}
