//! Bounds what staged files hold of the Host's memory.
//!
//! Invariant: a share is taken before its bytes are allocated, and returns when they are freed.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

/// Room for a number of files, and of bytes.
#[derive(Debug)]
pub struct Budget(Mutex<(usize, u64)>);

/// One file's part of a budget, until it is dropped.
pub(crate) struct Share(Arc<Budget>, u64);

impl Budget {
    /// A budget that is all free.
    pub fn new(files: usize, bytes: u64) -> Arc<Self> {
        Arc::new(Self(Mutex::new((files, bytes))))
    }

    pub(crate) fn free(&self) -> MutexGuard<'_, (usize, u64)> {
        self.0.lock()
    }

    pub(crate) fn take(self: &Arc<Self>, bytes: u64) -> Option<Share> {
        let mut free = self.free();
        *free = (free.0.checked_sub(1)?, free.1.checked_sub(bytes)?);
        Some(Share(self.clone(), bytes))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut free = self.0.free();
        *free = (free.0 + 1, free.1 + self.1);
    }
}
