//! What the Host keeps for one guest, and the bounds on its store.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use pysolate_contract::Toolset;
use pysolate_state::Clocks;
use wasmtime::ResourceLimiterAsync;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::files::Files;
use crate::host::{Body, Environment, Host};
use crate::pages::{Dataset, Loan};
use crate::scheduler::TimeSlice;
use crate::shortage::Shortages;
use crate::stacks::{MAX_STACKS, Stacks};
use crate::stop::Limit;
use crate::usage::Usage;

/// Streams, pollables, descriptors and listings: a few for each file that a run may have open.
const MAX_RESOURCES: usize = 8192;
/// wasmtime's own records: two for each thread. This bounds a guest that makes threads without reserving their stacks.
const MAX_TASK_ENTRIES: usize = 2 * MAX_STACKS + 32;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 1 << 18;
/// One call may copy this much out of the guest beyond its memory limit, which covers the interpreter's image.
const COPY_MARGIN: usize = 64 << 20;

pub(crate) struct State {
    pub host: Arc<dyn Host>,
    pub environment: Option<Arc<dyn Environment>>,
    pub tools: Arc<Toolset>,
    pub max_argument_bytes: u64,
    pub background: bool,
    pub legacy: bool,
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub files: Arc<Files>,
    pub stat_follows: bool,
    pub memory: Memory,
    pub arrays: Arrays,
    pub handover: Handover,
    /// What its clocks read as it starts.
    pub epoch: Clocks,
    pub slice: TimeSlice,
    pub stacks: Stacks,
    pub shortages: Shortages,
    pub usage: Arc<Usage>,
}

/// Bounds a guest's growth beyond its image.
pub(crate) struct Memory {
    pub allowance: usize,
    pub image: Option<usize>,
    pub refused: bool,
    pub usage: Arc<Usage>,
    pub slice: TimeSlice,
    /// Where the guest last said that it is.
    pub place: Option<Place>,
    /// The addresses of all of it, if its pages are to go back to the system when it is dropped.
    pub discarded: Option<Range<usize>>,
}

/// The Host's addresses of some of a guest's memory.
#[derive(Clone)]
pub(crate) struct Place {
    pub whole: Range<usize>,
    pub stack: usize,
}

/// How far a cell has come in handing its open files on.
#[derive(Default)]
pub(crate) struct Handover {
    pub open: u32,
    pub detaching: bool,
    /// The names of the file that was last detached, and of the one that is to be attached.
    pub detached: Option<Vec<u8>>,
    pub attaching: Option<Vec<u8>>,
    pub ready: bool,
}

/// What a guest may take, what it has taken and not yet received, and where it has shared pages.
#[derive(Default)]
pub(crate) struct Arrays {
    pub dataset: Option<Arc<Dataset>>,
    pub taken: Option<Taken>,
    pub loan: Loan,
}

pub(crate) enum Taken {
    Claimed(Body),
    Dataset(Arc<Dataset>),
}

/// A guest's store. It takes back any pages that the guest was lent before wasmtime can reuse the memory.
pub(crate) struct Store(pub ManuallyDrop<wasmtime::Store<State>>);

impl State {
    /// A limit that has raised in a program which is not written to handle it.
    pub fn shortage(&mut self) -> Option<Limit> {
        self.shortages.unhandled(self.memory.refused, self.files.exceeded())
    }
}

impl Store {
    pub fn new(engine: &wasmtime::Engine, state: State) -> Self {
        let mut store = wasmtime::Store::new(engine, state);
        store.concurrent_resource_table().into_iter().for_each(|tasks| tasks.set_max_capacity(MAX_TASK_ENTRIES));
        store.limiter_async(|state| &mut state.memory);
        Self(ManuallyDrop::new(store)).bounded()
    }

    /// Gives a blank instance to a run.
    pub fn with(mut self, mut state: State) -> Self {
        state.memory.image = self.0.data().memory.image;
        *self.0.data_mut() = state;
        self.bounded()
    }

    fn bounded(mut self) -> Self {
        let fuel = self.0.data().memory.allowance.saturating_add(COPY_MARGIN);
        self.0.set_hostcall_fuel(fuel);
        self.0.data_mut().table.set_max_capacity(MAX_RESOURCES);
        self
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // SAFETY: the store exists, and the guest cannot be running, since that borrows it.
        if unsafe { self.0.data_mut().arrays.loan.recall() }.is_ok() {
            #[cfg(target_os = "linux")]
            if let Some(whole) = self.0.data_mut().memory.discarded.take() {
                let start = std::ptr::with_exposed_provenance_mut(whole.start);
                // SAFETY: the store still owns these addresses, and its guest never runs again. Each page goes back to
                // the image or to zeros, as wasmtime is about to make it, and will if this fails.
                let _ = unsafe { rustix::mm::madvise(start, whole.len(), rustix::mm::Advice::LinuxDontNeed) };
            }
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

#[async_trait::async_trait]
impl ResourceLimiterAsync for Memory {
    async fn memory_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let growth = desired.saturating_sub(*self.image.get_or_insert(desired));
        let allowed = growth <= self.allowance;
        self.usage.grew_by(if allowed { growth } else { 0 });
        self.refused |= !allowed;
        self.slice.weigh(growth as u64).await;
        Ok(allowed)
    }

    async fn table_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}
