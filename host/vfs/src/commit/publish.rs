//! Stages one overlay's new files, and then gives them their names.
//!
//! Invariant: an old name is removed only after the new ones are in place, unless it is in their way.

use std::collections::{HashMap, HashSet};
use std::io;

use cap_std::fs::{DirBuilder, DirBuilderExt, Metadata, MetadataExt};

use super::{Batch, CommitError};
use crate::changes::{Change, ChangeKind};
use crate::draft::Draft;
use crate::errno::Result;
use crate::host::{self, HostFile};
use crate::path;
use crate::types::Kind;

/// Drafts past this many take a temporary name in place of a descriptor.
const MAX_OPEN_DRAFTS: usize = 128;
const TOO_MANY_COPIES: &str = "is a hard link that a commit would store as a copy, and the copies pass the disk limit; \
                               make fewer links, or raise that limit (--max-disk)";

/// By the path that each will have.
pub(super) type Drafts<'a> = HashMap<&'a str, Draft>;

impl<'a> Batch<'a> {
    /// Takes from `room` what [`Self::write`] will store. The run paid for a file once, but each name gets a copy.
    pub(super) fn reserve(&self, room: &mut u64) -> Result<(), CommitError> {
        self.new_entries().filter(|change| change.is_written()).try_for_each(|change| self.charge(change, room))
    }

    fn charge(&self, change: &'a Change, room: &mut u64) -> Result<(), CommitError> {
        *room = room.checked_sub(change.bytes).ok_or_else(|| self.refused(self.path(change), TOO_MANY_COPIES))?;
        Ok(())
    }

    /// Stages the files that the run wrote. `open` counts them.
    pub(super) fn write(&self, drafts: &mut Drafts<'a>, open: &mut usize) -> Result<(), CommitError> {
        for change in self.new_entries().filter(|change| change.is_written()) {
            *open += 1;
            let path = self.path(change);
            drafts.insert(path, self.draft(change, *open > MAX_OPEN_DRAFTS).map_err(self.unstaged(path))?);
        }
        Ok(())
    }

    /// Stages the real entries that the run only renamed or linked. One copy of each is free, as for a rename.
    pub(super) fn link(&self, drafts: &mut Drafts<'a>, room: &mut u64) -> Result<(), CommitError> {
        let mut copied = HashSet::new();
        for change in self.new_entries().filter(|change| !change.is_written()) {
            let (path, source) = (self.path(change), change.source.as_deref().unwrap_or_default());
            let draft = match Draft::linked(self.folder, self.anchor(path), source) {
                Err(_) if change.kind == Kind::File => {
                    if !copied.insert(source) {
                        self.charge(change, room)?;
                    }
                    self.copy(path, source)
                }
                linked => linked.map_err(Into::into),
            };
            drafts.insert(path, draft.map_err(self.unstaged(path))?);
        }
        Ok(())
    }

    pub(super) fn publish(&self, mut drafts: Drafts<'a>) -> Result<(), CommitError> {
        // A moved directory may be gone by the time that its successor is made.
        let directories = self.changes.iter().filter(|change| change.is(ChangeKind::Created, Kind::Directory));
        let mode = |change: &'a Change| Some((self.path(change), self.metadata(change.source.as_deref()?)?.mode()));
        let modes: HashMap<_, _> = directories.filter_map(mode).collect();

        let deletions = self.changes.iter().rev().filter(|change| change.change == ChangeKind::Deleted);
        let (in_the_way, others): (Vec<_>, Vec<_>) = deletions.partition(|change| {
            let path = self.path(change);
            self.created.contains(path) || self.anchor(path) != path::split(path).0
        });
        let additions = self.changes.iter().filter(|change| change.change != ChangeKind::Deleted);
        let mut done = HashSet::new();
        for change in in_the_way.into_iter().chain(additions).chain(others) {
            let path = self.path(change);
            if let Err(cause) = self.apply(change, &mut drafts, modes.get(path).copied()) {
                let orphans = self.new_entries().filter(|it| it.source.as_deref().is_some_and(|at| done.contains(at)));
                let kept = orphans.filter_map(|it| drafts.remove(self.path(it))?.keep());
                let kept = kept.map(|name| self.guest_path(&name)).collect();
                return Err(CommitError::Partial { path: change.path.clone(), cause, kept });
            }
            done.insert(path);
        }
        Ok(())
    }

    fn apply(&self, change: &'a Change, drafts: &mut Drafts<'a>, mode: Option<u32>) -> Result<()> {
        let path = self.path(change);
        let (parent, name) = path::split(path);
        let dir = host::open_dir(self.folder, parent)?;
        match (change.change, change.kind) {
            (ChangeKind::Deleted, Kind::Directory) => dir.remove_dir(name)?,
            (ChangeKind::Deleted, _) => dir.remove_file(name)?,
            (_, Kind::Directory) => {
                dir.create_dir_with(name, DirBuilder::new().mode(mode.map_or(0o777, |_| 0o700)))?;
                if let Some(mode) = mode {
                    let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode & 0o7777 | 0o700);
                    dir.set_permissions(name, cap_std::fs::Permissions::from_std(permissions))?;
                }
            }
            (how, _) => {
                let draft = drafts.get_mut(path).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
                draft.publish(&dir, name, how == ChangeKind::Modified)?;
                drafts.remove(path);
            }
        }
        Ok(())
    }

    /// The changes that need a draft.
    fn new_entries(&self) -> impl Iterator<Item = &'a Change> + use<'a> {
        self.changes.iter().filter(|change| change.change != ChangeKind::Deleted && change.kind != Kind::Directory)
    }

    fn draft(&self, change: &'a Change, park: bool) -> Result<Draft> {
        let path = self.path(change);
        let replaced = (change.change == ChangeKind::Modified).then_some(path);
        let like = change.source.as_deref().or(replaced).and_then(|old| self.metadata(old));
        let mut draft = Draft::new(self.folder, self.anchor(path), &mut &*change.contents()?, like.as_ref())?;
        // If the power fails, the old contents must not be lost along with the new.
        if like.is_some() {
            draft.sync()?;
        }
        if park {
            draft.park()?;
        }
        Ok(draft)
    }

    /// Stands in for a link where the file system has none.
    fn copy(&self, path: &'a str, source: &str) -> Result<Draft> {
        let mut real = HostFile::read_only(self.folder, source)?;
        let mut draft = Draft::new(self.folder, self.anchor(path), &mut real.file, self.metadata(source).as_ref())?;
        draft.sync()?;
        draft.park()?;
        Ok(draft)
    }

    fn metadata(&self, path: &str) -> Option<Metadata> {
        self.folder.symlink_metadata(path).ok()
    }
}
