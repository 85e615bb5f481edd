//! Sets up pure-Python packages.
//!
//! Invariant: the index is replaced in one step, once all that it lists is whole. Until then, runs have the old one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_runtime::{Error, Images, Plm, Run, Settings, Source, Status, Tenant};
use pysolate_vfs::{Access, Mount};
use serde::Serialize;

use crate::build;
use crate::index::{self, Entry};
use crate::stored::{Store, fault};

/// What [`Engine::install`](crate::Engine::install) is to change.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Requirements {
    /// Each is as pip takes it: `NAME`, `NAME[EXTRA]==VERSION` or the path of a wheel.
    pub requirements: Vec<String>,
    /// Requirements files.
    pub files: Vec<PathBuf>,
    /// Packages to take away, with whatever only they need.
    pub remove: Vec<String>,
}

impl<S: Into<String>> FromIterator<S> for Requirements {
    fn from_iter<I: IntoIterator<Item = S>>(requirements: I) -> Self {
        Self { requirements: requirements.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// The next index, whose new packages are unpacked.
pub(crate) struct Resolved {
    pub entries: Vec<Entry>,
    file: PathBuf,
}

fn unwritable(store: &Store, error: io::Error) -> Error {
    fault(&store.folder, error, "check that it is writable and has room")
}

pub(crate) fn resolve(
    store: &Store,
    wanted: &Requirements,
    progress: &mut impl FnMut(&str),
) -> Result<Resolved, Error> {
    let (current, file) = (store.folder.join(index::FILE), store.folder.join("next.json"));
    if current.exists() {
        index::read(&current)?;
    }
    let unnamed = |error| Error::Setup((format!("cannot name a file to pip: {error}"), "rename it").into());
    let request = serde_json::to_string(wanted).map_err(unnamed)?;
    let listed = build::run(store, "the packages", "install.py", [store.folder.as_ref(), request.as_ref()], progress)?;
    fs::write(&file, listed).map_err(|error| unwritable(store, error))?;
    Ok(Resolved { entries: index::read(&file)?, file })
}

impl Resolved {
    pub fn publish(
        &self,
        store: &Store,
        images: Arc<dyn Images>,
        progress: &mut impl FnMut(&str),
    ) -> Result<(), Error> {
        let [unpacked, site, current] = ["unpacked", "site", index::FILE].map(|name| store.folder.join(name));
        let new: Vec<_> = self.entries.iter().filter(|entry| unpacked.join(&entry.folder).exists()).collect();
        for (at, entry) in new.iter().enumerate() {
            progress(&format!("Compiling to bytecode: {} of {}", at + 1, new.len()));
            let folder = unpacked.join(&entry.folder);
            compile(images.clone(), &folder, entry)?;
            let keep = || {
                sync(&folder)
                    .and(fs::create_dir_all(&site))
                    .and_then(|()| fs::rename(&folder, site.join(&entry.folder)))
            };
            keep().map_err(|error| unwritable(store, error))?;
        }
        // Runs under way may still be reading these.
        let before = if current.exists() { index::read(&current)? } else { Vec::new() };
        let kept: BTreeSet<_> = before.iter().chain(&self.entries).map(|entry| entry.folder.as_ref()).collect();
        let lock: String = self
            .entries
            .iter()
            .map(|it| format!("{}=={} --hash=sha256:{}\n", it.name, it.version, it.sha256))
            .collect();
        let replace = || {
            fs::write(store.folder.join("requirements.txt"), lock)?;
            sync(&self.file)?;
            fs::rename(&self.file, &current)?;
            ["site", "wheels"].iter().try_for_each(|folder| prune(&store.folder.join(folder), &kept))
        };
        replace().map_err(|error| unwritable(store, error))
    }
}

/// The guest does it, since only that is sure to be the right Python.
fn compile(images: Arc<dyn Images>, folder: &Path, entry: &Entry) -> Result<(), Error> {
    let mut settings = Settings::default();
    (settings.mounts, settings.packages) =
        (vec![Mount::open(folder, "/package", Access::ReadWrite)?], Some(Vec::new()));
    let limits = &mut settings.limits;
    (limits.timeout, limits.memory, limits.disk, limits.files) = (Duration::from_secs(1800), 1 << 30, 4 << 30, 1 << 20);
    let run = Run::new(Tenant::new(images, settings)?.into(), Source::Whole(include_bytes!("bytecode.py").into()));
    let run = run.plm(Plm::Off).inputs(Value::from(entry.guest_path().as_str()));
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::engine)?;
    // The caller's thread may belong to another executor.
    let ended = std::thread::spawn(move || executor.block_on(run.into_future())).join();
    let result = ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    match result.error.filter(|_| result.status != Status::Ok) {
        Some(error) => Err(fault(folder, format!("{}: {}", error.kind, error.message), "check that the disk has room")),
        None => Ok(()),
    }
}

fn sync(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}

/// Each folder loses its name first, so that an interruption leaves no part of one to be used again.
fn prune(folder: &Path, kept: &BTreeSet<&std::ffi::OsStr>) -> io::Result<()> {
    let doomed = folder.with_file_name("removed");
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(|it| !kept.contains(&*it.file_name())) {
        let _ = fs::remove_dir_all(&doomed);
        fs::rename(entry.path(), &doomed)?;
        fs::remove_dir_all(&doomed)?;
    }
    Ok(())
}
