//! Compiled guests, and the pool that instantiates them. It holds no authority and no run's state.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit, Semaphore};
use wasmtime::component::{Component, Linker};
use wasmtime::{Enabled, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::bindings::{Guest, GuestPre};
use crate::memory::Pristine;
use crate::scheduler::HEAVY;
use crate::stacks::{MAX_STACKS, Stacks, WASM_STACK};
use crate::state::MAX_TABLE_ELEMENTS;
use crate::state::{State, Store};
use crate::{cache, imports, signals, wasi};

const HOST_STACK: usize = 2 << 20;
/// Above the size of the guest's image, or instances would copy it in place of mapping it.
const DENSE_IMAGE: u64 = 1 << 30;
/// A finished guest's dirty pages are reset in place up to this size, which is cheaper than faulting them in again.
const KEEP_RESIDENT: usize = 4 << 20;
/// The same for its stack. Without a reset, a slot would keep all that its deepest recursion had touched.
const STACK_KEEP_RESIDENT: usize = 64 << 10;

/// Each image that sessions use has one guest more, which never runs, and each that is in use has its blanks.
const MAX_IMAGES: u32 = 8;
/// Two instances are made ahead, so that one is ready while the cleaner replaces the other.
pub(crate) const BLANKS: usize = 2;

/// wasmtime's record of an instance has a slot for each function in a table.
const MAX_INSTANCE: usize = 64 * MAX_TABLE_ELEMENTS;

/// The stacks for all guests' threads together.
fn spare_stacks(guests: u32) -> u32 {
    guests.saturating_mul(MAX_STACKS as u32).min(4096)
}

/// Why a guest cannot be loaded or started.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(wasmtime::Error);

impl From<wasmtime::Error> for Error {
    fn from(error: wasmtime::Error) -> Self {
        Self(error)
    }
}

/// What a process needs once.
pub struct Engine {
    /// The guest that has the standard library alone.
    pub plain: Image,
    /// Where native code is kept, best first.
    pub cache_folders: Vec<PathBuf>,
    linker: Linker<State>,
    pool: Arc<Pool>,
}

/// Compiled code, and the state of the memory that a guest starts with.
#[derive(Clone)]
pub struct Image {
    /// Names its build. A memory fits only the image that it was made from.
    pub digest: [u8; 32],
    pub(crate) guest: GuestPre<State>,
    /// Made for the first session.
    pub(crate) pristine: Arc<OnceCell<Arc<Pristine>>>,
    pub(crate) blanks: Arc<Mutex<Vec<(Guest, Store)>>>,
}

/// Room for one guest.
pub struct Vacancy(OwnedSemaphorePermit, Arc<Pool>);

type Finished = (Store, OwnedSemaphorePermit, Image);

struct Pool {
    vacancies: Arc<Semaphore>,
    max_guests: usize,
    spare_stacks: Arc<Semaphore>,
    /// Told when a guest starts in the second half of the room.
    crowded: Notify,
    /// A thread that resets finished guests, which is a third of a short run, and makes blanks. At most two are with it.
    /// It is absent if there is no processor for it, or no room for guests to wait.
    cleaner: Option<SyncSender<Finished>>,
}

impl Engine {
    /// Loads the plain guest, and calls `compiling` first if that has to be compiled. It blocks.
    pub fn new(max_guests: u32, cache_folders: Vec<PathBuf>, compiling: impl FnOnce()) -> Result<Self, Error> {
        let engine = signals::around(|| engine(max_guests))?;
        let wasm = || Ok(pysolate_guest::component());
        let plain = cache::load(&engine, &cache_folders, "guest", pysolate_guest::DIGEST, wasm, compiling)?;
        let mut linker = Linker::new(&engine);
        wasi::add_to_linker(&mut linker)?;
        imports::add_to_linker(&mut linker, &plain)?;

        let spare_stacks = Arc::new(Semaphore::new(spare_stacks(max_guests) as usize));
        let max_guests = max_guests as usize;
        let is_parallel = thread::available_parallelism().is_ok_and(|processors| processors.get() > 1);
        let cleaner = (is_parallel && max_guests >= 16).then(|| start_cleaner(max_guests)).flatten();
        let pool = Arc::new(Pool {
            vacancies: Semaphore::new(max_guests).into(),
            max_guests,
            spare_stacks,
            crowded: Notify::new(),
            cleaner,
        });
        Ok(Self { plain: link(&linker, &plain, pysolate_guest::DIGEST)?, cache_folders, linker, pool })
    }

    /// Loads another guest. Unless the cache has it, `component` gives it as linked, and it is merged and compiled.
    /// The merge is what lets the Host interrupt it, whoever made it.
    pub fn load<E: std::error::Error + Send + Sync + 'static>(
        &self,
        name: &str,
        digest: blake3::Hash,
        component: impl FnOnce() -> Result<Vec<u8>, E>,
        compiling: impl FnOnce(),
    ) -> Result<Image, Error> {
        // The merge is among the sources.
        let digest = blake3::keyed_hash(digest.as_bytes(), pysolate_guest::SOURCES_DIGEST.as_bytes()).to_hex();
        let wasm = || Ok(pysolate_merge::merge(&component()?)?);
        let component = cache::load(self.linker.engine(), &self.cache_folders, name, &digest, wasm, compiling)?;
        link(&self.linker, &component, &digest)
    }

    /// Waits for room.
    pub async fn vacancy(&self) -> Vacancy {
        if self.is_crowded() {
            self.pool.crowded.notify_waiters();
        }
        let permit = self.pool.vacancies.clone().acquire_owned().await;
        Vacancy(permit.expect("the semaphore is never closed"), self.pool.clone())
    }

    /// How many guests it has now.
    pub fn guests(&self) -> usize {
        self.pool.max_guests - self.pool.vacancies.available_permits()
    }

    /// Whether half of its room is taken.
    pub fn is_crowded(&self) -> bool {
        self.pool.vacancies.available_permits() <= self.pool.max_guests / 2
    }

    /// Completes once that is so.
    pub async fn crowded(&self) {
        let told = self.pool.crowded.notified();
        if !self.is_crowded() {
            told.await;
        }
    }

    /// Room for a background guest. The last quarter is kept for the others.
    pub fn spare_vacancy(&self) -> Option<Vacancy> {
        let Pool { vacancies, max_guests, .. } = &*self.pool;
        let permit = vacancies.clone().try_acquire_owned().ok()?;
        (vacancies.available_permits() >= max_guests / 4).then(|| Vacancy(permit, self.pool.clone()))
    }
}

