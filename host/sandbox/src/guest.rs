//! One instance of an image.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use pysolate_contract::{Limits, Toolset};
use pysolate_state::{Clocks, Memory, Original};
use pysolate_vfs::Vfs;
use tokio::sync::Semaphore;

use crate::engine::{BLANKS, Error, Image, Vacancy};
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
    /// Its tools, as `wit/guest.wit` describes.
    pub tools: Arc<str>,
}

/// A fresh CPython. Dropping it frees all that it holds.
pub struct Guest {
    instance: bindings::Guest,
    store: Store,
    scheduler: Option<Arc<Scheduler>>,
    vacancy: Vacancy,
    image: Image,
}

/// Comparing more than this much of a memory would hold up other tasks.
const QUICK: usize = 8 << 20;

/// A pool resets a slot's dirty pages in place, and then takes them for dirty after each later run. The many that a run
/// of this much processor time leaves would slow all of those, so they are discarded.
const LONG_RUN: Duration = Duration::from_millis(20);

struct Nobody;

impl Host for Nobody {}

impl Image {
    /// The bytes of its memory.
    pub async fn original(&self) -> Result<Original, Error> {
        Ok(self.pristine().await?.clone())
    }

    async fn pristine(&self) -> wasmtime::Result<&Arc<Pristine>> {
        let make = async || {
            let (instance, store) = self.blank().await?;
            Pristine::new(instance, store).await
        };
        self.pristine.get_or_try_init(|| Box::pin(make())).await
    }

    /// An instance that has been given nothing, and has run no code.
    async fn blank(&self) -> wasmtime::Result<(bindings::Guest, Store)> {
        let (limits, (environment, tools, stdin, dataset, memory, clocks, usage, scheduler, legacy)) =
            Default::default();
        let (host, files, limits) = (Arc::new(Nobody), Arc::new(file_system(&[], &limits)?.into()), &limits);
        let setup =
            Setup { host, environment, tools, limits, files, stdin, dataset, memory, clocks, usage, scheduler, legacy };
        self.instantiate(State::new(setup, Stacks::new(Semaphore::new(0).into()))).await
    }

    /// Instantiates it ahead of the next runs.
    pub(crate) fn refill(&self) {
        while self.blanks.lock().len() < BLANKS
            && let Some(Ok(blank)) = self.blank().now_or_never()
        {
            self.blanks.lock().push(blank);
        }
    }

    async fn instantiate(&self, state: State) -> wasmtime::Result<(bindings::Guest, Store)> {
        let mut store = Store::new(self.guest.engine(), state);
        Ok((self.guest.instantiate_async(&mut *store.0).await?, store))
    }
}

impl State {
    fn new(setup: Setup<'_>, stacks: Stacks) -> Self {
        let Setup { host, environment, tools, limits, files, stdin, dataset, clocks, usage, scheduler, legacy, .. } =
            setup;
        let slice = TimeSlice::new(scheduler.is_some());
        Self {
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
                image: None,
                refused: false,
                usage: usage.clone(),
                slice: slice.clone(),
                place: None,
                discarded: None,
            },
            arrays: Arrays { dataset, ..Arrays::default() },
            handover: Default::default(),
            epoch: clocks,
            slice,
            stacks,
            shortages: Shortages::default(),
            usage,
        }
    }
}

impl Guest {
    /// Starts a guest in the state that `image` holds, or else in the one that `setup` has.
    pub async fn start(vacancy: Vacancy, image: &Image, setup: Setup<'_>) -> Result<Self, Error> {
        let (scheduler, memory, usage) = (setup.scheduler.clone(), setup.memory.clone(), setup.usage.clone());
        let (state, blank) = (State::new(setup, vacancy.stacks()), image.blanks.lock().pop());
        let (instance, mut store) = match blank {
            Some((instance, store)) => (instance, store.with(state)),
            None => usage.measure(image.instantiate(state)).await?,
        };
        if let Some(memory) = memory {
            usage.measure(memory::restore(&instance, &mut store, &memory)).await?;
        }
        Ok(Self { instance, store, scheduler, vacancy, image: image.clone() })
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
        let before = usage.cpu();
        let running =
            self.instance.call_run(&mut *store, entry, source, filename, argv, directory, inputs, tools, options);
        let returned = match &self.scheduler {
            Some(scheduler) => usage.measure(scheduler.run(&slice, running)).await,
            None => usage.measure(slice.run(running)).await,
        };
        store.data_mut().handover.ready &= returned.is_ok();
        let is_long = returned.is_ok() && usage.cpu() > before + LONG_RUN;
        let exit = Exit::new(returned, store.data_mut());
        if is_long && let Ok(place) = memory::grow(&self.instance, &mut self.store, 0).await {
            self.store.0.data_mut().memory.discarded = Some(place.whole);
        }
        exit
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
            vacancy.release(ended.store, self.image);
            Some((memory, clocks))
        };
        Ok(if is_quick { take() } else { tokio::task::spawn_blocking(take).await.map_err(wasmtime::Error::new)? })
    }

    /// Closes its files now, and frees the rest without keeping the caller waiting.
    pub fn retire(mut self) {
        self.store.0.data_mut().table = Default::default();
        self.vacancy.release(self.store, self.image);
    }
}
