//! Makes and removes directories, links and names.
//!
//! Invariant: checks run in Linux's order, so the first error is Linux's too, and all of them run before anything
//! changes. No symlink is ever created in a real folder.

use cap_std::fs::{DirBuilder, DirBuilderExt};

use crate::errno::{Errno, Result};
use crate::types::{Handle, Kind};
use crate::upper::{Body, Directory, NodeId};
use crate::vfs::{Layer, Vfs};
use crate::walk::{Follow, Found, Last, Spot};
use crate::{host, path};

impl Vfs {
    /// `mkdirat`.
    pub fn create_dir_at(&mut self, dir: Handle, path: &str) -> Result<()> {
        let (mut spot, layer) = self.vacancy(dir, path, Kind::Directory)?;
        if layer == Layer::Upper {
            return self.create_node(&spot, Body::Directory(Directory::default())).map(|id| self.set_first_mode(id));
        }
        let parent = self.real_dir(&mut spot.parent)?;
        let mode = self.creation.requested(Kind::Directory);
        self.budget.spend(0, 1, || Ok(parent.create_dir_with(&spot.name, DirBuilder::new().mode(mode))?))?;
        self.host_writes += 1;
        if let Ok(Some(stat)) = host::stat_at(&parent, &spot.name) {
            self.ledger.named(host::id(&stat));
        }
        Ok(())
    }

    /// `symlinkat`. An `rw` mount refuses with [`Errno::NotPermitted`], since Host programs would follow the link.
    pub fn symlink_at(&mut self, target: &str, dir: Handle, path: &str) -> Result<()> {
        path::check(target)?;
        match self.vacancy(dir, path, Kind::Symlink)? {
            (spot, Layer::Upper) => self.create_node(&spot, Body::Symlink(target.to_owned())).map(drop),
            (_, Layer::Real) => Err(Errno::NotPermitted),
        }
    }

    /// `readlinkat`.
    pub fn read_link_at(&mut self, dir: Handle, path: &str) -> Result<String> {
        let mut spot = self.resolve(dir, path, Follow::WithSlash)?;
        let found = spot.existing()?;
        self.target(&mut spot.parent, &spot.name, found)
    }

    /// `linkat`. `follow` applies to `path`. An `rw` mount links only regular files.
    pub fn link_at(&mut self, dir: Handle, path: &str, follow: bool, new_dir: Handle, new_path: &str) -> Result<()> {
        let mut old = self.resolve(dir, path, Follow::existing(follow))?;
        let found = old.existing()?;
        let (mut new, layer) = self.vacancy(new_dir, new_path, Kind::File)?;
        let linked = match (layer, found) {
            _ if old.volume() != new.volume() => Err(Errno::CrossDevice),
            (Layer::Upper, _) if !found.is_directory() => {
                let (id, parent) = (self.adopt(&mut old)?, self.adopt_dir(&new.parent)?);
                self.upper.link(parent, &new.name, id, &mut self.budget)
            }
            (Layer::Real, Found::Real(stat)) if stat.kind == Kind::File => {
                self.writable(&old, old.volume())?;
                let (from, to) = (self.real_dir(&mut old.parent)?, self.real_dir(&mut new.parent)?);
                self.budget.spend(0, 1, || Ok(from.hard_link(&old.name, &to, &new.name)?))?;
                self.ledger.named(host::id(&stat));
                self.host_writes += 1;
                Ok(())
            }
            _ => Err(Errno::NotPermitted),
        };
        linked.map(|()| self.written.iter_mut().for_each(|written| _ = written.insert(new.path())))
    }

    /// `unlinkat`, of anything but a directory. An open file lives on, and stays charged, until it is closed.
    pub fn unlink_at(&mut self, dir: Handle, path: &str) -> Result<()> {
        let mut spot = self.resolve(dir, path, Follow::Never)?;
        if spot.last != Last::Name {
            return Err(Errno::IsDirectory);
        }
        let layer = self.writable(&spot, spot.parent_volume())?;
        if spot.existing()?.is_directory() {
            return Err(Errno::IsDirectory);
        }
        self.remove(&mut spot, layer)?;
        self.written.iter_mut().for_each(|written| _ = written.remove(&spot.path()));
        Ok(())
    }

    /// `rmdir`.
    pub fn remove_dir_at(&mut self, dir: Handle, path: &str) -> Result<()> {
        let mut spot = self.resolve(dir, path, Follow::Never)?;
        let layer = match spot.last {
            Last::Name => self.writable(&spot, spot.parent_volume())?,
            Last::Dot => return Err(Errno::Invalid),
            Last::DotDot => return Err(Errno::NotEmpty),
            Last::Root => return Err(Errno::Busy),
        };
        match spot.existing()? {
            Found::Fixed(_) => return Err(Errno::Busy),
            found if !found.is_directory() => return Err(Errno::NotDirectory),
            _ if layer == Layer::Upper => self.check_empty(&spot)?,
            _ => {}
        }
        let stat = self.stat_spot(&spot)?;
        self.remove(&mut spot, layer)?;
        self.handles.removed(&spot.path(), stat);
        Ok(())
    }

    /// Checks that neither layer shows anything in the directory that `spot` names.
    pub(crate) fn check_empty(&self, spot: &Spot) -> Result<()> {
        let mut walk = self.walk_to(&spot.path())?;
        let upper = self.upper_dir(&walk);
        if upper.is_some_and(|upper| !upper.children.is_empty()) {
            return Err(Errno::NotEmpty);
        }
        let Some(lower) = self.lower_dir(&mut walk)? else { return Ok(()) };
        for entry in host::entries(&lower)? {
            if !entry?.zip(upper).is_some_and(|(entry, upper)| upper.masks(&entry.name)) {
                return Err(Errno::NotEmpty);
            }
        }
        Ok(())
    }

    /// Resolves a path at which something of `kind` may be created.
    fn vacancy(&self, dir: Handle, path: &str, kind: Kind) -> Result<(Spot, Layer)> {
        let spot = self.resolve(dir, path, Follow::Never)?;
        if spot.found.is_some() {
            return Err(Errno::Exist);
        }
        if spot.slash && kind != Kind::Directory {
            return Err(Errno::NoEntry);
        }
        let layer = self.writable(&spot, spot.volume())?;
        Ok((spot, layer))
    }

    fn create_node(&mut self, spot: &Spot, body: Body) -> Result<NodeId> {
        let parent = self.adopt_dir(&spot.parent)?;
        self.upper.create(parent, &spot.name, body, &mut self.budget)
    }

    fn remove(&mut self, spot: &mut Spot, layer: Layer) -> Result<()> {
        if layer == Layer::Upper {
            self.adopt(spot)?;
            let parent = self.adopt_dir(&spot.parent)?;
            self.upper.unlink(parent, &spot.name, &mut self.budget);
            return Ok(());
        }
        let (stat, parent) = (self.stat_spot(spot)?, self.real_dir(&mut spot.parent)?);
        if stat.kind == Kind::Directory {
            parent.remove_dir(&spot.name)?;
        } else {
            parent.remove_file(&spot.name)?;
        }
        self.ledger.unnamed(&stat, &mut self.budget);
        self.host_writes += 1;
        Ok(())
    }
}
