//! The part of Pysolate that a process needs once.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pysolate_runtime::{Error, Images, Package};
use pysolate_sandbox::cache;

use crate::build;
use crate::guests::{self, Guests};
use crate::stored::{Store, Stored};

/// The compiled guests and their pool. It holds no authority, and cloning it is cheap.
#[derive(Clone)]
pub struct Engine(Arc<Guests>);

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

    /// The packages that programs can import. It notices a set-up made since the engine was.
    pub fn packages(&self) -> Vec<Package> {
        included(|package| self.0.is_set_up(package))
    }

    /// Builds a guest with `package` in it, unless the cache has one. This downloads and compiles, so it blocks for
    /// minutes the first time, and tells `progress` of each step. After an interruption, it carries on.
    pub fn set_up(&self, package: Package, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        let folders = &self.0.engine.cache_folders;
        let sound = || Stored::find(folders, package).filter(Stored::is_sound);
        let stored = match sound() {
            Some(stored) => stored,
            None => {
                let store = Store::lock(folders, || progress("Waiting for another set-up to finish"))?;
                sound().map_or_else(|| store.put(package, &build::component(&store, package, &mut progress)?), Ok)?
            }
        };
        self.compile(&stored, progress)
    }

    /// Writes a guest that has been set up to a file, for [`import_guest`](Self::import_guest) on any machine.
    pub fn export_guest(&self, package: Package, file: &Path) -> Result<(), Error> {
        Stored::require(&self.0.engine.cache_folders, package)?.copy_to(file)
    }

    /// Sets up the guest in a file that the same version of Pysolate exported. It needs no Python and no network.
    pub fn import_guest(&self, file: &Path, mut progress: impl FnMut(&str)) -> Result<Package, Error> {
        let folders = &self.0.engine.cache_folders;
        let offered = Stored::open(file)?;
        let component = offered.component()?;
        let store = Store::lock(folders, || progress("Waiting for another set-up to finish"))?;
        // Only a guest that loads may replace the one in use.
        self.compile(&offered, progress)?;
        Ok(store.put(offered.package, &component)?.package)
    }

    #[doc(hidden)]
    pub fn images(&self) -> Arc<dyn Images> {
        self.0.clone()
    }

    fn compile(&self, stored: &Stored, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        guests::load(&self.0.engine, stored, || progress("Compiling the guest for this machine")).map(drop)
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
        let engine = pysolate_sandbox::Engine::new(self.max_guests, self.cache_folders, self.on_compile);
        Ok(Engine(Arc::new(Guests { engine: engine.map_err(Error::engine)?.into(), loaded: Default::default() })))
    }
}

/// The packages that programs can import, given the default cache folder. It loads nothing.
pub fn packages() -> Vec<Package> {
    let folders = cache::default_folders();
    included(|package| Stored::find(&folders, package).is_some())
}

fn included(is_set_up: impl Fn(Package) -> bool) -> Vec<Package> {
    let largest = Package::ALL.into_iter().rfind(|&package| is_set_up(package));
    Package::ALL.into_iter().filter(|&package| Some(package) <= largest).collect()
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
