//! Makes a snapshot at a cell's end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::tree::{Contents, Entry, Opened, Snapshot, Target, Tree};
use crate::commit::Stamp;
use crate::mount::Access;
use crate::types::{Handle, Kind};
use crate::upper::{Body, Node, NodeId};
use crate::vfs::{Backing, Open, OpenFile, Vfs};

pub(super) fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Vfs {
    /// The snapshot to follow `previous`, from which this was restored. What that holds for an overlay which is not
    /// mounted now is kept. Overlays that are `committed` start afresh.
    pub fn snapshot(&mut self, previous: &Snapshot, committed: bool) -> Snapshot {
        let is_kept = |vfs: &Self, volume: usize| !committed || vfs.volumes[volume].0.is_none();
        let handles: Vec<_> = self.handles.open.keys().copied().collect();
        let open: BTreeMap<_, _> =
            handles.into_iter().filter_map(|handle| Some((handle, self.opened(handle, is_kept)?))).collect();

        let own = (0..self.volumes.len()).filter(|&at| self.volumes[at].access() == Access::Overlay);
        let trees = own.filter(|&volume| is_kept(self, volume)).map(|volume| self.tree(volume, &open));
        let mut trees: Vec<_> = trees.filter(|tree| !tree.nodes.is_empty() || !tree.stamps.is_empty()).collect();
        for tree in previous.trees.iter().filter(|tree| self.volume_of(tree).is_none()) {
            // Its open files have been closed.
            let (mut tree, links) = (tree.clone(), tree.links());
            tree.nodes.retain(|id, _| links.contains_key(id));
            trees.push(tree);
        }
        Snapshot { trees, open, last_node: self.upper.last, last_handle: self.handles.last, mask: self.creation.mask }
    }

    pub(super) fn volume_of<C>(&self, tree: &Tree<C>) -> Option<usize> {
        self.volumes.iter().position(|volume| {
            volume.access() == Access::Overlay && volume.0.as_ref().map(|it| it.guest_path()) == tree.mount.as_deref()
        })
    }

    fn opened(&mut self, handle: Handle, is_kept: impl Fn(&Self, usize) -> bool) -> Option<Opened> {
        let stat = self.stat(handle).ok();
        let (path, read, write, target) = match self.handles.get(handle).ok()? {
            Open::Directory(path) => (path, true, false, Target::Directory),
            Open::RemovedDirectory(_) => return None,
            Open::File(OpenFile { read, write, volume, path, backing }) => {
                let target = match backing {
                    Backing::Layered(id, _) if is_kept(self, *volume) && !self.is_loose(&self.upper[*id]) => {
                        Target::Node(id.0)
                    }
                    _ => {
                        let stat = stat.filter(|stat| stat.links > 0)?;
                        let is_locked = self.lock_owners.contains_key(&(stat.device, stat.inode));
                        let locked_at = is_locked.then(|| since_epoch(stat.modified));
                        Target::Real { inode: stat.inode, len: stat.len, locked_at }
                    }
                };
                (path, *read, *write, target)
            }
        };
        Some(Opened { path: path.clone(), read, write, target })
    }

    /// Whether it stands for a real file that has only been read.
    fn is_loose(&self, node: &Node) -> bool {
        let loose = node.origin.as_ref().and_then(|origin| self.upper.loose.get(origin));
        loose.is_some_and(|&id| std::ptr::eq(&self.upper[id], node))
    }

    fn tree(&self, volume: usize, open: &BTreeMap<Handle, Opened>) -> Tree<Arc<Vec<u8>>> {
        let held = self.handles.open.iter().filter_map(|(handle, file)| match (file, open.get(handle)?.target) {
            (Open::File(file), Target::Node(id)) if file.volume == volume => Some(id),
            _ => None,
        });
        let (root, mut nodes) = (self.upper.roots.get(&volume).map(|root| root.0), BTreeMap::new());
        let mut pending: Vec<_> = root.into_iter().chain(held).collect();
        while let Some(id) = pending.pop() {
            let node = &self.upper[NodeId(id)];
            pending.extend(node.directory().iter().flat_map(|it| it.children.values().map(|child| child.0)));
            nodes.insert(id, entry(node));
        }
        let stamps = self.stamps.iter().flatten().filter(|(origin, _)| origin.volume == volume);
        let stamps = stamps.map(|(origin, stamp)| (origin.path.clone(), Stamp::inherited(stamp))).collect();
        Tree { mount: self.volumes[volume].0.as_ref().map(|it| it.guest_path().into()), root, nodes, stamps }
    }
}

fn entry(Node { stat, body, origin, chosen, .. }: &Node) -> Entry<Arc<Vec<u8>>> {
    let body = match body {
        Body::Lower if stat.kind == Kind::File => Contents::Lower(stat.len),
        Body::Lower => Contents::Special,
        Body::Data(data) => Contents::Data(data.clone()),
        Body::Symlink(target) => Contents::Symlink(target.clone()),
        Body::Directory(directory) => Contents::Directory(
            directory.children.iter().map(|(name, id)| (name.to_string(), id.0)).collect(),
            directory.hidden.iter().map(|name| name.to_string()).collect(),
        ),
    };
    let times = [stat.accessed, stat.modified, stat.changed].map(since_epoch);
    let origin = origin.as_ref().map(|origin| origin.path.clone());
    Entry { body, origin, inode: stat.inode, mode: stat.mode, chosen: *chosen, times }
}
