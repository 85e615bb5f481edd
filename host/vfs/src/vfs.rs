//! One run's state: its volumes, its handles and what it has spent.
//!
//! Invariant: every handle is checked against this run's table. Building the state makes one system call for each mount.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;

use cap_std::fs::Dir;

use crate::commit::Stamp;
use crate::errno::{Errno, Result};
use crate::guard::is_guarded;
use crate::host::{FileId, HostFile};
use crate::ledger::Ledger;
use crate::listing::Windows;
use crate::modes::Creation;
use crate::mount::{Access, Mount, MountError, check_layout};
use crate::path;
use crate::quota::{Budget, Exceeded, Quota};
use crate::types::{Handle, Stat};
use crate::upper::{NodeId, Origin, Upper};
use crate::walk::Spot;

const ROOT: Handle = Handle(0);
const TMP: &str = "/tmp";

/// The file system of one run. Dropping it frees `/tmp` and the overlays, and closes every handle.
///
/// A path is relative to the directory handle given with it. An absolute path, or an absolute symlink target,
/// starts at the guest's root, never the Host's.
pub struct Vfs {
    pub(crate) volumes: Vec<Volume>,
    pub(crate) upper: Upper,
    pub(crate) ledger: Ledger,
    pub(crate) budget: Budget,
    pub(crate) handles: Handles,
    pub(crate) windows: Windows,
    pub(crate) host_writes: u64,
    pub(crate) creation: Creation,
    pub(crate) lock_owners: BTreeMap<FileId, File>,
    /// Kept only for a run whose overlays may be committed.
    pub(crate) stamps: Option<BTreeMap<Origin, Stamp>>,
    /// Kept only for a cell: the guest paths of the files that it has written.
    pub(crate) written: Option<BTreeSet<String>>,
}

/// A mount, or the private `/tmp`: an overlay on nothing.
pub(crate) struct Volume(pub(crate) Option<Mount>);

impl Volume {
    pub(crate) fn guest_path(&self) -> &str {
        self.0.as_ref().map_or(TMP, Mount::guest_path)
    }

    pub(crate) fn access(&self) -> Access {
        self.0.as_ref().map_or(Access::Overlay, Mount::access)
    }

    pub(crate) fn folder(&self) -> Option<&Arc<Dir>> {
        self.0.as_ref().map(|mount| &mount.dir)
    }
}

pub(crate) enum Open {
    /// Known by its guest path, which renames keep current. It holds no Host descriptor.
    Directory(String),
    RemovedDirectory(Stat),
    File(OpenFile),
}

pub(crate) struct OpenFile {
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) volume: usize,
    /// The guest path by which it was opened, which renames keep current.
    pub(crate) path: String,
    pub(crate) backing: Backing,
}

pub(crate) enum Backing {
    /// A file on an `ro` or `rw` mount.
    Real(HostFile),
    /// A node, with the real file that holds its contents until they are copied up.
    Layered(NodeId, Option<HostFile>),
}

impl Backing {
    fn parts(&self) -> (Option<NodeId>, Option<&HostFile>) {
        match self {
            Self::Real(file) => (None, Some(file)),
            Self::Layered(node, lower) => (Some(*node), lower.as_ref()),
        }
    }
}

#[derive(Default)]
pub(crate) struct Handles {
    pub(crate) open: BTreeMap<Handle, Open>,
    pub(crate) last: u64,
}

impl Handles {
    pub(crate) fn get(&self, handle: Handle) -> Result<&Open> {
        static ROOT_DIRECTORY: Open = Open::Directory(String::new());
        if handle == ROOT { Ok(&ROOT_DIRECTORY) } else { self.open.get(&handle).ok_or(Errno::BadDescriptor) }
    }

    /// The file behind `handle`, if it is open for writing. Any other open handle gives `otherwise`.
    pub(crate) fn writable(&mut self, handle: Handle, otherwise: Errno) -> Result<&mut OpenFile> {
        match self.open.get_mut(&handle) {
            Some(Open::File(file)) if file.write => Ok(file),
            None if handle != ROOT => Err(Errno::BadDescriptor),
            _ => Err(otherwise),
        }
    }

    /// Notes that the directory at the guest path `path` is gone.
    pub(crate) fn removed(&mut self, path: &str, stat: Stat) {
        for open in self.open.values_mut() {
            if matches!(open, Open::Directory(at) if at == path) {
                *open = Open::RemovedDirectory(Stat { links: 0, ..stat });
            }
        }
    }

