//! Tells a snapshot that a file system could have left from a forged one.
//!
//! Invariant: what passes upholds all that `upper` and `walk` assume, so no operation on it can panic or loop.

use std::collections::{BTreeSet, HashSet};
use std::time::UNIX_EPOCH;

use super::tree::{Contents, Entry, Snapshot, Target, Tree};
use crate::modes::Chosen;
use crate::path::{self, Extent, MAX_DEPTH, MAX_NAME};

/// No counter comes near this.
const MAX_ID: u64 = 1 << 62;

fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= MAX_NAME && !name.contains(['/', '\0'])
}

fn is_within_folder(path: &str) -> bool {
    path.is_empty() || path.split('/').all(is_name) && path.split('/').count() <= MAX_DEPTH
}

fn is_guest_path(path: &str) -> bool {
    path.is_empty() || path.strip_prefix('/').is_some_and(|rest| !rest.is_empty() && is_within_folder(rest))
}

impl<C> Snapshot<C> {
    /// Whether it may be restored.
    pub fn is_sound(&self) -> bool {
        let (mut mounts, mut ids) = (HashSet::new(), HashSet::new());
        let node_of = |target| if let Target::Node(id) = target { Some(id) } else { None };
        let open: BTreeSet<_> = self.open.values().filter_map(|opened| node_of(opened.target)).collect();
        let is_new = |id: &u64| *id <= self.last_node && ids.insert(*id);
        self.last_node.max(self.last_handle) < MAX_ID
            && self.trees.iter().flat_map(|tree| tree.nodes.keys()).all(is_new)
            && self.trees.iter().all(|tree| mounts.insert(&tree.mount) && tree.is_sound(&open))
            && open.iter().all(|id| ids.contains(id))
            && self.open.iter().all(|(at, it)| (1..=self.last_handle).contains(&at.0) && is_guest_path(&it.path))
    }
}

impl<C> Tree<C> {
    fn is_sound(&self, open: &BTreeSet<u64>) -> bool {
        let mut reached = HashSet::new();
        let mut pending = Vec::from_iter(self.root.map(|root| (root, Extent::of(self.guest_path()))));
        while let Some((id, extent)) = pending.pop() {
            match (self.nodes.get(&id).map(|entry| &entry.body), reached.insert(id)) {
                (Some(Contents::Directory(children, hidden)), true) if hidden.iter().all(|name| is_name(name)) => {
                    for (name, &child) in children {
                        let Some(extent) = extent.child(name).ok().filter(|_| is_name(name)) else { return false };
                        pending.push((child, extent));
                    }
                }
                (None | Some(Contents::Directory(..)), _) => return false,
                _ => {}
            }
        }
        let fits = |(id, entry): (&u64, &Entry<C>)| {
            let is_file = matches!(entry.body, Contents::Lower(_) | Contents::Data(_));
            let origin_fits = match entry.origin.as_deref() {
                Some(origin) => self.mount.is_some() && origin.is_empty() == (Some(*id) == self.root),
                None => Some(*id) != self.root || self.mount.is_none(),
            };
            let is_placed = if open.contains(id) { is_file } else { reached.contains(id) };
            entry.is_sound() && origin_fits && is_placed
        };
        self.mount.as_deref().is_none_or(|mount| !mount.is_empty() && is_guest_path(mount))
            && self.root.is_none_or(|root| matches!(self.nodes[&root].body, Contents::Directory(..)))
            && self.nodes.iter().all(fits)
            && self.stamps.keys().all(|path| is_within_folder(path))
    }
}

impl<C> Entry<C> {
    fn is_sound(&self) -> bool {
        let chosen = self.chosen.map_or(0, |(Chosen::Requested(mode) | Chosen::Exact(mode))| mode);
        let body_fits = match &self.body {
            Contents::Lower(_) | Contents::Special => self.origin.is_some(),
            Contents::Symlink(target) => path::check(target).is_ok() || self.origin.is_some(),
            Contents::Data(_) | Contents::Directory(..) => true,
        };
        body_fits
            && self.mode | chosen <= 0o777
            && self.origin.as_deref().is_none_or(is_within_folder)
            && self.times.iter().all(|time| UNIX_EPOCH.checked_add(*time).is_some())
    }
}
