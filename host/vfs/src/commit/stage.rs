//! Works out the steps that make one overlay's changes, and writes the drafts that they publish.
//!
//! Invariant: an old name is removed only after the new ones are in place, unless it is in their way.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use cap_std::fs::MetadataExt;
use rustix::fs::{AtFlags, linkat};

use super::journal::{Mark, Step};
use super::{Batch, CommitError};
use crate::changes::{Change, ChangeKind};
use crate::draft::{Draft, Likeness, temporary_path};
use crate::errno::{Errno, Result};
use crate::host::{self, HostFile};
use crate::modes::{Chosen, widest};
use crate::path;
use crate::types::Kind;

const TOO_MANY_COPIES: &str = "is a hard link that a commit would store as a copy, and the copies pass the disk limit; \
                               make fewer links, or raise that limit (--max-disk)";
/// What the Host needs of a directory to finish the commit in it.
const OWNER: u32 = 0o700;

/// Their temporary paths, by the path that each will have.
pub(super) type Drafts<'a> = HashMap<&'a str, String>;

impl<'a> Batch<'a> {
    /// Takes from `room` what [`Self::write`] will store. The run paid for a file once, but each name gets a copy.
    pub(super) fn reserve(&self, room: &mut u64) -> Result<(), CommitError> {
        self.new_entries().filter(|change| change.is_written()).try_for_each(|change| self.charge(change, room))
    }

    fn charge(&self, change: &'a Change, room: &mut u64) -> Result<(), CommitError> {
        *room = room.checked_sub(change.bytes).ok_or_else(|| self.refused(self.path(change), TOO_MANY_COPIES))?;
        Ok(())
    }

