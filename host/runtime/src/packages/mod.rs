//! The guests that have numpy or pandas in them: which of them exist, and which one a run gets.
//!
//! Invariant: a run that needs no package touches no file and takes no lock here.

mod build;
mod needs;
mod stored;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use wasmtime::component::{Component, Linker};

use self::stored::Stored;
use crate::guest::{GuestPre, HostState};
use crate::{Engine, Error, cache};

/// A package that a guest can be built with. Each guest also has the packages before its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Package {
    /// numpy.
    Numpy,
    /// pandas, with numpy and dateutil.
    Pandas,
}

impl Package {
    const ALL: [Self; 2] = [Self::Numpy, Self::Pandas];

    /// The name that a program imports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Numpy => "numpy",
            Self::Pandas => "pandas",
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Package {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let unknown = || Error::Setup(format!("no guest has a package named {name:?}; choose numpy or pandas"));
        Self::ALL.into_iter().find(|package| package.name() == name).ok_or_else(unknown)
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

/// A guest, ready to instantiate.
pub(crate) struct Image {
    pub package: Option<Package>,
    pub pre: GuestPre<HostState>,
}

pub(crate) struct Images {
    pub plain: Image,
    linker: Linker<HostState>,
    folders: Vec<PathBuf>,
    loaded: [OnceLock<Image>; Package::ALL.len()],
    /// Runs wait here for a load, and not each on a thread of its own.
    loading: [Arc<tokio::sync::Mutex<()>>; Package::ALL.len()],
}

impl Images {
    pub fn new(linker: Linker<HostState>, plain: &Component, folders: Vec<PathBuf>) -> wasmtime::Result<Self> {
        let plain = Image { package: None, pre: GuestPre::new(linker.instantiate_pre(plain)?)? };
        Ok(Self { plain, linker, folders, loaded: Default::default(), loading: Default::default() })
    }

    fn is_set_up(&self, package: Package) -> bool {
        self.loaded[package as usize].get().is_some() || Stored::find(&self.folders, package).is_some()
    }

    /// The smallest guest that has all that a program may import, or else the nearest to it.
    pub fn choose(&self, source: &[u8], has_mounts: bool) -> Option<Package> {
        self.nearest(needs::largest(source, has_mounts)?)
    }

    pub fn nearest(&self, wanted: Package) -> Option<Package> {
        let (smaller, enough) = Package::ALL.split_at(wanted as usize);
        enough.iter().chain(smaller.iter().rev()).copied().find(|&package| self.is_set_up(package))
    }

    /// The first use of a package's guest loads it, on another thread.
    pub async fn get(self: &Arc<Self>, package: Option<Package>) -> Result<&Image, Error> {
        let Some(package) = package else { return Ok(&self.plain) };
        loop {
            if let Some(image) = self.loaded[package as usize].get() {
                return Ok(image);
            }
            let (this, turn) = (self.clone(), self.loading[package as usize].clone().lock_owned().await);
            let load = move || {
                let _turn = turn;
                if this.loaded[package as usize].get().is_none() {
                    let image = this.load(&Stored::require(&this.folders, package)?, || ())?;
                    this.loaded[package as usize].get_or_init(|| image);
                }
                Ok::<_, Error>(())
            };
            tokio::task::spawn_blocking(load).await.map_err(Error::engine)??;
        }
    }

    fn load(&self, stored: &Stored, compiling: impl FnOnce()) -> Result<Image, Error> {
        // The merge is among the sources.
        let digest = blake3::keyed_hash(stored.digest.as_bytes(), pysolate_guest::SOURCES_DIGEST.as_bytes()).to_hex();
        let (package, wasm) = (stored.package, || Ok(pysolate_merge::merge(&stored.component()?)?));
        let unusable = |error| Error::Setup(format!("cannot load the {package} guest: {error:#}; set it up again"));
        cache::load(self.linker.engine(), &self.folders, package.name(), &digest, wasm, compiling)
            .and_then(|component| GuestPre::new(self.linker.instantiate_pre(&component)?))
            .map(|pre| Image { package: Some(package), pre })
            .map_err(unusable)
    }

    fn compile(&self, stored: &Stored, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        self.load(stored, || progress("Compiling the guest for this machine")).map(drop)
    }
}

impl Engine {
    /// The packages that programs can import. It notices a set-up made since the engine was.
    pub fn packages(&self) -> Vec<Package> {
        included(|package| self.0.images.is_set_up(package))
    }

    /// Builds a guest with `package` in it, unless the cache has one. This downloads and compiles, so it blocks for
    /// minutes the first time, and tells `progress` of each step. After an interruption, it carries on.
    pub fn set_up(&self, package: Package, mut progress: impl FnMut(&str)) -> Result<(), Error> {
        let images = &self.0.images;
        let sound = || Stored::find(&images.folders, package).filter(Stored::is_sound);
        let stored = match sound() {
            Some(stored) => stored,
            None => {
                let shelf = stored::Shelf::lock(&images.folders, || progress("Waiting for another set-up to finish"))?;
                sound().map_or_else(|| shelf.put(package, &build::component(&shelf, package, &mut progress)?), Ok)?
            }
        };
        images.compile(&stored, progress)
    }

    /// Writes a guest that has been set up to a file, for [`import_guest`](Self::import_guest) on any machine.
    pub fn export_guest(&self, package: Package, file: &Path) -> Result<(), Error> {
        Stored::require(&self.0.images.folders, package)?.copy_to(file)
    }

    /// Sets up the guest in a file that the same version of Pysolate exported. It needs no Python and no network.
    pub fn import_guest(&self, file: &Path, mut progress: impl FnMut(&str)) -> Result<Package, Error> {
        let images = &self.0.images;
        let offered = Stored::open(file)?;
        let component = offered.component()?;
        let shelf = stored::Shelf::lock(&images.folders, || progress("Waiting for another set-up to finish"))?;
        // Only a guest that loads may replace the one in use.
        images.compile(&offered, progress)?;
        Ok(shelf.put(offered.package, &component)?.package)
    }
}
