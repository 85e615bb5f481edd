//! The plain values that cross the API.
//!
//! Invariant: none of them holds a resource or grants anything.
//! Recordings store these by position, so a change to a field or a variant needs a new recording format.

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An open file or directory of one [`Vfs`](crate::Vfs). Ids are never reused, so a closed one stays invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Handle(pub(crate) u64);

/// How to open a path: the flags of `open(2)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpenOptions {
    /// Allow reads.
    pub read: bool,
    /// Allow writes.
    pub write: bool,
    /// `O_CREAT`
    pub create: bool,
    /// `O_EXCL`
    pub exclusive: bool,
    /// `O_TRUNC`
    pub truncate: bool,
    /// `O_DIRECTORY`
    pub directory: bool,
    /// Follow a final symlink: the opposite of `O_NOFOLLOW`.
    pub follow: bool,
}

/// What a name refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A FIFO, socket or device. It can be listed, renamed and removed, but never opened.
    Other,
}

/// A file's metadata. `device` and `inode` identify it together; neither does alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stat {
    /// What it is.
    pub kind: Kind,
    /// The size of a file, or of a symlink's target.
    pub len: u64,
    /// How many names it has.
    pub links: u64,
    /// The file system that holds it.
    pub device: u64,
    /// Its number on `device`, which survives writes and renames.
    pub inode: u64,
    /// Last access. Reading an in-memory file does not advance it.
    pub accessed: SystemTime,
    /// Last change of contents.
    pub modified: SystemTime,
    /// Last change of contents or metadata.
    pub changed: SystemTime,
    /// Its permission bits.
    pub mode: u32,
}

impl Stat {
    pub(crate) fn empty(kind: Kind, device: u64, inode: u64, time: SystemTime) -> Self {
        let mode = if kind == Kind::Directory { 0o755 } else { 0o777 };
        Self { kind, len: 0, links: 1, device, inode, accessed: time, modified: time, changed: time, mode }
    }
}

/// One name in a directory. `.` and `..` are never listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DirEntry {
    /// The name, without its directory.
    pub name: String,
    /// What it refers to. Symlinks are not followed.
    pub kind: Kind,
}