    pub(super) fn name_drafts(&self) -> Drafts<'a> {
        let paths = self.new_entries().map(|change| self.path(change));
        paths.map(|path| (path, temporary_path(self.anchor(path)))).collect()
    }

    pub(super) fn steps(&self, drafts: &Drafts<'a>) -> Result<Vec<Step>, CommitError> {
        let deletions = self.changes.iter().rev().filter(|change| change.change == ChangeKind::Deleted);
        let (in_the_way, others): (Vec<_>, Vec<_>) = deletions.partition(|change| {
            let path = self.path(change);
            self.created.contains(path) || self.anchor(path) != path::split(path).0
        });
        let additions = self.changes.iter().filter(|change| change.change != ChangeKind::Deleted);
        let mut steps = Vec::new();
        for change in in_the_way.into_iter().chain(additions.clone()).chain(others) {
            steps.extend(self.step(change, drafts).map_err(self.unstaged(self.path(change)))?);
        }
        // These may shut the Host out of a directory, so they come last, and from the inside out.
        steps.extend(additions.rev().filter_map(|change| {
            let (path, mode) = (self.path(change), self.final_mode(change)?);
            let (path, mode) = if path.is_empty() { (".", mode | OWNER) } else { (path, mode) };
            Some(Step::SetMode { path: path.into(), mode })
        }));
        Ok(steps)
    }

    fn step(&self, change: &'a Change, drafts: &Drafts<'a>) -> Result<Option<Step>> {
        let path = self.path(change);
        let old = || Mark::at(self.folder, path)?.ok_or(Errno::NoEntry);
        Ok(match (change.change, drafts.get(path)) {
            (ChangeKind::Deleted, _) => Some(Step::Remove { path: path.into(), old: old()? }),
            (how, Some(draft)) => {
                let old = (how == ChangeKind::Modified).then(old).transpose()?;
                Some(Step::Publish { path: path.into(), draft: draft.clone(), old })
            }
            (ChangeKind::Created, None) => {
                let mode = match change.chosen {
                    _ if self.final_mode(change).is_some() => OWNER,
                    Some(Chosen::Requested(mode)) => mode,
                    _ => widest(Kind::Directory),
                };
                Some(Step::MakeDirectory { path: path.into(), mode })
            }
            (ChangeKind::Modified, None) => None,
        })
    }

    /// The mode that an entry is given once it has its name. A draft that is written has its own from the start.
    fn final_mode(&self, change: &'a Change) -> Option<u32> {
        match change.chosen {
            _ if change.is_written() => None,
            Some(Chosen::Exact(mode)) => Some(mode),
            Some(Chosen::Requested(mode)) => {
                (change.change == ChangeKind::Modified || mode & OWNER != OWNER).then_some(mode & !0o022)
            }
            None if change.kind == Kind::Directory => {
                Some(self.folder.symlink_metadata(change.source.as_deref()?).ok()?.mode() | OWNER)
            }
            None => None,
        }
    }

    /// Stages the files that the run wrote.
    pub(super) fn write(&self, drafts: &Drafts<'a>) -> Result<(), CommitError> {
        self.new_entries().filter(|change| change.is_written()).try_for_each(|change| {
            let path = self.path(change);
            let written = change.contents().and_then(|contents| self.draft(change, &drafts[path], &mut &*contents));
            written.map_err(self.unstaged(path))
        })
    }

    /// Stages the real entries that the run only renamed or linked. One copy of each is free, as for a rename.
    pub(super) fn link(&self, drafts: &Drafts<'a>, room: &mut u64) -> Result<(), CommitError> {
        let mut copied = HashSet::new();
        for change in self.new_entries().filter(|change| !change.is_written()) {
            let (path, source) = (self.path(change), change.source.as_deref().unwrap_or_default());
            let staged = match self.hard_link(source, &drafts[path]) {
                Err(_) if change.kind == Kind::File => {
                    if !copied.insert(source) {
                        self.charge(change, room)?;
                    }
                    let real = HostFile::read_only(self.folder, source);
                    real.and_then(|mut real| self.draft(change, &drafts[path], &mut real.file))
                }
                linked => linked,
            };
            staged.map_err(self.unstaged(path))?;
        }
        Ok(())
    }

    fn hard_link(&self, source: &str, draft: &str) -> Result<()> {
        let ((from, old), (to, new)) = (path::split(source), path::split(draft));
        let (from, to) = (host::open_dir(self.folder, from)?, host::open_dir(self.folder, to)?);
        Ok(linkat(from, old, to, new, AtFlags::empty()).map_err(std::io::Error::from)?)
    }

    /// The changes that need a draft.
    fn new_entries(&self) -> impl Iterator<Item = &'a Change> + use<'a, '_> {
        let inode = |path| self.folder.symlink_metadata(path).ok().map(|found| found.ino());
        self.changes.iter().filter(move |change| match change.change {
            _ if change.kind == Kind::Directory => false,
            ChangeKind::Modified if !change.is_written() => {
                change.source.as_deref().and_then(inode) != inode(self.path(change))
            }
            how => how != ChangeKind::Deleted,
        })
    }

    fn draft(&self, change: &'a Change, name: &str, contents: &mut impl Read) -> Result<()> {
        let replaced = (change.change == ChangeKind::Modified).then(|| self.path(change));
        let old = change.source.as_deref().or(replaced).map(path::split);
        let (like, mode) = match (change.chosen, old) {
            (Some(Chosen::Requested(mode)), _) => (None, mode),
            (_, Some((at, name))) => (Some(Likeness::of(&host::open_dir(self.folder, at)?, name)?), 0o600),
            (Some(Chosen::Exact(_)), None) => (None, 0o600),
            (None, None) => (None, widest(Kind::File)),
        };
        let draft = Draft::named(self.folder, name, contents, mode)?;
        like.map_or(Ok(()), |like| draft.inherit(&like))?;
        if let Some(Chosen::Exact(mode)) = change.chosen {
            draft.set_mode(mode)?;
        }
        // If the power fails, the old contents must not be lost along with the new.
        if old.is_some() {
            draft.sync()?;
        }
        draft.keep();
        Ok(())
    }
}
