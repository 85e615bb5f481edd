//! The streams of files and devices.

use std::sync::Arc;

use bytes::Bytes;
use pysolate_vfs::{Errno, Handle, Vfs};
use serde::{Deserialize, Serialize};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::files::Files;
use crate::scheduler::TimeSlice;

pub(super) struct FileStream {
    pub files: Arc<Files>,
    /// The guest's own count of its steps leaves out the Host's work.
    pub slice: TimeSlice,
    /// Absent for `/dev/null`.
    pub handle: Option<Handle>,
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

fn failed(errno: Errno) -> StreamError {
    StreamError::LastOperationFailed(errno.into())
}

#[async_trait::async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl InputStream for FileStream {
    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.slice.tick().await;
        self.read(size)
    }

    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let (handle, offset) = (self.handle.ok_or(StreamError::Closed)?, self.offset.get_or_insert(0));
        let bytes = self.files.read(handle, size, *offset).map_err(StreamError::Trap)?.map_err(failed)?;
        *offset = offset.saturating_add(bytes.len() as u64);
        if bytes.is_empty() && size > 0 { Err(StreamError::Closed) } else { Ok(bytes.into()) }
    }
}

#[async_trait::async_trait]
impl OutputStream for FileStream {
    async fn write_ready(&mut self) -> StreamResult<usize> {
        self.slice.weigh(self.offset.unwrap_or(0)).await;
        self.slice.tick().await;
        self.check_write()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(i32::MAX as usize)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let Some(handle) = self.handle else { return Ok(()) };
        self.files.write(handle, &bytes, self.offset).map_err(StreamError::Trap)?.map_err(failed)?;
        self.offset = self.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}
