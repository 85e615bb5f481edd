//! Gives entries of a real folder a node in the upper layer, so that they can be changed there.
//!
//! Invariant: adopting an entry copies no contents and changes nothing that the guest can see, so an operation may
//! adopt first and fail afterwards.

use crate::errno::{Errno, Result};
use crate::path;
use crate::types::{Kind, Stat};
use crate::upper::{Body, Directory, Node, NodeId, Origin};
use crate::vfs::Vfs;
use crate::walk::{Found, Spot, Walk};

/// The device of an in-memory volume or, with `None`, of the synthetic directories. Real devices are far below.
pub(crate) fn device(volume: Option<usize>) -> u64 {
    volume.map_or(u64::MAX, |volume| u64::MAX - 1 - volume as u64)
}

impl Vfs {
    /// How an overlay shows a real entry. Each name is a file of its own, since writing to one hard link in the upper
    /// layer cannot change the others.
    pub(crate) fn overlaid(&self, origin: &Origin, real: Stat) -> Stat {
        let stat = Stat { links: 1, device: device(Some(origin.volume)), inode: path::inode(&origin.path), ..real };
        match self.upper.loose.get(origin).map(|&id| &self.upper[id]) {
            Some(node) if !node.transient && real.kind == Kind::File => Stat { len: real.len, ..node.stat },
            _ => stat,
        }
    }

    pub(crate) fn root_origin(&self, volume: usize) -> Option<Origin> {
        self.volumes[volume].folder().map(|_| Origin { volume, path: String::new() })
    }

    /// The node of the directory that `walk` is in, adopting it and its ancestors as needed.
    pub(crate) fn adopt_dir(&mut self, walk: &Walk) -> Result<NodeId> {
        let start = walk.frames.iter().rposition(|frame| matches!(frame.found, Found::Fixed(_))).unwrap_or(0);
        let mut node = self.adopt_root(walk.here().volume)?;
        for (frame, name) in walk.frames.iter().zip(path::components(&walk.path)).skip(start + 1) {
            node = match (self.upper.child(node, name), frame.found, &frame.origin) {
                (Some(child), ..) => child,
                (None, Found::Real(stat), Some(origin)) => {
                    self.adopt_child(node, name, origin.clone(), stat, Body::Directory(Directory::default()))?
                }
                _ => return Err(Errno::NoEntry),
            };
        }
        Ok(node)
    }

    /// The node of what `spot` names, adopting it as needed.
    pub(crate) fn adopt(&mut self, spot: &mut Spot) -> Result<NodeId> {
        let (found, stat) = match spot.found.ok_or(Errno::NoEntry)? {
            Found::Fixed(volume) => return self.adopt_root(volume),
            Found::Node(id, _) => return Ok(id),
            found @ Found::Real(stat) => (found, stat),
        };
        let parent = self.adopt_dir(&spot.parent)?;
        if let Some(id) = self.upper.child(parent, &spot.name) {
            return Ok(id);
        }
        let body = match stat.kind {
            Kind::Directory => Body::Directory(Directory::default()),
            Kind::Symlink => Body::Symlink(self.target(&mut spot.parent, &spot.name, found)?),
            Kind::File | Kind::Other => Body::Lower,
        };
        self.adopt_child(parent, &spot.name, spot.parent.origin_of(&spot.name)?, stat, body)
    }

    /// The node for a reader of a real file. It costs nothing once closed.
    pub(crate) fn loose_node(&mut self, origin: Origin, stat: Stat) -> NodeId {
        if let Some(&id) = self.upper.loose.get(&origin) {
            return id;
        }
        let id = self.upper.add(Node { transient: true, ..Node::new(stat, Body::Lower, Some(origin.clone())) });
        self.upper.loose.insert(origin, id);
        id
    }

    /// Makes a node outlive its handles. `stat` is its current metadata.
    pub(crate) fn retain(&mut self, id: NodeId, stat: Stat) -> Result<()> {
        if self.upper[id].transient {
            self.budget.track()?;
        }
        let node = &mut self.upper[id];
        (node.transient, node.stat) = (false, stat);
        Ok(())
    }

    fn adopt_root(&mut self, volume: Option<usize>) -> Result<NodeId> {
        let volume = volume.ok_or(Errno::ReadOnly)?;
        if let Some(&root) = self.upper.roots.get(&volume) {
            return Ok(root);
        }
        let node = Node::new(self.root_stat(volume)?, Body::Directory(Directory::default()), self.root_origin(volume));
        let root = self.upper.add(node);
        self.upper.roots.insert(volume, root);
        Ok(root)
    }

    fn adopt_child(&mut self, parent: NodeId, name: &str, origin: Origin, stat: Stat, body: Body) -> Result<NodeId> {
        self.stamp(&origin, true);
        let id = match self.upper.loose.get(&origin) {
            Some(&id) if stat.kind == Kind::File => {
                self.retain(id, stat)?;
                self.upper.loose.remove(&origin);
                id
            }
            _ => {
                self.budget.track()?;
                self.upper.add(Node::new(stat, body, Some(origin)))
            }
        };
        if let Some(directory) = self.upper[parent].directory_mut() {
            directory.children.insert(name.into(), id);
            directory.hidden.insert(name.into());
        }
        Ok(id)
    }
}
