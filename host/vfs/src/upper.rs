//! The in-memory nodes of `/tmp` and of every overlay's upper layer.
//!
//! Invariant: a node lives, and stays charged, exactly while it has a name or an open handle. Nodes refer to each
//! other by id, so dropping a deep tree does not recurse. This module performs no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::SystemTime;

use crate::errno::{Errno, Result};
use crate::modes::Chosen;
use crate::path::Extent;
use crate::quota::Budget;
use crate::types::{Kind, Stat};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeId(pub(crate) u64);

/// Where in a real folder a node came from. Renames leave it alone, so they copy nothing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub(crate) volume: usize,
    pub(crate) path: String,
}

pub(crate) struct Node {
    pub(crate) stat: Stat,
    pub(crate) body: Body,
    pub(crate) origin: Option<Origin>,
    /// Whether the node costs an entry and `stat.len` bytes.
    pub(crate) charged: bool,
    /// Whether the node exists only for its open handles, and says nothing that the real folder does not.
    pub(crate) transient: bool,
    pub(crate) opens: usize,
    pub(crate) chosen: Option<Chosen>,
}

pub(crate) enum Body {
    /// A file whose contents are still those at its origin, or a special file.
    Lower,
    Data(Arc<Vec<u8>>),
    Symlink(String),
    Directory(Directory),
}

/// A directory shows its `children`, and whatever its origin holds that is not `hidden`.
#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) children: BTreeMap<Box<str>, NodeId>,
    pub(crate) hidden: BTreeSet<Box<str>>,
}

impl Directory {
    /// Whether the origin's entry `name` is out of sight.
    pub(crate) fn masks(&self, name: &str) -> bool {
        self.children.contains_key(name) || self.hidden.contains(name)
    }
}

impl Node {
    pub(crate) fn new(stat: Stat, body: Body, origin: Option<Origin>) -> Self {
        Self { stat, body, origin, charged: false, transient: false, opens: 0, chosen: None }
    }

    pub(crate) fn directory(&self) -> Option<&Directory> {
        if let Body::Directory(directory) = &self.body { Some(directory) } else { None }
    }

    pub(crate) fn directory_mut(&mut self) -> Option<&mut Directory> {
        if let Body::Directory(directory) = &mut self.body { Some(directory) } else { None }
    }

    pub(crate) fn touch(&mut self) {
        self.stat.modified = SystemTime::now();
        self.stat.changed = self.stat.modified;
    }
}

#[derive(Default)]
pub(crate) struct Upper {
    pub(crate) nodes: BTreeMap<NodeId, Node>,
    pub(crate) last: u64,
    /// Each volume's root, once the volume has been written to.
    pub(crate) roots: BTreeMap<usize, NodeId>,
    /// Files that were opened for reading and that no upper directory holds. A later writer takes the same node,
    /// so the readers see what it writes.
    pub(crate) loose: BTreeMap<Origin, NodeId>,
}

impl Index<NodeId> for Upper {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[&id]
    }
}

impl IndexMut<NodeId> for Upper {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes.get_mut(&id).expect("a node outlives its names and handles")
    }
}

impl Upper {
    pub(crate) fn add(&mut self, node: Node) -> NodeId {
        self.last += 1;
        self.nodes.insert(NodeId(self.last), node);
        NodeId(self.last)
    }

    /// Charges for a new file, directory or symlink and names it in `parent`.
    pub(crate) fn create(&mut self, parent: NodeId, name: &str, body: Body, budget: &mut Budget) -> Result<NodeId> {
        let (kind, len) = match &body {
            Body::Directory(_) => (Kind::Directory, 0),
            Body::Symlink(target) => (Kind::Symlink, target.len() as u64),
            Body::Data(_) | Body::Lower => (Kind::File, 0),
        };
        budget.take(len, 1)?;
        let stat = Stat { len, ..Stat::empty(kind, self[parent].stat.device, self.last + 1, SystemTime::now()) };
        let id = self.add(Node { charged: true, ..Node::new(stat, body, None) });
        self.attach(parent, name, id);
        Ok(id)
    }

    /// Charges for one more name of `id`.
    pub(crate) fn link(&mut self, parent: NodeId, name: &str, id: NodeId, budget: &mut Budget) -> Result<()> {
        budget.take(0, 1)?;
        self[id].stat.links += 1;
        self.attach(parent, name, id);
        Ok(())
    }

    pub(crate) fn unlink(&mut self, parent: NodeId, name: &str, budget: &mut Budget) {
        let Some(id) = self.detach(parent, name) else { return };
        let stat = &mut self[id].stat;
        stat.links -= 1;
        stat.changed = SystemTime::now();
        budget.give(0, u64::from(stat.links > 0));
        self.collect(id, budget);
    }

    pub(crate) fn attach(&mut self, parent: NodeId, name: &str, id: NodeId) {
        self[id].stat.changed = SystemTime::now();
        let parent = &mut self[parent];
        parent.touch();
        if let Some(directory) = parent.directory_mut() {
            directory.children.insert(name.into(), id);
        }
    }

    pub(crate) fn detach(&mut self, parent: NodeId, name: &str) -> Option<NodeId> {
        let parent = &mut self[parent];
        parent.touch();
        parent.directory_mut()?.children.remove(name)
    }

    pub(crate) fn child(&self, parent: NodeId, name: &str) -> Option<NodeId> {
        self[parent].directory()?.children.get(name).copied()
    }

    pub(crate) fn closed(&mut self, id: NodeId, budget: &mut Budget) {
        self[id].opens -= 1;
        self.collect(id, budget);
    }

    /// Checks that everything in memory below `id` stays within the path limits if `id` moves to `extent`.
    pub(crate) fn check_fits(&self, id: NodeId, extent: Extent) -> Result<()> {
        let mut pending = vec![(id, extent)];
        while let Some((id, extent)) = pending.pop() {
            for (name, &child) in self[id].directory().iter().flat_map(|directory| &directory.children) {
                pending.push((child, extent.child(name)?));
            }
        }
        Ok(())
    }

    fn collect(&mut self, id: NodeId, budget: &mut Budget) {
        let node = &self[id];
        if node.opens > 0 || (node.stat.links > 0 && !node.transient) {
            return;
        }
        match self.nodes.remove(&id) {
            Some(Node { charged: true, stat, .. }) => budget.give(stat.len, 1),
            Some(Node { transient: true, origin: Some(origin), .. }) => drop(self.loose.remove(&origin)),
            _ => {}
        }
    }
}

/// Sets a file's length, filling with zeros. Spare capacity keeps appends linear, and stays under half the length so
/// that the quota bounds memory.
pub(crate) fn resize(data: &mut Vec<u8>, len: u64) -> Result<()> {
    let len = usize::try_from(len).map_err(|_| Errno::FileTooLarge)?;
    let roomy = len.saturating_add(len / 4);
    if len > data.capacity() {
        let capacity = if data.is_empty() { len } else { roomy };
        data.try_reserve_exact(capacity - data.len()).map_err(|_| Errno::InsufficientMemory)?;
    }
    data.resize(len, 0);
    if data.capacity() - len > len / 2 {
        data.shrink_to(roomy);
    }
    Ok(())
}
