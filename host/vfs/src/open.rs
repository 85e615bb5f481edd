//! Opens and creates files.
//!
//! Invariant: only regular files and directories are opened, and nothing is created or truncated before the handle
//! is sure to be granted.

use std::sync::Arc;

use rustix::fs::OFlags;

use crate::errno::{Errno, Result};
use crate::host::HostFile;
use crate::mount::Access;
use crate::types::{Handle, Kind, OpenOptions};
use crate::upper::{Body, Origin};
use crate::vfs::{Backing, Layer, Open, OpenFile, Vfs};
use crate::walk::{Follow, Found, Last, Spot};

impl Vfs {
    /// `openat`. An overlay copies a file at the first write to it, not here.
    pub fn open_at(&mut self, dir: Handle, path: &str, options: OpenOptions) -> Result<Handle> {
        if options.create && options.directory {
            return Err(Errno::Invalid);
        }
        self.budget.admit_handle(self.handles.open.len())?;
        match self.try_open(dir, path, options) {
            // Someone else created the file between the lookup and the creation.
            Err(Errno::Exist) if !options.exclusive => self.try_open(dir, path, options),
            result => result,
        }
    }

    fn try_open(&mut self, dir: Handle, path: &str, options: OpenOptions) -> Result<Handle> {
        let follow = match options {
            OpenOptions { create: false, follow, .. } => Follow::existing(follow),
            OpenOptions { follow: true, exclusive: false, .. } => Follow::WithoutSlash,
            _ => Follow::Never,
        };
        let mut spot = self.resolve(dir, path, follow)?;
        if options.create && spot.slash && spot.last == Last::Name {
            return Err(Errno::IsDirectory);
        }
        let created = options.create && spot.found.is_none();
        let backing = if created {
            self.create_file(&mut spot, options)?
        } else {
            match spot.existing()?.kind() {
                _ if options.create && options.exclusive => return Err(Errno::Exist),
                Kind::Directory if options.create || modifies(options) => return Err(Errno::IsDirectory),
                Kind::Directory => return Ok(self.register(Open::Directory(spot.path()))),
                _ if options.directory => return Err(Errno::NotDirectory),
                Kind::Symlink => return Err(Errno::Loop),
                Kind::Other => return Err(Errno::Access),
                Kind::File => self.open_file(&mut spot, options)?,
            }
        };
        let volume = spot.volume().ok_or(Errno::NoEntry)?;
        let file = OpenFile { read: options.read, write: modifies(options), volume, path: spot.path(), backing };
        let handle = self.register(Open::File(file));
        if created {
            self.note_written(handle);
        }
        if options.truncate && !created {
            self.set_len(handle, 0).inspect_err(|_| self.close(handle))?;
        }
        // Truncating needs write access that the caller may not have asked to keep.
        if let Some(Open::File(file)) = self.handles.open.get_mut(&handle) {
            file.write = options.write;
        }
        Ok(handle)
    }

    fn create_file(&mut self, spot: &mut Spot, options: OpenOptions) -> Result<Backing> {
        if self.writable(spot, spot.volume())? == Layer::Upper {
            let parent = self.adopt_dir(&spot.parent)?;
            let id = self.upper.create(parent, &spot.name, Body::Data(Arc::default()), &mut self.budget)?;
            self.set_first_mode(id);
            return Ok(Backing::Layered(id, None));
        }
        let dir = self.real_dir(&mut spot.parent)?;
        let flags = mode(options) | OFlags::CREATE | OFlags::EXCL;
        let permissions = self.creation.requested(Kind::File);
        let file = self.budget.spend(0, 1, || HostFile::open_with_mode(&dir, &spot.name, flags, permissions))?;
        self.ledger.named(file.id);
        self.host_writes += 1;
        Ok(Backing::Real(file))
    }

    fn open_file(&mut self, spot: &mut Spot, options: OpenOptions) -> Result<Backing> {
        if modifies(options) {
            self.writable(spot, spot.volume())?;
        }
        let overlaid = spot.volume().is_some_and(|volume| self.volumes[volume].access() == Access::Overlay);
        match spot.existing()? {
            Found::Node(id, _) => match (&self.upper[id].body, &self.upper[id].origin) {
                (Body::Lower, Some(origin)) => Ok(Backing::Layered(id, Some(self.open_origin(origin)?))),
                _ => Ok(Backing::Layered(id, None)),
            },
            Found::Real(stat) if overlaid => {
                self.stamp(&spot.parent.origin_of(&spot.name)?, modifies(options));
                let lower = HostFile::open(&*self.real_dir(&mut spot.parent)?, &spot.name, OFlags::RDONLY)?;
                let id = if modifies(options) {
                    self.adopt(spot)?
                } else {
                    self.loose_node(spot.parent.origin_of(&spot.name)?, stat)
                };
                Ok(Backing::Layered(id, Some(lower)))
            }
            _ => HostFile::open(&*self.real_dir(&mut spot.parent)?, &spot.name, mode(options)).map(Backing::Real),
        }
    }

    pub(crate) fn open_origin(&self, origin: &Origin) -> Result<HostFile> {
        let folder = self.volumes[origin.volume].folder().ok_or(Errno::NoEntry)?;
        HostFile::read_only(folder, &origin.path)
    }
}

fn modifies(options: OpenOptions) -> bool {
    options.write || options.truncate
}

fn mode(options: OpenOptions) -> OFlags {
    match (options.read, modifies(options)) {
        (_, false) => OFlags::RDONLY,
        (false, true) => OFlags::WRONLY,
        (true, true) => OFlags::RDWR,
    }
}
