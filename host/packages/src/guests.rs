//! The guests that an engine can start.
//!
//! Invariant: a program that imports only the standard library touches no file and takes no lock here.

use std::sync::Arc;

use pysolate_runtime::{Error, Images, Package, Site};
use pysolate_sandbox::{Engine, Image};
use tokio::sync::OnceCell;

use crate::index::Index;
use crate::needs;
use crate::stored::Stored;

pub(crate) struct Guests {
    pub engine: Arc<Engine>,
    pub loaded: [OnceCell<Image>; Package::ALL.len()],
    pub index: Index,
}

impl Guests {
    pub fn is_set_up(&self, package: Package) -> bool {
        self.loaded[package as usize].initialized() || Stored::find(&self.engine.cache_folders, package).is_some()
    }
}

/// It blocks.
pub(crate) fn load(engine: &Engine, stored: &Stored, compiling: impl FnOnce()) -> Result<Image, Error> {
    let unusable = |error| (format!("cannot load the {} guest: {error}", stored.package), "set it up again").into();
    let loaded = engine.load(stored.package.name(), stored.digest, || stored.component(), compiling);
    loaded.map_err(unusable).map_err(Error::Setup)
}

#[async_trait::async_trait]
impl Images for Guests {
    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn needs(&self, source: &[u8], may_find: &mut dyn FnMut(&[u8]) -> bool) -> Option<Package> {
        needs::largest(source, may_find)
    }

    fn site(&self) -> Result<Site, Error> {
        self.index.site(&self.engine.cache_folders)
    }

    fn nearest(&self, wanted: Package) -> Option<Package> {
        let (smaller, enough) = Package::ALL.split_at(wanted as usize);
        enough.iter().chain(smaller.iter().rev()).copied().find(|&package| self.is_set_up(package))
    }

    async fn get(&self, package: Option<Package>) -> Result<Image, Error> {
        let Some(package) = package else { return Ok(self.engine.plain.clone()) };
        let engine = self.engine.clone();
        let load = move || load(&engine, &Stored::require(&engine.cache_folders, package)?, || ());
        let loading = || async { tokio::task::spawn_blocking(load).await.map_err(Error::engine)? };
        self.loaded[package as usize].get_or_try_init(loading).await.cloned()
    }
}
