//! The compiled guests and the pool that instantiates them. It holds no authority and no run's state.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Enabled, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::guest::{Guest, Sandbox};
use crate::janitor::Janitor;
use crate::packages::Images;
use crate::stacks::{MAX_STACKS, Stacks};
use crate::{Error, cache, signals, wasi};

/// Enough that CPython's own check, on its other stack, raises `RecursionError` first. It is reserved, not touched.
pub(crate) const WASM_STACK: usize = 64 << 20;
const HOST_STACK: usize = 2 << 20;
/// Above the size of the guest's image, or instances would copy it in place of mapping it.
const DENSE_IMAGE: u64 = 256 << 20;
/// A finished guest's dirty pages are reset in place up to this size, which is cheaper than faulting them in again.
const KEEP_RESIDENT: usize = 4 << 20;
/// The same for its stack. Without a reset, a slot would keep all that its deepest recursion had touched.
const STACK_KEEP_RESIDENT: usize = 64 << 10;

/// The stacks for all guests' threads together.
fn spare_stacks(guests: u32) -> u32 {
    guests.saturating_mul(MAX_STACKS as u32).min(4096)
}

/// The part of Pysolate that a process needs once. Cloning it is cheap.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub images: Arc<Images>,
    pub vacancies: Arc<Semaphore>,
    spare_stacks: Arc<Semaphore>,
    /// Absent if there is no processor for it, or no room for guests to wait.
    janitor: Option<Janitor>,
    pub processors: usize,
    max_guests: usize,
}

impl Loaded {
    /// Room for a scout. The last quarter of the guests is kept for real runs.
    pub fn spare_vacancy(&self) -> Option<SemaphorePermit<'_>> {
        self.vacancies.try_acquire().ok().filter(|_| self.vacancies.available_permits() >= self.max_guests / 4)
    }

    pub fn stacks(&self) -> Stacks {
        Stacks::new(self.spare_stacks.clone())
    }

    /// Frees a guest whose program has ended, and then its vacancy.
    pub fn retire(&self, guest: Sandbox, vacancy: OwnedSemaphorePermit) {
        match &self.janitor {
            Some(janitor) if self.vacancies.available_permits() > self.max_guests / 2 => {
                janitor.dispose(guest, vacancy)
            }
            _ => drop((guest, vacancy)),
        }
    }
}

/// Sets up an [`Engine`].
#[must_use]
pub struct EngineBuilder<'a> {
    max_guests: u32,
    cache_folders: Vec<PathBuf>,
    on_compile: Box<dyn FnOnce() + 'a>,
}

impl Engine {
    /// An engine with the default settings. See [`EngineBuilder::build`].
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder<'a>() -> EngineBuilder<'a> {
        EngineBuilder { max_guests: 1024, cache_folders: cache::default_folders(), on_compile: Box::new(|| ()) }
    }
}

impl<'a> EngineBuilder<'a> {
    /// How many guests may exist at once, scouts included; further runs wait their turn.
    /// Each reserves about 4 GiB of address space.
    pub fn max_guests(self, count: u32) -> Self {
        Self { max_guests: count.clamp(1, 1 << 20), ..self }
    }

    /// Where the guests and their native code are kept, in place of the user's cache folder.
    pub fn cache_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache_folders: vec![folder.into()], ..self }
    }

    /// Called before the guest is compiled, if it has to be.
    pub fn on_compile(self, notify: impl FnOnce() + 'a) -> Self {
        Self { on_compile: Box::new(notify), ..self }
    }

    /// Loads the guest. This blocks for milliseconds, or for many seconds the first time, when it compiles it.
    pub fn build(self) -> Result<Engine, Error> {
        let engine = signals::around(|| engine(self.max_guests)).map_err(Error::engine)?;
        let (digest, wasm) = (pysolate_guest::DIGEST, || Ok(pysolate_guest::component()));
        let plain =
            cache::load(&engine, &self.cache_folders, "guest", digest, wasm, self.on_compile).map_err(Error::engine)?;
        let mut linker = Linker::new(&engine);
        wasi::add_to_linker(&mut linker).map_err(Error::engine)?;
        Guest::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state).map_err(Error::engine)?;
        let images = Images::new(linker, &plain, self.cache_folders).map_err(Error::engine)?.into();
        let max_guests = self.max_guests as usize;
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let janitor = (processors > 1 && max_guests >= 16).then(Janitor::start).transpose().map_err(Error::engine)?;
        let vacancies = Arc::new(Semaphore::new(max_guests));
        let spare_stacks = Arc::new(Semaphore::new(spare_stacks(self.max_guests) as usize));
        Ok(Engine(Arc::new(Loaded { images, vacancies, spare_stacks, janitor, processors, max_guests })))
    }
}

fn engine(guests: u32) -> wasmtime::Result<wasmtime::Engine> {
    let mut config = wasmtime::Config::new();
    // It needs no epochs: every guest comes out of `pysolate_merge`, which makes it tick.
    config
        .wasm_branch_hinting(true)
        .wasm_component_model_threading(true)
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(WASM_STACK + HOST_STACK)
        .async_stack_zeroing(true)
        .memory_guaranteed_dense_image_size(DENSE_IMAGE)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);

    // A pool pays only when its slots are reused, and needs address space that the process may not be allowed.
    if guests > 2 {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_component_instances(guests)
            .total_core_instances(guests * 32)
            .total_memories(guests)
            .total_tables(guests * 2)
            .total_stacks(guests + spare_stacks(guests))
            .table_elements(1 << 15)
            .linear_memory_keep_resident(KEEP_RESIDENT)
            .async_stack_keep_resident(STACK_KEEP_RESIDENT)
            .table_keep_resident(KEEP_RESIDENT)
            .pagemap_scan(Enabled::Auto);
        if let Ok(engine) =
            wasmtime::Engine::new(config.clone().allocation_strategy(InstanceAllocationStrategy::Pooling(pool)))
        {
            return Ok(engine);
        }
    }
    wasmtime::Engine::new(&config)
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
