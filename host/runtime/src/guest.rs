//! One guest: the state that the Host keeps for it, the bounds on its store, and its one call.

#![expect(clippy::too_many_arguments, reason = "the generated bindings follow the WIT")]

use std::mem::ManuallyDrop;
use std::sync::Arc;

use pysolate_config::Limits;
use wasmtime::component::ResourceTable;
use wasmtime::{AsContext, AsContextMut, ResourceLimiter, Store, StoreContext, StoreContextMut};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::calls::Calls;
use crate::journal::Tape;
use crate::packages::Image;
use crate::prepared::{Arrays, View};
use crate::result::{Limit, Shortages};
use crate::scout::{Meter, Pass};
use crate::stacks::Stacks;
use crate::turns::Slice;
use crate::wasi::Files;

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "guest",
    imports: {
        "pysolate:guest/plm.materialize": async | trappable,
        "pysolate:guest/plm.await-any": async | trappable,
        "pysolate:guest/plm.call": async | trappable,
        "pysolate:guest/plm.linearize": async | trappable,
        "pysolate:guest/arrays.offer": async,
        "pysolate:guest/arrays.claim": async,
        "pysolate:guest/hints.ask": trappable,
        "pysolate:guest/process.exit": trappable,
        "pysolate:guest/process.tick": async | trappable,
        "pysolate:guest/process.processor-time": trappable,
        "pysolate:guest/process.reserve-stack": async | trappable,
        "pysolate:guest/files.set-mode": trappable,
        "pysolate:guest/files.lock-range": trappable,
        "pysolate:guest/native": trappable,
    },
    exports: { default: async },
    with: { "pysolate:guest/memory": crate::prepared::memory },
});

/// Streams, pollables, descriptors and listings: a few for each file that a run may have open.
const MAX_RESOURCES: usize = 8192;
/// wasmtime's own records: two for each thread. This bounds a guest that makes threads without reserving their stacks.
const MAX_TASK_ENTRIES: usize = 2 * crate::stacks::MAX_STACKS + 32;
const MAX_TABLE_ELEMENTS: usize = 1 << 16;
/// One call may copy this much out of the guest beyond its memory limit, which covers the interpreter's image.
const COPY_MARGIN: usize = 64 << 20;

pub(crate) struct HostState {
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub files: Arc<Files>,
    pub tape: Option<Arc<Tape>>,
    pub role: Role,
    pub memory: Memory,
    pub arrays: Arrays,
    pub slice: Slice,
    pub stacks: Stacks,
    pub shortages: Shortages,
    pub processor: Arc<Meter>,
    pub stat_follows: bool,
}

/// A guest's store. It takes back any pages that the guest was lent before wasmtime can reuse the memory.
pub(crate) struct Sandbox(ManuallyDrop<Store<HostState>>);

/// Only a run's one real guest can reach its jobs.
pub(crate) enum Role {
    Real(Box<Calls>),
    Scout(Arc<Pass>),
}

/// What a guest is told as it starts.
pub(crate) struct Launch<'a> {
    pub image: &'a Image,
    pub source: &'a [u8],
    pub filename: &'a str,
    pub argv: &'a [String],
    pub directory: &'a str,
    pub inputs: &'a [u8],
    pub tools: &'a str,
    pub dataset: Option<&'a View>,
}

/// Bounds a guest's growth beyond its image.
pub(crate) struct Memory {
    pub allowance: usize,
    pub image: Option<usize>,
    pub refused: bool,
}

pub(crate) fn store(
    engine: &wasmtime::Engine,
    stacks: Stacks,
    limits: &Limits,
    wasi: WasiCtx,
    files: Arc<Files>,
    tape: Option<Arc<Tape>>,
    role: Role,
    arrays: Arrays,
) -> Sandbox {
    let allowance = usize::try_from(limits.memory).unwrap_or(usize::MAX);
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_RESOURCES);
    let memory = Memory { allowance, image: None, refused: false };
    let (slice, (shortages, processor, stat_follows)) = (Slice::new(), Default::default());
    let state =
        HostState { wasi, table, files, tape, role, memory, arrays, slice, stacks, shortages, processor, stat_follows };
    let mut store = Store::new(engine, state);
    store.concurrent_resource_table().into_iter().for_each(|tasks| tasks.set_max_capacity(MAX_TASK_ENTRIES));
    store.limiter(|state| &mut state.memory);
    store.set_hostcall_fuel(allowance.saturating_add(COPY_MARGIN));
    Sandbox(ManuallyDrop::new(store))
}

impl Sandbox {
    /// Closes the files and streams that a finished guest left open.
    pub fn close_handles(&mut self) {
        self.0.data_mut().table = ResourceTable::new();
    }

    pub fn data(&self) -> &HostState {
        self.0.data()
    }

    pub fn data_mut(&mut self) -> &mut HostState {
        self.0.data_mut()
    }
}

impl HostState {
    /// A limit that has raised in a program which is not written to handle it.
    pub fn shortage(&mut self) -> Option<Limit> {
        self.shortages.unhandled(self.memory.refused, self.files.exceeded())
    }
}

impl AsContext for Sandbox {
    type Data = HostState;

    fn as_context(&self) -> StoreContext<'_, HostState> {
        self.0.as_context()
    }
}

impl AsContextMut for Sandbox {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, HostState> {
        self.0.as_context_mut()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // SAFETY: the store exists, and the guest cannot be running, since that borrows it.
        if unsafe { self.data().arrays.loan.recall() }.is_ok() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        let allowed = desired.saturating_sub(*self.image.get_or_insert(desired)) <= self.allowance;
        self.refused |= !allowed;
        Ok(allowed)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}

impl WasiView for HostState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
