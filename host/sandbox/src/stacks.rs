//! The Host's stacks that a guest's threads run on.
//!
//! Invariant: a guest has a bounded number, out of the engine's, and all that it has touched of them is bounded by its
//! memory limit.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Result;

/// Enough that CPython's own check, on its other stack, raises `RecursionError` first. It is reserved, not touched.
pub(crate) const WASM_STACK: usize = 64 << 20;
/// For one guest, beside that of its main thread.
pub(crate) const MAX_STACKS: usize = 128;

pub(crate) struct Stacks {
    spare: Arc<Semaphore>,
    held: Vec<OwnedSemaphorePermit>,
    /// By the address of its top, how deep each has been seen to go.
    depths: BTreeMap<usize, usize>,
    touched: usize,
}

impl Stacks {
    pub fn new(spare: Arc<Semaphore>) -> Self {
        Self { spare, held: Vec::new(), depths: BTreeMap::new(), touched: 0 }
    }

    pub async fn reserve(&mut self, may_wait: bool) -> Result<()> {
        wasmtime::ensure!(self.held.len() < MAX_STACKS, "the program has more than {MAX_STACKS} stacks");
        let spare = self.spare.clone();
        self.held.push(if may_wait { spare.acquire_owned().await? } else { spare.try_acquire_owned()? });
        Ok(())
    }

    /// Notes the stack that this is called on.
    pub fn enter(&mut self) {
        if self.depths.len() < self.held.len() {
            self.depths.insert(here(), 0);
        }
    }

    /// Notes how deep the stack that this is called on is, and gives the bytes that the threads have touched.
    pub fn measure(&mut self) -> usize {
        let here = here();
        if let Some((top, deepest)) = self.depths.range_mut(here..here.saturating_add(WASM_STACK)).next() {
            self.touched += (top - here).saturating_sub(*deepest);
            *deepest = (top - here).max(*deepest);
        }
        self.touched
    }
}

/// The Host's functions run on the stack of the guest that calls them.
fn here() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}
