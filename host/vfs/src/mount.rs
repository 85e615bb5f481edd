//! A real folder granted to a guest, and where and how it appears.
//!
//! Invariant: a `Mount` holds an open directory and a normalised guest path. It holds no run's state, so runs share it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use cap_std::fs::Dir;
use parking_lot::Mutex;
use pysolate_contract::Problem;
use serde::{Deserialize, Serialize};

use crate::commit::{Unfinished, finish_commit};
use crate::path::{self, Extent};

/// What a guest may do to a mounted folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// `ro`: writes fail with `EROFS`.
    #[default]
    #[serde(rename = "ro")]
    ReadOnly,
    /// `rw`: writes go to the real folder.
    #[serde(rename = "rw")]
    ReadWrite,
    /// `overlay`: writes stay in the run's memory, and the real folder never changes.
    Overlay,
}

/// A string that names no [`Access`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "unknown access {0:?}; use \"ro\" (read-only), \"rw\" (writes change the folder) \
     or \"overlay\" (writes stay in the run)"
)]
pub struct ParseAccessError(String);

impl FromStr for Access {
    type Err = ParseAccessError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "ro" => Ok(Self::ReadOnly),
            "rw" => Ok(Self::ReadWrite),
            "overlay" => Ok(Self::Overlay),
            _ => Err(ParseAccessError(text.to_owned())),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a folder cannot be mounted.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.problem())]
#[expect(missing_docs, reason = "`problem` spells each out")]
#[non_exhaustive]
pub enum MountError {
    Open { host: PathBuf, cause: io::Error },
    Unfinished { guest: String, cause: Unfinished },
    GuestPath { guest: String, reason: &'static str },
    Duplicate { guest: String },
    Nested { guest: String, outer: String },
    Hidden { guest: String, path: String },
}

impl MountError {
    /// Its cause and its fix.
    pub fn problem(&self) -> Problem {
        let at = |guest, reason: &str| format!("cannot mount at {guest:?}: {reason}");
        match self {
            Self::Open { host, cause } => {
                (format!("cannot mount {host:?}: {cause}"), "name an existing folder that this user can read").into()
            }
            Self::Unfinished { guest, cause } => cause.problem().about(format!("cannot use the folder at {guest:?}")),
            Self::GuestPath { guest, reason } => {
                (at(guest, reason), "use a plain absolute path such as \"/workspace\"").into()
            }
            Self::Duplicate { guest } => {
                (format!("two folders are mounted at {guest:?}"), "give each its own path").into()
            }
            Self::Hidden { guest, path } => {
                let cause = format!("the session changed {path:?} in {guest:?}, and a link or a mount is there now");
                (cause, "mount the folder as it was, or leave it out").into()
            }
            // The guest could rename its parent.
            Self::Nested { guest, outer } => {
                let cause = at(guest, &format!("it is more than one level inside the mount at {outer:?}"));
                (cause, format!("mount it directly under {outer:?}, or outside it")).into()
            }
        }
    }
}

/// A real folder, its place in the guest's tree, and the access the guest has. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Mount {
    pub(crate) dir: Arc<Dir>,
    /// Held while a directory is checked and moved, so that another run cannot rearrange it in between.
    pub(crate) moves: Arc<Mutex<()>>,
    guest: Arc<str>,
    access: Access,
}

impl Mount {
    /// Opens the folder `host` with the process's own authority, and mounts it at the absolute path `guest`.
    pub fn open(host: impl AsRef<Path>, guest: &str, access: Access) -> Result<Self, MountError> {
        let host = host.as_ref();
        let dir = Dir::open_ambient_dir(host, cap_std::ambient_authority())
            .map_err(|cause| MountError::Open { host: host.to_owned(), cause })?;
        let normal = normalise(guest).map_err(|reason| MountError::GuestPath { guest: guest.to_owned(), reason })?;
        Ok(Self { dir: Arc::new(dir), moves: Arc::default(), guest: normal.into(), access })
    }

    pub(crate) fn finish_commit(&self) -> Result<(), MountError> {
        finish_commit(&self.dir).map_err(|cause| MountError::Unfinished { guest: self.guest.to_string(), cause })
    }

    /// Where the guest sees the folder: an absolute path with no trailing slash.
    pub fn guest_path(&self) -> &str {
        &self.guest
    }

    /// What the guest may do to the folder.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether both give the same access to the same real folder, at the same place.
    #[doc(hidden)]
    pub fn grants_the_same_as(&self, other: &Self) -> bool {
        let folder = |mount: &Self| rustix::fs::fstat(&*mount.dir).ok().map(|stat| (stat.st_dev, stat.st_ino));
        (&self.guest, self.access) == (&other.guest, other.access)
            && folder(self).is_some_and(|ours| Some(ours) == folder(other))
    }

    /// The same mount for a run whose writes must be dropped: `rw` becomes `overlay`.
    #[doc(hidden)]
    #[must_use]
    pub fn shadowed(&self) -> Self {
        let access = if self.access == Access::ReadWrite { Access::Overlay } else { self.access };
        Self { access, ..self.clone() }
    }
}

fn normalise(guest: &str) -> Result<String, &'static str> {
    if !guest.starts_with('/') {
        return Err("the path is not absolute");
    }
    let mut normal = String::new();
    for name in path::components(guest) {
        if matches!(name, "." | "..") || name.contains('\0') {
            return Err("the path contains \".\", \"..\" or a NUL");
        }
        Extent::of(&normal).child(name).map_err(|_| "the path is too long")?;
        normal.extend(["/", name]);
    }
    if normal.is_empty() { Err("the root holds the other mounts and cannot be one") } else { Ok(normal) }
}

/// Checks that mounts at these guest paths can be shown together.
pub(crate) fn check_layout<'a>(mut guests: impl Iterator<Item = &'a str> + Clone) -> Result<(), MountError> {
    let mut taken = BTreeSet::new();
    if let Some(guest) = guests.clone().find(|guest| !taken.insert(*guest)) {
        return Err(MountError::Duplicate { guest: guest.to_owned() });
    }
    guests.try_for_each(|guest| {
        let nearest = guest.rmatch_indices('/').map(|(end, _)| &guest[..end]).find(|outer| taken.contains(outer));
        match nearest.filter(|&outer| outer != path::split(guest).0) {
            Some(outer) => Err(MountError::Nested { guest: guest.to_owned(), outer: outer.to_owned() }),
            None => Ok(()),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Quadratic work would take many minutes.
    #[test]
    fn one_misplaced_mount_is_found_among_very_many() {
        let guests: Vec<_> = (0..100_000).map(|at| format!("/all/{at}")).chain(["/all/7/a/b".into()]).collect();
        let layout = check_layout(guests.iter().map(String::as_str));
        assert!(matches!(layout, Err(MountError::Nested { outer, .. }) if outer == "/all/7"));
    }
}
