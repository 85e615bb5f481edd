//! Renames files and directories.
//!
//! Invariant: a rename happens whole or not at all, copies no contents, and never re-aims a symlink in a real folder,
//! where Host programs would follow it.

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use crate::errno::{Errno, Result};
use crate::host;
use crate::path::{self, Extent};
use crate::types::{Handle, Kind, Stat};
use crate::vfs::{Layer, Vfs};
use crate::walk::{Follow, Found, Last, Spot};

/// The most entries that a real directory may hold, at all depths, and still move to another parent.
const MAX_MOVED_ENTRIES: usize = 1_000_000;

impl Vfs {
    /// `renameat`: it replaces a file or an empty directory at `new_path`.
    ///
    /// An `rw` mount refuses with [`Errno::NotPermitted`] to rename a symlink, or to move a directory to another
    /// parent while it holds a symlink that leads out of it.
    pub fn rename_at(&mut self, dir: Handle, path: &str, new_dir: Handle, new_path: &str) -> Result<()> {
        let mut old = self.resolve(dir, path, Follow::Never)?;
        let mut new = self.resolve(new_dir, new_path, Follow::Never)?;
        if old.last != Last::Name || new.last != Last::Name {
            return Err(Errno::Busy);
        }
        if old.parent_volume() != new.parent_volume() {
            return Err(Errno::CrossDevice);
        }
        let layer = self.writable(&old, old.parent_volume()).and(self.writable(&new, new.parent_volume()))?;
        let moving = self.stat_spot(&old)?;
        let is_directory = moving.kind == Kind::Directory;
        let (from, to) = (old.path(), new.path());
        match new.found {
            _ if new.slash && !is_directory => return Err(Errno::NotDirectory),
            _ if path::below(&to, &from).is_some() => return Err(Errno::Invalid),
            _ if path::below(&from, &to).is_some() => return Err(Errno::NotEmpty),
            _ if from == to => return Ok(()),
            Some(found) if is_directory && !found.is_directory() => return Err(Errno::NotDirectory),
            Some(found) if !is_directory && found.is_directory() => return Err(Errno::IsDirectory),
            Some(Found::Fixed(_)) => return Err(Errno::Busy),
            _ if matches!(old.found, Some(Found::Fixed(_))) => return Err(Errno::Busy),
            _ => {}
        }
        // The target is not lost if it is the same file: a hard link, or another spelling where names ignore case.
        let target = new.found.map(|_| self.stat_spot(&new)).transpose()?;
        let replaced = target.filter(|target| host::id(target) != host::id(&moving));
        match layer {
            Layer::Real => self.rename_real(&mut old, &mut new, moving.kind, replaced)?,
            Layer::Upper if target.is_some() && replaced.is_none() => return Ok(()),
            Layer::Upper => self.rename_upper(&mut old, &mut new)?,
        }
        if let Some(replaced) = replaced.filter(|_| is_directory) {
            self.handles.removed(&to, replaced);
        }
        self.handles.moved(&from, &to);
        self.note_moved(&from, &to);
        Ok(())
    }

    fn rename_upper(&mut self, old: &mut Spot, new: &mut Spot) -> Result<()> {
        if new.found.is_some_and(|found| found.is_directory()) {
            self.check_empty(new)?;
        }
        let id = self.adopt(old)?;
        let (from, to) = (Extent::of(&old.path()), Extent::of(&new.path()));
        if to.len > from.len || to.depth > from.depth {
            self.upper.check_fits(id, to)?;
        }
        let (old_parent, new_parent) = (self.adopt_dir(&old.parent)?, self.adopt_dir(&new.parent)?);
        if new.found.is_some() {
            self.adopt(new)?;
            self.upper.unlink(new_parent, &new.name, &mut self.budget);
        }
        self.upper.detach(old_parent, &old.name);
        self.upper.attach(new_parent, &new.name, id);
        Ok(())
    }

    fn rename_real(&mut self, old: &mut Spot, new: &mut Spot, kind: Kind, replaced: Option<Stat>) -> Result<()> {
        let (from, to) = (self.real_dir(&mut old.parent)?, self.real_dir(&mut new.parent)?);
        let mount = old.volume().and_then(|volume| self.volumes[volume].0.as_ref()).ok_or(Errno::NoEntry)?;
        let _moving = (kind == Kind::Directory).then(|| mount.moves.lock());
        match kind {
            Kind::Symlink => return Err(Errno::NotPermitted),
            Kind::Directory if old.parent.path != new.parent.path => {
                check_movable(&from.open_dir_nofollow(&old.name)?, Extent::of(&new.path()))?;
            }
            _ => {}
        }
        from.rename(&old.name, &to, &new.name)?;
        if let Some(replaced) = replaced {
            self.ledger.unnamed(&replaced, &mut self.budget);
        }
        self.host_writes += 1;
        Ok(())
    }
}

/// Checks that every symlink below `moved` means the same wherever `moved` is, and that the tree stays within the path
/// limits at `extent`.
fn check_movable(moved: &Dir, extent: Extent) -> Result<()> {
    let mut pending = vec![(String::new(), extent)];
    let mut seen = 0;
    while let Some((at, extent)) = pending.pop() {
        let dir = host::open_dir(moved, &at)?;
        for entry in host::entries(&dir)? {
            seen += 1;
            let entry = entry?.filter(|_| seen <= MAX_MOVED_ENTRIES).ok_or(Errno::NotPermitted)?;
            let extent = extent.child(&entry.name)?;
            match entry.kind {
                Kind::Directory => pending.push((path::join(&at, &entry.name), extent)),
                Kind::Symlink if !stays_within(&host::read_link(&dir, &entry.name)?, path::components(&at).count()) => {
                    return Err(Errno::NotPermitted);
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Whether `target` climbs at most `depth` levels and then only descends. A `..` after a name is refused, since the
/// name may be a symlink itself.
pub(crate) fn stays_within(target: &str, depth: usize) -> bool {
    let names = || path::components(target).filter(|&name| name != ".");
    let climbs = names().take_while(|&name| name == "..").count();
    !target.starts_with('/') && climbs <= depth && names().skip(climbs).all(|name| name != "..")
}
