//! Keeps each guest's native code on disk, so that it is compiled once.
//!
//! Invariant: that code runs with the Host's authority, so it is loaded only from a file that this user wrote, in a
//! folder that nobody else can write to, and that nothing has changed since. Failing that, it is compiled again.

mod seal;
#[cfg(test)]
mod tests;

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{cmp, env};

use tempfile::NamedTempFile;
use wasmtime::Engine;
use wasmtime::component::Component;

/// Each version of Pysolate has its own file of each kind.
const FILES_KEPT: usize = 4;

/// The folders to try, best first.
pub fn default_folders() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let preferred = variable("PYSOLATE_CACHE_DIR").or_else(|| Some(user?.join("pysolate")));
    let temporary = env::temp_dir().join(format!("pysolate-{}", rustix::process::geteuid().as_raw()));
    preferred.into_iter().chain([temporary]).collect()
}

/// Loads a compiled guest, or else calls `compiling`, compiles it, and saves it in the first folder that allows.
/// `wasm` must give the component that has this digest.
pub(crate) fn load(
    engine: &Engine,
    folders: &[PathBuf],
    kind: &str,
    digest: &str,
    wasm: impl FnOnce() -> wasmtime::Result<Vec<u8>>,
    compiling: impl FnOnce(),
) -> wasmtime::Result<Component> {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let name = format!("{kind}-{}-{:016x}.cwasm", &digest[..32], settings.finish());
    let cached = || folders.iter().find_map(|folder| open(engine, folder, &name));
    if let Some(component) = cached() {
        return Ok(component);
    }

    compiling();
    let mut writable = folders.iter().filter_map(|folder| Some((folder, lock(folder).ok()?)));
    let first = writable.next();
    // Another process may have compiled it while this one waited.
    if let Some(component) = cached() {
        return Ok(component);
    }
    let code = engine.precompile_component(&wasm()?)?;
    // A folder that takes a lock may still have no room. Only one lock is held at a time.
    for (folder, _lock) in first.into_iter().chain(writable) {
        if save(folder, kind, &name, &code).is_ok()
            && let Some(component) = cached()
        {
            return Ok(component);
        }
    }
    // SAFETY: these are the bytes that this engine produced just above.
    unsafe { Component::deserialize(engine, &code) }
}

fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Whether it is this user's, and nobody else can write to it.
pub fn is_private_folder(folder: &Path) -> bool {
    fs::metadata(folder).is_ok_and(|metadata| is_private(&metadata))
}

fn open(engine: &Engine, folder: &Path, name: &str) -> Option<Component> {
    is_private_folder(folder).then_some(())?;
    let path = folder.join(name);
    let metadata = fs::symlink_metadata(&path).ok().filter(|metadata| metadata.is_file() && is_private(metadata))?;
    seal::is_intact(&File::open(&path).ok()?, &metadata).then_some(())?;
    // SAFETY: only this user can have put the file here, its seal shows that it is as `save` wrote it, and it is only
    // ever replaced or unlinked, never written in place. wasmtime checks that its settings match.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

/// Makes the folder, and checks that this user, and nobody else, can write to it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if !is_private(&fs::metadata(folder)?) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    tempfile::tempfile_in(folder).map(drop)
}

/// Makes the folder, and waits for its lock. The system releases the lock if its holder dies.
fn lock(folder: &Path) -> io::Result<File> {
    make_private(folder)?;
    let folder = File::open(folder)?;
    folder.lock().map(|()| folder)
}

/// Removes the oldest files of a kind, and starts a new one. The caller holds the folder's lock.
pub fn make_room(folder: &Path, kind: &str) -> io::Result<NamedTempFile> {
    let prefix = format!("{kind}-");
    let ours = fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let mut older: Vec<_> = ours.collect();
    older.sort_by_key(|entry| cmp::Reverse(entry.metadata().map_or(0, |metadata| metadata.ctime())));
    for entry in older.iter().skip(FILES_KEPT - 1) {
        // What cannot be removed only takes up space.
        let _ = fs::remove_file(entry.path());
    }
    tempfile::Builder::new().prefix(&format!("{prefix}partial")).tempfile_in(folder)
}

fn save(folder: &Path, kind: &str, name: &str, code: &[u8]) -> io::Result<()> {
    let mut file = make_room(folder, kind)?;
    file.write_all(code)?;
    file.write_all(blake3::hash(code).as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    Ok(())
}
