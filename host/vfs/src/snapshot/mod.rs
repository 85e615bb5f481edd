//! What a cell leaves of its file system: `/tmp`, the overlays' upper layers and the open files.
//!
//! Invariant: a snapshot holds no authority. It names each mount by its guest path, and a real file is opened again
//! through the mounts of the cell that restores it.

mod check;
mod restore;
mod take;
mod tree;

pub use self::tree::Snapshot;
