//! One instance of an image.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::{Limits, Toolset};
use pysolate_vfs::Vfs;

use crate::engine::{Error, Image, Vacancy};
use crate::exit::Exit;
use crate::files::Files;
use crate::host::{Environment, Host};
use crate::pages::Dataset;
use crate::scheduler::{Scheduler, TimeSlice};
use crate::shortage::Shortages;
use crate::state::{Arrays, Memory, State, Store};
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

impl Guest {
    /// Starts a guest in the state that `image` holds.
    pub async fn start(vacancy: Vacancy, image: &Image, setup: Setup<'_>) -> Result<Self, Error> {
        let Setup { host, environment, tools, limits, files, stdin, dataset, usage, scheduler, legacy } = setup;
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
            memory: Memory { allowance: limits.memory.try_into().unwrap_or(usize::MAX), ..Memory::default() },
            arrays: Arrays { dataset, ..Arrays::default() },
            slice: TimeSlice::new(),
            stacks: vacancy.stacks(),
            shortages: Shortages::default(),
            usage: usage.clone(),
        };
        let mut store = Store::new(image.0.engine(), state);
        let instance = usage.measure(image.0.instantiate_async(&mut *store.0)).await?;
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
        Exit::new(returned, store.data_mut())
    }

    /// Whether it has been refused memory.
    pub fn ran_out_of_memory(&self) -> bool {
        self.store.0.data().memory.refused
    }

    /// Closes its files now, and frees the rest without keeping the caller waiting.
    pub fn retire(mut self) {
        self.store.0.data_mut().table = Default::default();
        self.vacancy.release(self.store);
    }
}
