//! Finds conflicts, and changes that could not be published. It changes nothing.

use std::collections::{BTreeSet, HashSet};

use rustix::fs::{Access, AtFlags, accessat};

use super::{Batch, CommitError, stamp};
use crate::changes::{Change, ChangeKind};
use crate::guard::is_guarded;
use crate::host::{self, FileId};
use crate::path;
use crate::rename::stays_within;
use crate::types::{Kind, Stat};
use crate::upper::Origin;

const LINK: &str = "is a symlink that the run made or re-aimed, and the Host's programs would follow it; \
                    copy the file instead";
const GUARDED: &str = "is Git's or Pysolate's own, and they act on what they find there; change the working tree only";
const TWICE: &str = "is changed under two names; mount its folder once, and keep to one spelling";
const UNSEEN: &str = "holds a name that is not UTF-8, which the run could not see; rename that first";

pub(super) fn all(batches: &[Batch]) -> Result<(), CommitError> {
    let mut taken = HashSet::new();
    batches.iter().try_for_each(|batch| batch.check(&mut taken))
}

impl<'a> Batch<'a> {
    /// `taken` holds the real entries that changes replace, and the new names that they make in real directories.
    fn check(&self, taken: &mut HashSet<(FileId, Option<&'a str>)>) -> Result<(), CommitError> {
        let deleted = self.changes.iter().filter(|change| change.change == ChangeKind::Deleted);
        let deleted: HashSet<_> = deleted.map(|change| self.path(change)).collect();
        let moved: HashSet<_> = self.changes.iter().filter_map(|change| change.source.as_deref()).collect();
        let mut parents = BTreeSet::new();
        for change in self.changes {
            let path = self.path(change);
            let (parent, name) = path::split(path);
            // A link to a guarded file would be a way to write to it later.
            if let Some(guarded) =
                change.source.as_deref().into_iter().chain([path]).find(|at| is_guarded(self.folder, at))
            {
                return Err(self.refused(guarded, GUARDED));
            } else if path.is_empty() {
                continue;
            }
            if let Some(source) = &change.source {
                self.unchanged(source, true)?;
            }
            if change.change == ChangeKind::Created {
                // Below a new directory there is nothing real to run into.
                let vacant = self.created.contains(parent) || deleted.contains(path) || self.stat(path)?.is_none();
                if !vacant || self.has_stamp(path) && !deleted.contains(path) {
                    return Err(self.conflict(path));
                }
                if !self.created.contains(parent) {
                    let dir = host::open_dir(self.folder, parent).and_then(|dir| host::stat_dir(&dir));
                    if !taken.insert((host::id(&dir.map_err(self.unstaged(parent))?), Some(name))) {
                        return Err(self.refused(path, TWICE));
                    }
                    parents.insert(parent);
                }
            } else {
                let now = self.unchanged(path, moved.contains(path))?;
                if (now.links == 1 || now.kind == Kind::Directory) && !taken.insert((host::id(&now), None)) {
                    return Err(self.refused(path, TWICE));
                }
                parents.insert(parent);
            }
            if change.is(ChangeKind::Deleted, Kind::Directory) {
                self.check_emptied(path, &deleted)?;
            } else if change.kind == Kind::Symlink && change.change != ChangeKind::Deleted && !self.keeps_aim(change) {
                return Err(self.refused(path, LINK));
            }
        }
        parents.into_iter().try_for_each(|parent| {
            let dir = host::open_dir(self.folder, parent).map_err(self.unstaged(parent))?;
            let allowed = accessat(dir, ".", Access::WRITE_OK | Access::EXEC_OK, AtFlags::empty());
            allowed.map_err(std::io::Error::from).map_err(self.unstaged(parent))
        })
    }

    /// The metadata of a real entry that is as the run first found it. One that the run never met passes if it only
    /// `moves`, with the directory around it.
    fn unchanged(&self, path: &str, moves: bool) -> Result<Stat, CommitError> {
        let stamp = self.stamps.get(&self.origin(path));
        let holds = |now: &Stat| stamp.map_or(moves, |stamp| stamp.holds(self.folder, path, now));
        self.stat(path)?.filter(holds).ok_or_else(|| self.conflict(path))
    }

    fn check_emptied(&self, dir: &str, deleted: &HashSet<&str>) -> Result<(), CommitError> {
        let real = host::open_dir(self.folder, dir).map_err(self.unstaged(dir))?;
        for entry in host::entries(&real).map_err(self.unstaged(dir))? {
            let entry = entry.map_err(self.unstaged(dir))?.ok_or_else(|| self.refused(dir, UNSEEN))?;
            let path = path::join(dir, &entry.name);
            if !deleted.contains(&*path) {
                return Err(self.conflict(&path));
            }
        }
        Ok(())
    }

    /// Whether a symlink is a real one that moved with its directory, and means what it meant. An `rw` mount has the
    /// same rule.
    fn keeps_aim(&self, change: &'a Change) -> bool {
        let (Some(source), Ok(target)) = (&change.source, change.contents()) else { return false };
        let [from, to] = [source, self.path(change)].map(|path| path::components(path).collect::<Vec<_>>());
        let shared = from.iter().rev().zip(to.iter().rev()).take_while(|(old, new)| old == new).count();
        let parent = |names: &[&'_ str]| names.len().checked_sub(shared + 1).map(|len| names[..len].join("/"));
        let same_parent = parent(&from).is_some() && parent(&from) == parent(&to);
        shared > 0 && (same_parent || stays_within(&String::from_utf8_lossy(&target), shared - 1))
    }

    fn has_stamp(&self, path: &str) -> bool {
        self.stamps.contains_key(&self.origin(path))
    }

    fn origin(&self, path: &str) -> Origin {
        Origin { volume: self.volume, path: path.to_owned() }
    }

    fn stat(&self, path: &str) -> Result<Option<Stat>, CommitError> {
        stamp::stat(self.folder, path).map_err(self.unstaged(path))
    }

    fn conflict(&self, path: &str) -> CommitError {
        CommitError::Conflict { path: self.guest_path(path) }
    }

    pub(super) fn refused(&self, path: &str, problem: &'static str) -> CommitError {
        CommitError::Refused { path: self.guest_path(path), problem }
    }
}
