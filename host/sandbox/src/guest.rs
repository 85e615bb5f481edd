//! One instance of an image.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::{Limits, Toolset};
use pysolate_state::{Clocks, Memory, Original};
use pysolate_vfs::Vfs;
use tokio::sync::Semaphore;

use crate::engine::{Error, Image, Vacancy};
use crate::exit::Exit;
use crate::files::{Files, file_system};
use crate::host::{Environment, Host};
use crate::memory::{self, Ended, Pristine};
use crate::pages::Dataset;
use crate::scheduler::{Scheduler, TimeSlice};
use crate::shortage::Shortages;
use crate::stacks::Stacks;
use crate::state::{self, Arrays, State, Store};
use crate::usage::Usage;
use crate::{bindings, wasi};

/// All that a guest is given.
pub struct Setup<'a> {
    /// What it calls.
    pub host: Arc<dyn Host>,
    /// What stands between it and the clocks, randomness, input and files.
    pub environment: Option<Arc<dyn Environment>>,
    /// What its calls are checked against.
    pub tools: Arc<Toolset>,
    /// The sandbox enforces `memory` and `arguments`.
    pub limits: &'a Limits,
    /// Its file system.
    pub files: Arc<Mutex<Vfs>>,
    /// Its standard input.
    pub stdin: Option<wasi::Reader>,
    /// The array that it finds in the global `dataset`.
    pub dataset: Option<Arc<Dataset>>,
    /// The memory that an earlier guest of the same image left.
    pub memory: Option<Arc<Memory>>,
    /// What its clocks read as it starts.
    pub clocks: Clocks,
    /// Where what it uses is counted.
    pub usage: Arc<Usage>,
    /// Without one it is a *background* guest, which holds no other up: it takes no file lock and waits for no stack.
    pub scheduler: Option<Arc<Scheduler>>,
    /// Whether it behaves as the first release's guests did.
    pub legacy: bool,
}

/// A program as its guest sees it.
#[derive(Clone)]
pub struct Program {
    /// Its text.
    pub source: Arc<Vec<u8>>,
    /// Its name in tracebacks.
    pub filename: String,
    /// `sys.argv`.
    pub argv: Vec<String>,
    /// Its working directory.
    pub directory: String,
    /// Its `inputs`, encoded.
    pub inputs: Arc<Vec<u8>>,
    /// The names of its tools, with spaces between.
    pub tools: Arc<str>,
}

/// A fresh CPython. Dropping it frees all that it holds.
pub struct Guest {
    instance: bindings::Guest,
    store: Store,
    scheduler: Option<Arc<Scheduler>>,
    vacancy: Vacancy,
}

/// Comparing more than this much of a memory would hold up other tasks.
const QUICK: usize = 8 << 20;

struct Nobody;

impl Host for Nobody {}

impl Image {
    /// The bytes of its memory.
    pub async fn original(&self) -> Result<Original, Error> {
        Ok(self.pristine().await?.clone())
    }

    async fn pristine(&self) -> wasmtime::Result<&Arc<Pristine>> {
        let make = async || {
            let (limits, (environment, tools, stdin, dataset, memory, clocks, usage, scheduler, legacy)) =
                Default::default();
            let (host, files) = (Arc::new(Nobody), Arc::new(file_system(&[], &limits)?.into()));
            let limits = &limits;
            let setup = Setup {
                host,
                environment,
                tools,
                limits,
                files,
                stdin,
                dataset,
                memory,
                clocks,
                usage,
                scheduler,
                legacy,
            };
            let (instance, store) = self.instantiate(setup, Stacks::new(Semaphore::new(0).into())).await?;
            Pristine::new(instance, store).await
        };
        self.pristine.get_or_try_init(|| Box::pin(make())).await
    }

    async fn instantiate(&self, setup: Setup<'_>, stacks: Stacks) -> wasmtime::Result<(bindings::Guest, Store)> {
        let Setup { host, environment, tools, limits, files, stdin, dataset, memory, clocks, usage, scheduler, legacy } =
            setup;
        let state = State {
            wasi: wasi::context(stdin, &host, &environment),
            table: Default::default(),
            files: Arc::new(Files::new(files, host.clone(), environment.clone())),
            stat_follows: false,
            host,
            environment,
            tools,
            max_argument_bytes: limits.arguments,
            background: scheduler.is_none(),
            legacy,
            memory: state::Memory {
                allowance: limits.memory.try_into().unwrap_or(usize::MAX),
                usage: usage.clone(),
                ..Default::default()
            },
            arrays: Arrays { dataset, ..Arrays::default() },
            handover: Default::default(),
            epoch: clocks,
            slice: TimeSlice::new(),
            stacks,
            shortages: Shortages::default(),
            usage: usage.clone(),
        };
        let mut store = Store::new(self.guest.engine(), state);
        let instance = usage.measure(self.guest.instantiate_async(&mut *store.0)).await?;
        if let Some(memory) = memory {
            usage.measure(memory::restore(&instance, &mut store, &memory)).await?;
        }
        Ok((instance, store))
    }
}

impl Guest {
    /// Starts a guest in the state that `image` holds, or else in the one that `setup` has.
    pub async fn start(vacancy: Vacancy, image: &Image, setup: Setup<'_>) -> Result<Self, Error> {
        let scheduler = setup.scheduler.clone();
        let (instance, store) = image.instantiate(setup, vacancy.stacks()).await?;
        Ok(Self { instance, store, scheduler, vacancy })
    }

    /// Has one of the bootstrap's entry points run on a program. `options` are that entry's own, encoded.
    pub async fn run(&mut self, entry: &str, program: &Program, options: &[u8]) -> Exit {
        let Program { source, filename, argv, directory, inputs, tools } = program;
        let store = &mut *self.store.0;
        let state = store.data_mut();
        if !state.background && !state.legacy {
            state.shortages = Shortages::of(source.clone());
        }
        let (slice, usage) = (state.slice.clone(), state.usage.clone());
        let running =
            self.instance.call_run(&mut *store, entry, source, filename, argv, directory, inputs, tools, options);
        let returned = match &self.scheduler {
            Some(scheduler) => usage.measure(scheduler.run(&slice, running)).await,
            None => usage.measure(running).await,
        };
        store.data_mut().handover.ready &= returned.is_ok();
        Exit::new(returned, store.data_mut())
    }

    /// Whether it has been refused memory.
    pub fn ran_out_of_memory(&self) -> bool {
        self.store.0.data().memory.refused
    }

    /// Retires a cell's guest, which started from `before`. It gives the memory and the clocks for the next, unless it
    /// did not hand them over.
    pub async fn hand_over(mut self, image: &Image, before: Arc<Memory>) -> Result<Option<(Memory, Clocks)>, Error> {
        let state = self.store.0.data_mut();
        if !state.handover.ready {
            self.retire();
            return Ok(None);
        }
        state.table = Default::default();
        let (clocks, vacancy) = (state.final_clocks()?, self.vacancy);
        let ended = Ended::new(&self.instance, self.store, image.pristine().await?).await?;
        let is_quick = ended.work() <= QUICK;
        let take = move || {
            let memory = ended.memory(&before);
            vacancy.release(ended.store);
            Some((memory, clocks))
        };
        Ok(if is_quick { take() } else { tokio::task::spawn_blocking(take).await.map_err(wasmtime::Error::new)? })
    }

    /// Closes its files now, and frees the rest without keeping the caller waiting.
    pub fn retire(mut self) {
        self.store.0.data_mut().table = Default::default();
        self.vacancy.release(self.store);
    }
}
