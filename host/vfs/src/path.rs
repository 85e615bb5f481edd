//! The fixed limits on paths, and the string work that paths need.
//!
//! Invariant: a stored path has no `.`, `..` or empty component. Guest paths are stored as `/a/b`, paths within a
//! real folder as `a/b`, and the root of either as the empty string.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::errno::{Errno, Result};

/// The most bytes in a path, both as given and once resolved, and in a symlink's target.
pub const MAX_PATH: usize = 1024;
/// The most bytes in one name.
pub const MAX_NAME: usize = 255;
/// The most components in a resolved path.
pub const MAX_DEPTH: usize = 128;
/// The most symlinks that one path may pass through.
pub const MAX_SYMLINKS: usize = 40;

/// Checks a path or symlink target as the guest gave it.
pub(crate) fn check(path: &str) -> Result<()> {
    match path {
        "" => Err(Errno::NoEntry),
        _ if path.len() > MAX_PATH => Err(Errno::NameTooLong),
        _ if path.contains('\0') => Err(Errno::Invalid),
        _ => Ok(()),
    }
}

pub(crate) fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

/// Joins a path within a real folder.
pub(crate) fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() { name.to_owned() } else { [dir, "/", name].concat() }
}

/// Splits a stored path into its directory and last name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// What follows `dir` in the guest path `path`, if `path` lies strictly below it.
pub(crate) fn below<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    path.strip_prefix(dir)?.strip_prefix('/')
}

/// An inode number for something known only by its path. The top bit keeps it apart from counted ones.
pub(crate) fn inode(path: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    hasher.finish() | 1 << 63
}

/// The length and depth of a guest path.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) len: usize,
    pub(crate) depth: usize,
}

impl Extent {
    pub(crate) fn of(path: &str) -> Self {
        Self { len: path.len(), depth: components(path).count() }
    }

    /// The extent of a child, if it is within the limits.
    pub(crate) fn child(self, name: &str) -> Result<Self> {
        let child = Self { len: self.len + 1 + name.len(), depth: self.depth + 1 };
        if name.len() > MAX_NAME || child.len > MAX_PATH || child.depth > MAX_DEPTH {
            return Err(Errno::NameTooLong);
        }
        Ok(child)
    }
}
