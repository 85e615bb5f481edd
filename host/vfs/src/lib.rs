//! A run's mounts and private files: the whole file system that a guest sees.
//!
//! A [`Vfs`] starts as a read-only root that holds an empty, in-memory `/tmp`. Each [`Mount`] adds one real folder.
//!
//! Invariants: no path leads to a Host file outside the mounts; only an `rw` mount or a commit changes the Host;
//! everything a run makes the Host hold is bounded by its [`Quota`] or by a fixed limit; no operation waits on a
//! special file. Results and errors are Linux's, checked by `tests/vfs/differential.rs`.
//!
//! ```
//! use pysolate_vfs::{OpenOptions, Quota, Vfs};
//!
//! let mut vfs = Vfs::new(&[], Quota { bytes: 1 << 20, entries: 100, open_files: 16 })?;
//! let file = vfs.open_at(vfs.root(), "tmp/note", OpenOptions { write: true, create: true, ..Default::default() })?;
//! vfs.append(file, b"hello")?;
//! assert_eq!(vfs.stat(file)?.len, 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod changes;
mod commit;
mod draft;
mod errno;
mod file;
mod guard;
mod host;
mod ledger;
mod listing;
mod locks;
mod metadata;
mod modes;
mod mount;
mod names;
mod open;
mod overlay;
mod path;
mod quota;
mod real;
mod rename;
mod snapshot;
mod types;
mod upper;
mod vfs;
mod walk;
mod written;

pub use changes::{Change, ChangeKind};
pub use commit::{CommitError, Unfinished, finish_commit};
pub use draft::{Draft, Likeness};
pub use errno::Errno;
pub use guard::is_guarded;
pub use listing::Listing;
pub use locks::Lock;
pub use mount::{Access, Mount, MountError, ParseAccessError};
pub use path::{MAX_DEPTH, MAX_NAME, MAX_PATH, MAX_SYMLINKS};
pub use quota::{Exceeded, Quota};
pub use snapshot::Snapshot;
pub use types::{DirEntry, Handle, Kind, OpenOptions, Stat};
pub use vfs::Vfs;
pub use written::FileEntry;
