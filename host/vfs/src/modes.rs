//! Permission bits.
//!
//! Invariant: nothing gains a set-id bit, and a mount's own folder, which the operator set up, gains no bit at all.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::errno::{Errno, Result};
use crate::host;
use crate::types::{Handle, Kind};
use crate::upper::NodeId;
use crate::vfs::{Backing, Layer, Open, Vfs};
use crate::walk::{Follow, Found};

/// The mask that a program is shown until it sets one.
const USUAL_MASK: u32 = 0o022;

/// A mode that the program chose. Saved sessions store it by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Chosen {
    /// For something new. The Host's own mask applies as well.
    Requested(u32),
    /// By `chmod`.
    Exact(u32),
}

#[derive(Default)]
pub(crate) struct Creation {
    pub(crate) mask: Option<u32>,
    mode: Option<u32>,
}

impl Creation {
    /// What to ask the system for.
    pub(crate) fn requested(&self, kind: Kind) -> u32 {
        self.mode.unwrap_or(widest(kind)) & 0o777 & !self.mask.unwrap_or(0)
    }
}

pub(crate) fn widest(kind: Kind) -> u32 {
    if kind == Kind::Directory { 0o777 } else { 0o666 }
}

impl Vfs {
    /// `umask`.
    pub fn set_mask(&mut self, mask: u32) {
        self.creation.mask = Some(mask);
    }

    /// Gives the mode for the files and directories that are created from now on.
    pub fn create_with(&mut self, mode: u32) {
        self.creation.mode = Some(mode);
    }

    /// `fchmodat`. In memory, a mode is kept and shown, but refuses nothing.
    pub fn set_mode_at(&mut self, dir: Handle, path: &str, follow: bool, mode: u32) -> Result<()> {
        let mut spot = self.resolve(dir, path, Follow::existing(follow))?;
        let (found, layer) = (spot.existing()?, self.writable(&spot, spot.volume())?);
        let is_mount = matches!(found, Found::Fixed(Some(volume)) if self.volumes[volume].folder().is_some());
        let mode = mode & if is_mount { self.stat_spot(&spot)?.mode } else { 0o777 };
        match (layer, found) {
            _ if matches!(found.kind(), Kind::Symlink | Kind::Other) => return Err(Errno::Unsupported),
            (Layer::Upper, _) => return self.adopt(&mut spot).map(|id| self.set_node_mode(id, mode)),
            (_, Found::Fixed(Some(volume))) => {
                host::set_mode_at(self.volumes[volume].folder().ok_or(Errno::NoEntry)?, ".", mode)?;
            }
            _ => host::set_mode_at(&*self.real_dir(&mut spot.parent)?, &spot.name, mode)?,
        }
        self.host_writes += 1;
        Ok(())
    }

    /// `fchmod`.
    pub fn set_mode(&mut self, handle: Handle, mode: u32) -> Result<()> {
        let Open::File(file) = self.handles.get(handle)? else { return self.set_mode_at(handle, ".", false, mode) };
        self.layer_of(&file.path, Some(file.volume))?;
        match file.backing {
            Backing::Real(ref real) => {
                real.file.set_permissions(Permissions::from_mode(mode & 0o777))?;
                self.host_writes += 1;
            }
            Backing::Layered(id, _) => {
                let (path, stat) = (file.path.clone(), self.stat(handle)?);
                // A file that was only opened for reading has no place among the changes yet.
                if self.stat_at(self.root(), &path, false).is_ok_and(|there| host::id(&there) == host::id(&stat)) {
                    return self.set_mode_at(self.root(), &path, false, mode);
                }
                self.retain(id, stat)?;
                self.set_node_mode(id, mode & 0o777);
            }
        }
        Ok(())
    }

    /// Gives a new file or directory its mode.
    pub(crate) fn set_first_mode(&mut self, id: NodeId) {
        let (node, creation) = (&mut self.upper[id], &self.creation);
        let requested = creation.requested(node.stat.kind);
        node.stat.mode = requested & !creation.mask.unwrap_or(USUAL_MASK);
        node.chosen = (requested != widest(node.stat.kind)).then_some(Chosen::Requested(requested));
    }

    fn set_node_mode(&mut self, id: NodeId, mode: u32) {
        let node = &mut self.upper[id];
        (node.stat.mode, node.stat.changed, node.chosen) = (mode, SystemTime::now(), Some(Chosen::Exact(mode)));
    }
}