    /// Notes that what was at the guest path `from` is now at `to`.
    pub(crate) fn moved(&mut self, from: &str, to: &str) {
        for open in self.open.values_mut() {
            if let Open::Directory(at) | Open::File(OpenFile { path: at, .. }) = open
                && (at == from || path::below(at, from).is_some())
            {
                at.replace_range(..from.len(), to);
            }
        }
    }
}

impl Vfs {
    /// A fresh file system that shows `mounts` and, unless one of them is at `/tmp`, an empty `/tmp`.
    ///
    /// A mount may lie at any depth under the private `/tmp`, or directly under another mount. It hides whatever has
    /// its name there, and cannot be removed or renamed.
    pub fn new(mounts: &[Mount], quota: Quota) -> Result<Self, MountError> {
        check_layout(mounts.iter().map(Mount::guest_path))?;
        mounts.iter().try_for_each(Mount::finish_commit)?;
        let mut volumes = Vec::with_capacity(mounts.len() + 1);
        volumes.extend(mounts.iter().map(|mount| Volume(Some(mount.clone()))));
        if mounts.iter().all(|mount| mount.guest_path() != TMP) {
            volumes.push(Volume(None));
        }
        Ok(Self {
            volumes,
            upper: Upper::default(),
            ledger: Ledger::default(),
            budget: Budget::new(quota),
            handles: Handles::default(),
            windows: Windows::default(),
            host_writes: 0,
            creation: Creation::default(),
            lock_owners: BTreeMap::new(),
            stamps: None,
            written: None,
        })
    }

    /// Shows more folders. No file may have been used yet.
    pub fn mount(&mut self, mounts: &[Mount]) -> Result<(), MountError> {
        let earlier = self.volumes.iter().filter_map(|volume| volume.0.as_ref());
        check_layout(earlier.chain(mounts).map(Mount::guest_path))?;
        self.volumes.extend(mounts.iter().map(|mount| Volume(Some(mount.clone()))));
        Ok(())
    }

    /// The directory `/`. It is always open.
    pub fn root(&self) -> Handle {
        ROOT
    }

    /// Closes `handle`. Closing the root, or a closed handle, does nothing.
    pub fn close(&mut self, handle: Handle) {
        let Some(Open::File(file)) = self.handles.open.remove(&handle) else { return };
        let (node, real) = file.backing.parts();
        if let Some(node) = node {
            self.upper.closed(node, &mut self.budget);
        }
        if let Some(real) = real {
            self.ledger.closed(real.id, &mut self.budget);
            self.release_locks(real.id);
        }
    }

    /// The quota that last refused an operation, if any has.
    pub fn exceeded(&self) -> Option<Exceeded> {
        self.budget.exceeded
    }

    /// What counts against its quota of bytes.
    pub fn bytes_stored(&self) -> u64 {
        self.budget.bytes()
    }

    /// A counter that rises with every change made to a real folder.
    pub fn host_writes(&self) -> u64 {
        self.host_writes
    }

    /// Gives `open` a handle, which keeps its file alive and charged until [`Self::close`].
    pub(crate) fn register(&mut self, open: Open) -> Handle {
        if let Open::File(file) = &open {
            let (node, real) = file.backing.parts();
            if let Some(node) = node {
                self.upper[node].opens += 1;
            }
            if let Some(real) = real {
                self.ledger.opened(real.id);
            }
        }
        self.handles.last += 1;
        let handle = Handle(self.handles.last);
        self.handles.open.insert(handle, open);
        handle
    }

    /// Where a change to `spot` goes, as part of `volume`.
    pub(crate) fn writable(&self, spot: &Spot, volume: Option<usize>) -> Result<Layer> {
        self.layer_of(&spot.path(), volume)
    }

    /// The same for a guest path.
    pub(crate) fn layer_of(&self, path: &str, volume: Option<usize>) -> Result<Layer> {
        let layer = self.layer(volume)?;
        let mount = volume.and_then(|volume| self.volumes[volume].0.as_ref()).filter(|_| layer == Layer::Real);
        let guards = |mount: &Mount| is_guarded(&mount.dir, path::below(path, mount.guest_path()).unwrap_or(""));
        if mount.is_some_and(guards) { Err(Errno::NotPermitted) } else { Ok(layer) }
    }

    /// Where a change to `volume` goes. `None` is a synthetic directory.
    pub(crate) fn layer(&self, volume: Option<usize>) -> Result<Layer> {
        match volume.map(|volume| self.volumes[volume].access()) {
            Some(Access::ReadWrite) => Ok(Layer::Real),
            Some(Access::Overlay) => Ok(Layer::Upper),
            Some(Access::ReadOnly) | None => Err(Errno::ReadOnly),
        }
    }
}

/// Where a change goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    Real,
    Upper,
}
