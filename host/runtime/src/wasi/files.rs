//! A run's file system as its descriptors and streams share it.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use pysolate_config::Limits;
use pysolate_jobs::Jobs;
use pysolate_vfs::{Change, CommitError, Errno, Exceeded, Handle, Mount, MountError, Quota, Vfs};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::journal::Tape;
use crate::lock;

pub(crate) const MAX_OPEN_FILES: usize = 512;
/// One read copies at most this much. Python's buffered files ask again for the rest.
const MAX_READ: usize = 16 << 20;

pub(crate) fn quota(limits: &Limits) -> Quota {
    Quota { bytes: limits.disk, entries: limits.files, open_files: MAX_OPEN_FILES }
}

pub(crate) struct Files {
    vfs: Mutex<Vfs>,
    jobs: Arc<Jobs>,
    tape: Option<Arc<Tape>>,
}

impl Files {
    pub fn new(
        mounts: &[Mount],
        limits: &Limits,
        jobs: Arc<Jobs>,
        tape: Option<Arc<Tape>>,
    ) -> Result<Self, MountError> {
        Ok(Self { vfs: Vfs::new(mounts, quota(limits))?.into(), jobs, tape })
    }

    /// Performs an operation. If it changed the Host's files, it counts as an effect.
    pub(super) fn with<T>(&self, operation: impl FnOnce(&mut Vfs) -> T) -> T {
        let mut vfs = lock(&self.vfs);
        let before = vfs.host_writes();
        let result = operation(&mut vfs);
        if vfs.host_writes() != before {
            self.jobs.wrote_file();
        }
        result
    }

    /// Performs an operation whose answer the program sees, named by a verb and a path. A replay has only the answer.
    pub(super) fn ask<T: Serialize + DeserializeOwned>(
        &self,
        request: [&str; 2],
        operation: impl FnOnce(&mut Vfs) -> Result<T, Errno>,
    ) -> wasmtime::Result<Result<T, Errno>> {
        match &self.tape {
            Some(tape) => tape.file(request, || self.with(operation)),
            None => Ok(self.with(operation)),
        }
    }

    pub fn wrote_to_host(&self) -> bool {
        lock(&self.vfs).host_writes() > 0
    }

    /// Writes at an offset, or else at the end. A recording keeps a digest, by which a replay notices other bytes.
    pub(super) fn write(&self, handle: Handle, bytes: &[u8], at: Option<u64>) -> wasmtime::Result<Result<(), Errno>> {
        let recorded = self.tape.as_ref().is_some_and(|tape| tape.keeps_files());
        let digest = recorded.then(|| format!("{} bytes, {}", bytes.len(), &blake3::hash(bytes).to_hex()[..16]));
        self.ask(["write", digest.as_deref().unwrap_or_default()], |vfs| match at {
            Some(offset) => vfs.write_at(handle, bytes, offset),
            None => vfs.append(handle, bytes),
        })
    }

    /// Reads up to `len` bytes. It gives none only at the end of the file, or if asked for none.
    pub(super) fn read(&self, handle: Handle, len: usize, offset: u64) -> wasmtime::Result<Result<Vec<u8>, Errno>> {
        self.ask(["read", ""], |vfs| {
            let mut buffer = vec![0; len.min(MAX_READ)];
            let count = vfs.read_at(handle, &mut buffer, offset)?;
            buffer.truncate(count);
            Ok(buffer)
        })
    }

    /// The real file whose contents the program would now read at this path.
    pub fn real_file(&self, path: &str) -> Option<std::fs::File> {
        lock(&self.vfs).real_file(path)
    }

    pub fn changes(&self) -> Vec<Change> {
        lock(&self.vfs).changes()
    }

    pub fn prepare_to_commit(&self) {
        lock(&self.vfs).prepare_to_commit();
    }

    /// Commits the overlays. It blocks.
    pub fn commit(&self) -> Result<(), CommitError> {
        lock(&self.vfs).commit()
    }

    pub fn exceeded(&self) -> Option<Exceeded> {
        lock(&self.vfs).exceeded()
    }
}

pub(super) struct FileStream {
    pub files: Arc<Files>,
    pub handle: Handle,
    /// Absent when appending.
    pub offset: Option<u64>,
}

/// A file that programs expect under `/dev`. It opens by its absolute path, is in no listing, and grants nothing new.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Device {
    Null,
    Stdin,
    Stdout,
    Stderr,
}

impl Device {
    /// The device at `path`, unless a mount has taken `/dev`.
    pub fn at(vfs: &mut Vfs, dir: Handle, path: &str) -> Option<Self> {
        let device = match path.strip_prefix("dev/")? {
            "null" => Self::Null,
            "stdin" => Self::Stdin,
            "stdout" => Self::Stdout,
            "stderr" => Self::Stderr,
            _ => return None,
        };
        (dir == vfs.root() && vfs.stat_at(dir, "dev", false).is_err()).then_some(device)
    }
}

/// Either stream of `/dev/null`.
pub(super) struct Nothing;

#[async_trait::async_trait]
impl Pollable for Nothing {
    async fn ready(&mut self) {}
}

impl InputStream for Nothing {
    fn read(&mut self, _size: usize) -> StreamResult<Bytes> {
        Err(StreamError::Closed)
    }
}

impl OutputStream for Nothing {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(i32::MAX as usize)
    }

    fn write(&mut self, _bytes: Bytes) -> StreamResult<()> {
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

fn failed(errno: Errno) -> StreamError {
    StreamError::LastOperationFailed(errno.into())
}

#[async_trait::async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {}
}

impl InputStream for FileStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let offset = self.offset.get_or_insert(0);
        let bytes = self.files.read(self.handle, size, *offset).map_err(StreamError::Trap)?.map_err(failed)?;
        *offset = offset.saturating_add(bytes.len() as u64);
        if bytes.is_empty() && size > 0 { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

impl OutputStream for FileStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(i32::MAX as usize)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.files.write(self.handle, &bytes, self.offset).map_err(StreamError::Trap)?.map_err(failed)?;
        self.offset = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}
