//! `site.json`, which lists the pure-Python packages that are set up. Each is a folder in `site`, which never changes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use pysolate_runtime::{Distribution, Error, Site};
use pysolate_sandbox::cache;
use pysolate_vfs::{Access, Mount};
use serde::Deserialize;

use crate::stored::{FOLDER, fault};

pub(crate) const FILE: &str = "site.json";

/// What the Host needs of a package's entry.
#[derive(Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    pub version: String,
    pub sha256: String,
    pub folder: String,
    pub requested: bool,
    modules: Vec<String>,
    needs: Vec<String>,
}

impl Entry {
    pub fn guest_path(&self) -> String {
        format!("/site-packages/{}", self.folder)
    }
}

pub(crate) fn read(file: &Path) -> Result<Vec<Entry>, Error> {
    let fix = "delete it, and set up the requirements.txt beside it again";
    let contents = fs::read(file).map_err(|error| fault(file, error, fix))?;
    serde_json::from_slice(&contents).map_err(|error| fault(file, error, fix))
}

/// The file's inode and time.
type Stamp = (u64, Option<SystemTime>);

/// The packages as they were last read.
#[derive(Default)]
pub(crate) struct Index(Mutex<Option<(Stamp, Site)>>);

impl Index {
    pub fn site(&self, caches: &[PathBuf]) -> Result<Site, Error> {
        let find = |cache: &PathBuf| {
            let store = cache.join(FOLDER);
            let found = fs::metadata(store.join(FILE)).ok().filter(|_| cache::is_private_folder(cache))?;
            Some((store, (found.ino(), found.modified().ok())))
        };
        let Some((store, stamp)) = caches.iter().find_map(find) else { return Ok(Site::default()) };
        let last = &mut *self.0.lock();
        match last {
            Some((known, site)) if *known == stamp => Ok(site.clone()),
            _ => Ok(last.insert((stamp, open(&store)?)).1.clone()),
        }
    }
}

fn open(store: &Path) -> Result<Site, Error> {
    let mut entries = read(&store.join(FILE))?;
    entries.sort_by(|left, right| left.name.cmp(&right.name));
    let open = |entry: Entry| {
        let mount = Mount::open(store.join("site").join(&entry.folder), &entry.guest_path(), Access::ReadOnly);
        let fix = format!("run `pysolate-wasm setup {}` again", entry.name);
        let mount = mount.map_err(|error| Error::Setup((error.problem().cause, fix).into()))?;
        Ok(Distribution::new([entry.name, entry.version], [entry.modules, entry.needs], entry.requested, mount))
    };
    entries.into_iter().map(open).collect::<Result<_, _>>().map(Site)
}
