//! A run's mounts and private files.

#![allow(dead_code, unused_variables, missing_docs)]

mod errno;
mod mount;
mod path;
mod quota;
mod types;

use std::time::SystemTime;

pub use errno::Errno;
use errno::Result;
pub use mount::{Access, Mount, MountError, ParseAccessError};
pub use quota::{Exceeded, Quota};
pub use types::{DirEntry, Handle, Kind, OpenOptions, Stat};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Created,
    Modified,
    Deleted,
}
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Change {
    pub path: String,
    pub change: ChangeKind,
    pub kind: Kind,
    pub bytes: u64,
}
impl Change {
    pub fn contents(&self) -> Result<std::borrow::Cow<'_, [u8]>> {
        Err(Errno::Unsupported)
    }
}
/// One per `directory-entry-stream`; advance it with [`Vfs::next_entry`].
pub struct Listing(());
pub struct Vfs(());
type Time = Option<SystemTime>;
impl Vfs {
    pub fn new(mounts: &[Mount], quota: Quota) -> Result<Self, MountError> {
        Ok(Self(()))
    }
    pub fn root(&self) -> Handle {
        Handle(0)
    }
    pub fn close(&mut self, handle: Handle) {}
    pub fn exceeded(&self) -> Option<Exceeded> {
        None
    }
    pub fn host_writes(&self) -> u64 {
        0
    }
    pub fn changes(&self) -> Vec<Change> {
        Vec::new()
    }
    pub fn open_at(&mut self, dir: Handle, path: &str, options: OpenOptions) -> Result<Handle> {
        Err(Errno::Unsupported)
    }
    pub fn read_at(&mut self, file: Handle, buffer: &mut [u8], offset: u64) -> Result<usize> {
        Err(Errno::Unsupported)
    }
    pub fn write_at(&mut self, file: Handle, data: &[u8], offset: u64) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn append(&mut self, file: Handle, data: &[u8]) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn set_len(&mut self, file: Handle, len: u64) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn sync(&mut self, handle: Handle) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn stat(&mut self, handle: Handle) -> Result<Stat> {
        Err(Errno::Unsupported)
    }
    pub fn stat_at(&mut self, dir: Handle, path: &str, follow: bool) -> Result<Stat> {
        Err(Errno::Unsupported)
    }
    pub fn set_times(&mut self, handle: Handle, accessed: Time, modified: Time) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn set_times_at(
        &mut self,
        dir: Handle,
        path: &str,
        follow: bool,
        accessed: Time,
        modified: Time,
    ) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn read_dir(&mut self, dir: Handle) -> Result<Listing> {
        Err(Errno::Unsupported)
    }
    pub fn next_entry(&mut self, listing: &mut Listing) -> Result<Option<DirEntry>> {
        Err(Errno::Unsupported)
    }
    pub fn create_dir_at(&mut self, dir: Handle, path: &str) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn remove_dir_at(&mut self, dir: Handle, path: &str) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn unlink_at(&mut self, dir: Handle, path: &str) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn rename_at(&mut self, dir: Handle, path: &str, new_dir: Handle, new_path: &str) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn symlink_at(&mut self, target: &str, dir: Handle, path: &str) -> Result<()> {
        Err(Errno::Unsupported)
    }
    pub fn read_link_at(&mut self, dir: Handle, path: &str) -> Result<String> {
        Err(Errno::Unsupported)
    }
    pub fn link_at(&mut self, dir: Handle, path: &str, follow: bool, new_dir: Handle, new_path: &str) -> Result<()> {
        Err(Errno::Unsupported)
    }
}
