//! A file to stage, and the evidence that it has not changed since.
//!
//! Invariant: equal stamps stand for equal contents only if the file was settled before it was read.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Longer than any file system's clock tick, so a write to a file this old gives it another change time.
const SETTLING: Duration = Duration::from_secs(3);

/// Which file it is, and its size and times. No program can set the time of the last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub(crate) identity: (u64, u64),
    pub(crate) len: u64,
    pub(crate) modified: (i64, i64),
    pub(crate) changed: (i64, i64),
}

/// An open file, at its start.
pub trait Source: Read {
    /// Its stamp now.
    fn stamp(&self) -> io::Result<Stamp>;

    /// Whether every write from now on is sure to change this stamp.
    fn settle(&self, stamp: &Stamp) -> bool;
}

impl Source for File {
    fn stamp(&self) -> io::Result<Stamp> {
        self.metadata().map(|it| Stamp {
            identity: (it.dev(), it.ino()),
            len: it.len(),
            modified: (it.mtime(), it.mtime_nsec()),
            changed: (it.ctime(), it.ctime_nsec()),
        })
    }

    fn settle(&self, stamp: &Stamp) -> bool {
        // A write through a shared mapping changes the times only when it dirties a clean page.
        stamp.is_old(SystemTime::now()) && stamps_mapped_writes(self) && self.sync_data().is_ok()
    }
}

impl Stamp {
    pub(crate) fn is_old(&self, now: SystemTime) -> bool {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(SETTLING);
        self.changed < (now.as_secs() as i64, now.subsec_nanos().into())
    }
}

/// A file system in memory never cleans a page, and an overlay may lie on one.
#[cfg(target_os = "linux")]
fn stamps_mapped_writes(file: &File) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const NFS: u32 = 0x6969;
    const FUSE: u32 = 0x6573_5546;
    rustix::fs::fstatfs(file).is_ok_and(|it| [EXT4, XFS, BTRFS, NFS, FUSE].contains(&(it.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn stamps_mapped_writes(_: &File) -> bool {
    false
}
