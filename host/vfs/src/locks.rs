//! Advisory locks on ranges of real files, by which SQLite keeps runs and the Host's programs out of each other's way.
//!
//! Invariant: as a process's locks do, a run's never conflict with each other. None outlives the run, and none waits.

use std::collections::btree_map::Entry;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::errno::{Errno, Result};
use crate::host::FileId;
use crate::types::{Handle, Stat};
use crate::vfs::{Backing, Open, Vfs};

/// What to do with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// `F_RDLCK`
    Read,
    /// `F_WRLCK`
    Write,
    /// `F_UNLCK`
    Unlock,
}

impl Vfs {
    /// An open handle whose metadata passes a test. One that can write comes first.
    pub fn find_open(&mut self, test: impl Fn(Stat) -> bool) -> Option<Handle> {
        let writes = |open: &Open| matches!(open, Open::File(file) if file.write);
        let mut handles: Vec<_> = self.handles.open.iter().map(|(handle, open)| (!writes(open), *handle)).collect();
        handles.sort_unstable();
        handles.into_iter().map(|(_, handle)| handle).find(|handle| self.stat(*handle).is_ok_and(&test))
    }

    /// `F_SETLK` or, for a `test`, `F_GETLK`. It says whether the range was free. A length of 0 reaches to the end.
    /// A file in `/tmp` or an overlay is this run's alone, and so always free.
    pub fn lock(&mut self, file: Handle, lock: Lock, start: u64, length: u64, test: bool) -> Result<bool> {
        let Open::File(file) = self.handles.get(file)? else { return Err(Errno::IsDirectory) };
        let Backing::Real(real) = &file.backing else { return Ok(true) };
        // These locks belong to an open file, so the run takes all of its own through one.
        let owner = match self.lock_owners.entry(real.id) {
            Entry::Occupied(owner) => owner.into_mut(),
            Entry::Vacant(_) if test || lock == Lock::Unlock => return fcntl(&real.file, lock, start, length, test),
            Entry::Vacant(vacant) => vacant.insert(real.file.try_clone()?),
        };
        let was_free = fcntl(owner, lock, start, length, test)?;
        if (lock, start, length, test) == (Lock::Unlock, 0, 0, false) {
            self.lock_owners.remove(&real.id);
        }
        Ok(was_free)
    }

    /// Frees a file's locks once the run has it open no more.
    pub(crate) fn release_locks(&mut self, id: FileId) {
        let is_it = |open: &Open| matches!(open, Open::File(file) if matches!(&file.backing, Backing::Real(real) if real.id == id));
        if self.lock_owners.contains_key(&id) && !self.handles.open.values().any(is_it) {
            self.lock_owners.remove(&id);
        }
    }
}

fn fcntl(file: &File, lock: Lock, start: u64, length: u64, test: bool) -> Result<bool> {
    let kind = match lock {
        Lock::Read => libc::F_RDLCK,
        Lock::Write => libc::F_WRLCK,
        Lock::Unlock => libc::F_UNLCK,
    };
    let offset = |bytes: u64| bytes.try_into().map_err(|_| Errno::Invalid);
    let (l_type, l_whence) = (kind as libc::c_short, libc::SEEK_SET as libc::c_short);
    let mut range = libc::flock { l_type, l_whence, l_start: offset(start)?, l_len: offset(length)?, l_pid: 0 };
    let command = if test { libc::F_OFD_GETLK } else { libc::F_OFD_SETLK };
    // SAFETY: the descriptor is open, and both commands take a pointer to one `flock`, which outlives the call.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) } == 0 {
        return Ok(!test || range.l_type == libc::F_UNLCK as libc::c_short);
    }
    match io::Error::last_os_error() {
        error if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
        error => Err(error.into()),
    }
}
