//! Starts a cell's file system from a snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use cap_fs_ext::DirExt;

use super::take::since_epoch;
use super::tree::{Contents, Entry, Opened, Snapshot, Target, Tree};
use crate::errno::{Errno, Result};
use crate::locks::Lock;
use crate::mount::MountError;
use crate::types::{Handle, Kind, OpenOptions, Stat};
use crate::upper::{Body, Directory, Node, NodeId, Origin};
use crate::vfs::{Backing, Open, OpenFile, Vfs};
use crate::{host, overlay, path};

impl Vfs {
    /// Makes a new file system a cell's, with all that a sound `snapshot` holds for its volumes. A file that cannot be
    /// opened again as it was stays closed.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), MountError> {
        self.prepare_to_commit();
        (self.upper.last, self.creation.mask) = (snapshot.last_node, snapshot.mask);
        for tree in &snapshot.trees {
            let (volume, links) = (self.volume_of(tree), tree.links());
            volume.map_or(Ok(()), |volume| self.check_origins(volume, tree))?;
            for (id, entry) in &tree.nodes {
                let node =
                    node(entry, volume.unwrap_or(0), links.get(id).copied().unwrap_or(0), tree.root == Some(*id));
                let entries = u64::from(node.charged) + node.stat.links.saturating_sub(1);
                self.budget.inherit(
                    if node.charged { node.stat.len } else { 0 },
                    entries,
                    node.origin.is_some().into(),
                );
                self.upper.nodes.extend(volume.map(|_| (NodeId(*id), node)));
            }
            let Some(volume) = volume else { continue };
            self.upper.roots.extend(tree.root.map(|root| (volume, NodeId(root))));
            let stamps = tree.stamps.iter().map(|(path, it)| (Origin { volume, path: path.clone() }, it.clone()));
            self.stamps.get_or_insert_default().extend(stamps);
        }
        for (handle, opened) in snapshot.open.iter().take(self.budget.quota.open_files) {
            self.handles.last = handle.0 - 1;
            let _stays_closed = self.reopen(opened, snapshot);
        }
        (self.handles.last, self.written) = (snapshot.last_handle, Some(BTreeSet::new()));
        Ok(())
    }

    /// Locks the whole of each real file that a suspended cell had any lock on, or else closes it.
    pub fn lock_again(&mut self, snapshot: &Snapshot) {
        for (&handle, opened) in &snapshot.open {
            let lock = if opened.write { Lock::Write } else { Lock::Read };
            if matches!(opened.target, Target::Real { locked_at: Some(_), .. })
                && self.lock(handle, lock, 0, 0, false) != Ok(true)
            {
                self.close(handle);
            }
        }
    }

    /// A walk reaches a real entry only through plain folders that no mount covers, and so must an origin.
    fn check_origins(&self, volume: usize, tree: &Tree<Arc<Vec<u8>>>) -> Result<(), MountError> {
        let Some(folder) = self.volumes[volume].folder() else { return Ok(()) };
        let covered = self.volumes.iter().filter_map(|inner| path::below(inner.guest_path(), tree.guest_path()));
        let covered: Vec<_> = covered.filter_map(|name| host::stat_at(folder, name).ok()?).collect();
        let is_covered = |name: &str| {
            let found = host::stat_at(folder, name).ok().flatten().map(|stat| host::id(&stat));
            covered.iter().any(|stat| Some(host::id(stat)) == found)
        };
        let is_plain = |at: &str| {
            let mut here = folder.clone();
            for name in path::components(at) {
                match here.open_dir_nofollow(name) {
                    Ok(next) => here = next.into(),
                    Err(_) => {
                        return !host::stat_at(&here, name)
                            .is_ok_and(|it| it.is_some_and(|it| it.kind == Kind::Symlink));
                    }
                }
            }
            true
        };
        let mut checked = BTreeSet::new();
        for entry in tree.nodes.values() {
            let Some(origin) = entry.origin.as_deref() else { continue };
            let at = if matches!(entry.body, Contents::Directory(..)) { origin } else { path::split(origin).0 };
            let is_hidden = !covered.is_empty() && path::components(origin).next().is_some_and(is_covered);
            if is_hidden || checked.insert(at) && !is_plain(at) {
                return Err(MountError::Hidden { guest: tree.guest_path().into(), path: origin.into() });
            }
        }
        Ok(())
    }

    fn reopen(&mut self, Opened { path, read, write, target }: &Opened, snapshot: &Snapshot) -> Result<Handle> {
        let (read, write, root) = (*read, *write, self.root());
        match *target {
            Target::Directory => {
                self.open_at(root, &format!("{path}/"), OpenOptions { read, directory: true, ..OpenOptions::default() })
            }
            Target::Node(id) => {
                let tree = snapshot.trees.iter().find(|tree| tree.nodes.contains_key(&id));
                let (volume, id) = (tree.and_then(|tree| self.volume_of(tree)).ok_or(Errno::NoEntry)?, NodeId(id));
                let origin = self.upper[id].origin.as_ref().filter(|_| matches!(self.upper[id].body, Body::Lower));
                let backing = Backing::Layered(id, origin.map(|origin| self.open_origin(origin)).transpose()?);
                Ok(self.register(Open::File(OpenFile { read, write, volume, path: path.clone(), backing })))
            }
            Target::Real { inode, len, locked_at } => {
                let now = self.stat_at(root, path, false)?;
                let is_same = locked_at.map_or(now.inode == inode || now.len == len, |then| {
                    (since_epoch(now.modified), now.len) == (then, len)
                });
                if !is_same || now.kind != Kind::File {
                    return Err(Errno::NoEntry);
                }
                self.open_at(root, path, OpenOptions { read, write, ..OpenOptions::default() })
            }
        }
    }
}

fn node(entry: &Entry<Arc<Vec<u8>>>, volume: usize, links: u64, is_root: bool) -> Node {
    let (kind, len, body) = match &entry.body {
        Contents::Lower(len) => (Kind::File, *len, Body::Lower),
        Contents::Special => (Kind::Other, 0, Body::Lower),
        Contents::Data(data) => (Kind::File, data.len() as u64, Body::Data(data.clone())),
        Contents::Symlink(target) => (Kind::Symlink, target.len() as u64, Body::Symlink(target.clone())),
        Contents::Directory(children, hidden) => {
            let children = children.iter().map(|(name, id)| (name.as_str().into(), NodeId(*id))).collect();
            let hidden = hidden.iter().map(|name| name.as_str().into()).collect();
            (Kind::Directory, 0, Body::Directory(Directory { children, hidden }))
        }
    };
    let [accessed, modified, changed] = entry.times.map(|time| UNIX_EPOCH + time);
    let (device, inode, mode) = (overlay::device(Some(volume)), entry.inode, entry.mode);
    let stat = Stat { kind, len, links, device, inode, accessed, modified, changed, mode };
    let charged = matches!(body, Body::Data(_)) || entry.origin.is_none() && !is_root;
    let origin = entry.origin.clone().map(|path| Origin { volume, path });
    Node { charged, chosen: entry.chosen, ..Node::new(stat, body, origin) }
}
