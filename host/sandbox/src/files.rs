//! A guest's file system, as its descriptors and streams share it.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::Limits;
use pysolate_vfs::{Errno, Exceeded, Handle, MAX_PATH, Mount, MountError, Quota, Vfs};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::Result;

use crate::host::{Environment, Host};

/// How many files a guest may have open.
pub const MAX_OPEN_FILES: usize = 512;
/// One read copies at most this much. Python's buffered files ask again for the rest.
const MAX_READ: usize = 16 << 20;
/// A guest's path may be as long as its memory. The file system refuses any that this cuts.
const MAX_NAMED_PATH: usize = 64 * MAX_PATH;

/// The files that a guest starts with.
pub fn file_system(mounts: &[Mount], limits: &Limits) -> Result<Vfs, MountError> {
    Vfs::new(mounts, Quota { bytes: limits.disk, entries: limits.files, open_files: MAX_OPEN_FILES })
}

/// The folder that it starts in.
pub fn working_directory(mounts: &[Mount]) -> &'static str {
    if mounts.iter().any(|mount| mount.guest_path() == "/workspace") { "/workspace" } else { "/tmp" }
}

pub(crate) struct Files {
    vfs: Arc<Mutex<Vfs>>,
    host: Arc<dyn Host>,
    watcher: Option<Arc<dyn Environment>>,
}

impl Files {
    pub fn new(vfs: Arc<Mutex<Vfs>>, host: Arc<dyn Host>, environment: Option<Arc<dyn Environment>>) -> Self {
        Self { vfs, host, watcher: environment.filter(|environment| environment.watches_files()) }
    }

    /// Performs an operation, and tells the Host if it changed a real file.
    pub fn with<T>(&self, operation: impl FnOnce(&mut Vfs) -> T) -> T {
        let mut vfs = self.vfs.lock();
        let before = vfs.host_writes();
        let result = operation(&mut vfs);
        if vfs.host_writes() != before {
            self.host.wrote_file();
        }
        result
    }

    /// Performs an operation whose answer the program sees, unless the environment has the answer.
    pub fn ask<T: Serialize + DeserializeOwned>(
        &self,
        [verb, path]: [&str; 2],
        operation: impl FnOnce(&mut Vfs) -> Result<T, Errno>,
    ) -> Result<Result<T, Errno>> {
        let Some(watcher) = &self.watcher else { return Ok(self.with(operation)) };
        let request = format!("{verb} {}", &path[..path.floor_char_boundary(MAX_NAMED_PATH)]).trim_end().to_owned();
        let mut operation = Some(operation);
        let mut live = || operation.take().and_then(|it| postcard::to_stdvec(&self.with(it)).ok()).unwrap_or_default();
        Ok(postcard::from_bytes(&watcher.file(request, &mut live)?)?)
    }

    /// Writes at an offset, or else at the end. The environment is shown a digest of the bytes.
    pub fn write(&self, handle: Handle, bytes: &[u8], at: Option<u64>) -> Result<Result<(), Errno>> {
        let digest = |_| format!("{} bytes, {}", bytes.len(), &blake3::hash(bytes).to_hex()[..16]);
        self.ask(["write", &self.watcher.as_ref().map(digest).unwrap_or_default()], |vfs| match at {
            Some(offset) => vfs.write_at(handle, bytes, offset),
            None => vfs.append(handle, bytes),
        })
    }

    /// Reads up to `len` bytes. It gives none only at the end of the file, or if asked for none.
    pub fn read(&self, handle: Handle, len: usize, offset: u64) -> Result<Result<Vec<u8>, Errno>> {
        self.ask(["read", ""], |vfs| {
            let mut buffer = vec![0; len.min(MAX_READ)];
            let count = vfs.read_at(handle, &mut buffer, offset)?;
            buffer.truncate(count);
            Ok(buffer)
        })
    }

    pub fn exceeded(&self) -> Option<Exceeded> {
        self.vfs.lock().exceeded()
    }
}
