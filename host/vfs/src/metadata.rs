//! Reads metadata and sets times.
//!
//! Invariant: a file keeps its device and inode for the whole run, through copy-up and renames.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::errno::{Errno, Result};
use crate::mount::Access;
use crate::types::{Handle, Kind, Stat};
use crate::upper::{Body, NodeId, Origin};
use crate::vfs::{Backing, Layer, Open, Vfs};
use crate::walk::{Follow, Found, Spot};
use crate::{host, overlay, path};

/// The time of synthetic directories and of an untouched `/tmp`: 2020-01-01, since ZIP has no dates before 1980.
const FIXED_TIME: Duration = Duration::from_secs(1_577_836_800);

fn synthetic(volume: Option<usize>, path: &str) -> Stat {
    Stat::empty(Kind::Directory, overlay::device(volume), path::inode(path), UNIX_EPOCH + FIXED_TIME)
}

impl Vfs {
    /// `fstat`.
    pub fn stat(&mut self, handle: Handle) -> Result<Stat> {
        match self.handles.get(handle)? {
            Open::Directory(_) => self.stat_at(handle, ".", false),
            Open::RemovedDirectory(stat) => Ok(*stat),
            Open::File(file) => match &file.backing {
                Backing::Real(real) => real.stat(),
                Backing::Layered(id, lower) => {
                    let node = &self.upper[*id];
                    match (&node.body, lower, &node.origin) {
                        (_, Some(lower), Some(origin)) if node.transient => Ok(self.overlaid(origin, lower.stat()?)),
                        (Body::Lower, Some(lower), _) => Ok(Stat { len: lower.stat()?.len, ..node.stat }),
                        _ => Ok(node.stat),
                    }
                }
            },
        }
    }

    /// `fstatat`.
    pub fn stat_at(&mut self, dir: Handle, path: &str, follow: bool) -> Result<Stat> {
        self.stat_spot(&self.resolve(dir, path, Follow::existing(follow))?)
    }

    /// `futimens`. `None` leaves a time as it is.
    pub fn set_times(
        &mut self,
        handle: Handle,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let Open::File(file) = self.handles.get(handle)? else {
            return self.set_times_at(handle, ".", false, accessed, modified);
        };
        self.layer_of(&file.path, Some(file.volume))?;
        match file.backing {
            Backing::Real(ref real) => {
                real.set_times(accessed, modified)?;
                self.host_writes += 1;
            }
            Backing::Layered(id, _) => {
                let stat = self.stat(handle)?;
                self.retain(id, stat)?;
                self.set_node_times(id, accessed, modified);
            }
        }
        Ok(())
    }

    /// `utimensat`. `None` leaves a time as it is. In an overlay this copies nothing.
    pub fn set_times_at(
        &mut self,
        dir: Handle,
        path: &str,
        follow: bool,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let mut spot = self.resolve(dir, path, Follow::existing(follow))?;
        let found = spot.existing()?;
        if self.writable(&spot, spot.volume())? == Layer::Upper {
            let id = self.adopt(&mut spot)?;
            self.set_node_times(id, accessed, modified);
            return Ok(());
        }
        if let Found::Fixed(Some(volume)) = found {
            host::set_times_at(self.volumes[volume].folder().ok_or(Errno::NoEntry)?, ".", accessed, modified)?;
        } else {
            host::set_times_at(&*self.real_dir(&mut spot.parent)?, &spot.name, accessed, modified)?;
        }
        self.host_writes += 1;
        Ok(())
    }

    pub(crate) fn stat_spot(&self, spot: &Spot) -> Result<Stat> {
        match spot.existing()? {
            Found::Fixed(None) => Ok(synthetic(None, &spot.path())),
            Found::Fixed(Some(volume)) => self.root_stat(volume),
            Found::Node(id, _) => Ok(self.upper[id].stat),
            Found::Real(stat) => Ok(stat),
        }
    }

    pub(crate) fn root_stat(&self, volume: usize) -> Result<Stat> {
        if let Some(&root) = self.upper.roots.get(&volume) {
            return Ok(self.upper[root].stat);
        }
        let Some(folder) = self.volumes[volume].folder() else { return Ok(synthetic(Some(volume), "")) };
        let stat = host::stat_dir(folder)?;
        let overlaid = self.volumes[volume].access() == Access::Overlay;
        Ok(if overlaid { self.overlaid(&Origin { volume, path: String::new() }, stat) } else { stat })
    }

    fn set_node_times(&mut self, id: NodeId, accessed: Option<SystemTime>, modified: Option<SystemTime>) {
        let stat = &mut self.upper[id].stat;
        stat.accessed = accessed.unwrap_or(stat.accessed);
        stat.modified = modified.unwrap_or(stat.modified);
        stat.changed = SystemTime::now();
    }
}
