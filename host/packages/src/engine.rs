//! The part of Pysolate that a process needs once.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pysolate_runtime::{Distribution, Error, Images, Package};
use pysolate_sandbox::cache;

use crate::build;
use crate::guests::{self, Guests};
use crate::index::Index;
use crate::install::{self, Requirements};
use crate::stored::{Store, Stored};

/// What `setup science` adds to the largest guest.
const SCIENCE: [&str; 8] =
    ["beautifulsoup4", "jinja2", "networkx", "openpyxl", "pyyaml", "seaborn", "sympy", "tabulate"];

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
    /// [`Package::Compression`] comes with any other, and is listed only when it is alone.
    pub fn packages(&self) -> Vec<Package> {
        included(|package| self.0.is_set_up(package))
    }

    /// Builds a guest with `package` in it, unless the cache has one. This downloads and compiles, so it blocks for
    /// minutes the first time, and tells `progress` of each step. After an interruption, it carries on.
    pub fn set_up(&self, package: Package, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        match self.sound(package) {
            Some(stored) => self.compile(&stored, progress),
            None => self.build(&self.lock(&mut progress)?, package, progress),
        }
    }

    /// The pure-Python packages that are set up, sorted by name.
    pub fn distributions(&self) -> Result<Vec<Distribution>, Error> {
        Ok(self.0.site()?.0.to_vec())
    }

    /// Sets up pure-Python packages with all that they need, compiled ones included, and runs none of their code.
    /// It blocks as [`set_up`](Self::set_up) does. After an error, programs have the packages that they had.
    pub fn install(&self, wanted: &Requirements, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        let store = self.lock(&mut progress)?;
        let resolved = install::resolve(&store, wanted, &mut progress)?;
        let compiled = resolved.entries.iter().filter_map(|entry| entry.name.parse::<Package>().ok()).max();
        if let Some(package) = compiled.filter(|package| self.packages().last() < Some(package)) {
            self.build(&store, package, &mut progress)?;
        }
        resolved.publish(&store, self.images(), &mut progress)
    }

    /// The `setup` command. It gives the line that sums it up.
    #[doc(hidden)]
    pub fn set_up_all(
        &self,
        mut wanted: Requirements,
        export: Option<&Path>,
        mut progress: impl FnMut(&str),
    ) -> Result<String, Error> {
        let is_science = wanted.requirements.extract_if(.., |name| name == "science").count() > 0;
        let named = wanted.requirements.iter().filter_map(|name| name.parse::<Package>().ok());
        let compiled = named.chain(is_science.then_some(Package::Statsmodels)).max();
        wanted.requirements.retain(|name| name.parse::<Package>().is_err());
        let mut is_pure = wanted.requirements.len() + wanted.files.len() + wanted.remove.len() > 0;
        if export.is_some() && (is_pure || compiled.is_none()) {
            let fix = "set other packages up from packages/requirements.txt in the cache";
            return Err(Error::Setup(("only a guest with compiled packages can be exported", fix).into()));
        }
        if is_science {
            wanted.requirements.extend(SCIENCE.map(String::from));
            is_pure = true;
        }
        // This comes first, so that what needs a smaller guest does not have one built.
        if let Some(package) = compiled {
            self.set_up(package, &mut progress)?;
            export.map_or(Ok(()), |file| self.export_guest(package, file))?;
        }
        let mut names = Vec::from_iter(included(|it| Some(it) == compiled).iter().map(Package::to_string));
        if is_pure {
            self.install(&wanted, &mut progress)?;
            let requested = self.distributions()?.into_iter().filter(|it| it.requested);
            names.extend(requested.map(|it| format!("{} {}", it.name, it.version)));
        }
        Ok(match names.join(", ") {
            names if !names.is_empty() => format!("Programs can import {names}.\n"),
            _ if is_pure => "No pure-Python package is set up.\n".into(),
            nothing => nothing,
        })
    }

    /// Writes a guest that has been set up to a file, for [`import_guest`](Self::import_guest) on any machine.
    pub fn export_guest(&self, package: Package, file: &Path) -> Result<(), Error> {
        Stored::require(&self.0.engine.cache_folders, package)?.copy_to(file)
    }

    /// Sets up the guest in a file that the same version of Pysolate exported. It needs no Python and no network.
    pub fn import_guest(&self, file: &Path, mut progress: impl FnMut(&str)) -> Result<Package, Error> {
        let offered = Stored::open(file)?;
        let component = offered.component()?;
        let store = self.lock(&mut progress)?;
        // Only a guest that loads may replace the one in use.
        self.compile(&offered, progress)?;
        Ok(store.put(offered.package, &component)?.package)
    }

    #[doc(hidden)]
    pub fn images(&self) -> Arc<dyn Images> {
        self.0.clone()
    }

    fn lock(&self, mut progress: impl FnMut(&str)) -> Result<Store, Error> {
        Store::lock(&self.0.engine.cache_folders, || progress("Waiting for another set-up to finish"))
    }

    fn sound(&self, package: Package) -> Option<Stored> {
        Stored::find(&self.0.engine.cache_folders, package).filter(Stored::is_sound)
    }

    fn build(&self, store: &Store, package: Package, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        let build = || store.put(package, &build::component(store, package, &mut progress)?);
        self.compile(&self.sound(package).map_or_else(build, Ok)?, progress)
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
        let (loaded, index) = Default::default();
        Ok(Engine(Arc::new(Guests { engine: engine.map_err(Error::engine)?.into(), loaded, index })))
    }
}

/// The packages that programs can import, given the default cache folder. It loads nothing.
pub fn packages() -> Vec<Package> {
    let folders = cache::default_folders();
    included(|package| Stored::find(&folders, package).is_some())
}

/// The pure-Python packages in the default cache folder that these grants reach, or else all of them.
#[doc(hidden)]
pub fn distributions(grants: Option<&[String]>) -> Result<Vec<Distribution>, Error> {
    Ok(Index::default().site(&cache::default_folders())?.granted(grants).0.to_vec())
}

fn included(is_set_up: impl Fn(Package) -> bool) -> Vec<Package> {
    let largest = Package::ALL.into_iter().rfind(|&package| is_set_up(package));
    let is_listed = |&package: &Package| Some(package) == largest || package != Package::Compression;
    Package::ALL.into_iter().filter(|&package| Some(package) <= largest).filter(is_listed).collect()
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