impl Vacancy {
    pub(crate) fn stacks(&self) -> Stacks {
        Stacks::new(self.1.spare_stacks.clone())
    }

    /// Frees a guest whose program has ended, and then its room.
    pub(crate) fn release(self, store: Store, image: Image) {
        let Self(permit, pool) = self;
        let is_heavy = store.0.data().usage.growth() > HEAVY;
        if let Some(executor) = is_heavy.then(tokio::runtime::Handle::try_current).and_then(Result::ok) {
            executor.spawn_blocking(move || drop((store, permit)));
            return;
        }
        match pool.cleaner.as_ref().filter(|_| pool.vacancies.available_permits() > pool.max_guests / 2) {
            Some(cleaner) => drop(cleaner.try_send((store, permit, image))),
            None => drop((store, permit)),
        }
    }
}

fn link(linker: &Linker<State>, component: &Component, digest: &str) -> Result<Image, Error> {
    let guest = GuestPre::new(linker.instantiate_pre(component)?)?;
    Ok(Image {
        digest: blake3::hash(digest.as_bytes()).into(),
        guest,
        pristine: Arc::default(),
        blanks: Arc::default(),
    })
}

/// The thread ends with its sender.
fn start_cleaner(max_guests: usize) -> Option<SyncSender<Finished>> {
    let (sender, finished) = mpsc::sync_channel::<Finished>(1);
    let clean = move || {
        for (store, permit, image) in finished {
            // Beside several runs there is no processor to spare, and a guest is quicker on the one that made it.
            let is_quiet = max_guests - permit.semaphore().available_permits() <= 2;
            drop((store, permit));
            if is_quiet {
                image.refill();
            }
        }
    };
    thread::Builder::new().name("pysolate-clean".into()).spawn(clean).ok().map(|_| sender)
}

fn engine(guests: u32) -> wasmtime::Result<wasmtime::Engine> {
    let mut config = wasmtime::Config::new();
    // It needs no epochs: every guest comes out of `pysolate_merge`, which makes it tick. Its counter
    // costs less than epochs do. Cranelift's inlining gains 2%, and takes three times as long to compile.
    config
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
        let (mut pool, stacks, guests) =
            (PoolingAllocationConfig::new(), spare_stacks(guests), guests + MAX_IMAGES * (1 + BLANKS as u32));
        pool.total_component_instances(guests)
            .total_core_instances(guests * 32)
            .total_memories(guests)
            .total_tables(guests * 2)
            .total_stacks(guests + stacks)
            .table_elements(MAX_TABLE_ELEMENTS)
            .max_core_instance_size(MAX_INSTANCE)
            .max_component_instance_size(MAX_INSTANCE)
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
