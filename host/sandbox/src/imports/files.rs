//! What `wasi:filesystem` lacks: modes, locks, and a search for the program's own modules.

use pysolate_vfs::{Errno, Handle, Kind, Lock, MAX_NAME, MAX_PATH, Vfs};
use wasmtime::Result;

use crate::bindings::pysolate::guest::files::{self, LockKind, LockState, Target};
use crate::state::State;
use crate::wasi::identity;

/// More than any `sys.path` has.
const MAX_FOLDERS: usize = 1000;

fn open_file(vfs: &mut Vfs, inode: u64) -> Result<Handle, Errno> {
    vfs.find_open(|stat| identity(Some(stat)).lower == inode).ok_or(Errno::BadDescriptor)
}

impl files::Host for State {
    fn set_mode(&mut self, target: Target, mode: u32) -> Result<Option<String>> {
        if self.legacy {
            return Ok(None);
        }
        let answer = match &target {
            Target::Path((path, follow)) => {
                self.files.ask(["set mode", path], |vfs| vfs.set_mode_at(vfs.root(), path, *follow, mode))
            }
            Target::Open(inode) => {
                self.files.ask(["set mode", ""], |vfs| open_file(vfs, *inode).and_then(|file| vfs.set_mode(file, mode)))
            }
        };
        Ok(answer?.err().map(|errno| errno.name().into()))
    }

    fn set_mask(&mut self, mask: u32) {
        self.files.with(|vfs| vfs.set_mask(mask));
    }

    fn create_with(&mut self, mode: u32) {
        self.files.with(|vfs| vfs.create_with(mode));
    }

    fn stat_follows(&mut self, follows: bool) {
        self.stat_follows = follows;
    }

    fn lock_range(&mut self, file: u64, kind: LockKind, start: u64, length: u64, test: bool) -> Result<LockState> {
        if self.background {
            return Ok(LockState::Free);
        }
        let lock = match kind {
            LockKind::Read => Lock::Read,
            LockKind::Write => Lock::Write,
            LockKind::Unlock => Lock::Unlock,
        };
        let take = |vfs: &mut Vfs| open_file(vfs, file).and_then(|file| vfs.lock(file, lock, start, length, test));
        Ok(match self.files.ask(["lock", ""], take)? {
            Ok(true) => LockState::Free,
            Ok(false) => LockState::Taken,
            Err(_) => LockState::Failed,
        })
    }

    fn has_module(&mut self, folders: Vec<String>, name: String) -> bool {
        let search = |vfs: &mut Vfs| {
            let folders = folders.iter().take(MAX_FOLDERS).filter(|folder| folder.len() <= MAX_PATH);
            let mut paths = folders.flat_map(|at| [format!("{at}/{name}.py"), format!("{at}/{name}/__init__.py")]);
            paths.any(|path| vfs.stat_at(vfs.root(), &path, true).is_ok_and(|found| found.kind == Kind::File))
        };
        let live = || self.files.with(search);
        name.len() <= MAX_NAME && self.environment.as_ref().map_or_else(live, |it| it.has_module(&name, &live))
    }
}
