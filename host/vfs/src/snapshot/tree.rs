//! A snapshot as plain data.
//!
//! Saved sessions store these by position, so a change to a field or a variant needs a new session format.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::commit::Stamp;
use crate::modes::Chosen;
use crate::path;
use crate::types::Handle;
use crate::written::FileEntry;

/// A file system between two cells. `C` stands for a file's contents.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot<C = Arc<Vec<u8>>> {
    pub(super) trees: Vec<Tree<C>>,
    pub(super) open: BTreeMap<Handle, Opened>,
    pub(super) last_node: u64,
    pub(super) last_handle: u64,
    pub(super) mask: Option<u32>,
}

/// One volume's part.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tree<C> {
    /// The guest path of its overlay, or none for the private `/tmp`.
    pub mount: Option<String>,
    pub root: Option<u64>,
    /// Those that have a name, and the open files that have lost theirs.
    pub nodes: BTreeMap<u64, Entry<C>>,
    /// By path within the real folder.
    pub stamps: BTreeMap<String, Stamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry<C> {
    pub body: Contents<C>,
    /// Its path within the real folder.
    pub origin: Option<String>,
    pub inode: u64,
    pub mode: u32,
    pub chosen: Option<Chosen>,
    /// Since 1970: of the last access, the last write and the last change.
    pub times: [Duration; 3],
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Contents<C> {
    /// Those at its origin, which had this length.
    Lower(u64),
    Special,
    Data(C),
    Symlink(String),
    /// Its children, and the names of its origin's that are out of sight.
    Directory(BTreeMap<String, u64>, Vec<String>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Opened {
    /// Its guest path.
    pub path: String,
    pub read: bool,
    pub write: bool,
    pub target: Target,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Target {
    Directory,
    Node(u64),
    /// A real file. It is the same one if it has this inode or, on another machine, this length. If the cell had it
    /// locked, it must also have been last written at this time.
    Real {
        inode: u64,
        len: u64,
        locked_at: Option<Duration>,
    },
}

impl<C> Default for Snapshot<C> {
    fn default() -> Self {
        Self { trees: Vec::new(), open: BTreeMap::new(), last_node: 0, last_handle: 0, mask: None }
    }
}

impl<C> Snapshot<C> {
    /// The contents of each file.
    pub fn contents(&self) -> impl Iterator<Item = &C> {
        let entries = self.trees.iter().flat_map(|tree| tree.nodes.values());
        entries.filter_map(|entry| if let Contents::Data(contents) = &entry.body { Some(contents) } else { None })
    }

    /// How many files, folders and links it holds.
    pub fn entries(&self) -> usize {
        self.trees.iter().map(|tree| tree.nodes.len() + tree.stamps.len()).sum()
    }

    /// The same, with something else for each file's contents.
    pub fn try_map<D, E>(&self, mut convert: impl FnMut(&C) -> Result<D, E>) -> Result<Snapshot<D>, E> {
        let mut entry = |(&id, Entry { body, origin, inode, mode, chosen, times }): (&u64, &Entry<C>)| {
            let body = match body {
                Contents::Lower(len) => Contents::Lower(*len),
                Contents::Special => Contents::Special,
                Contents::Data(contents) => Contents::Data(convert(contents)?),
                Contents::Symlink(target) => Contents::Symlink(target.clone()),
                Contents::Directory(children, hidden) => Contents::Directory(children.clone(), hidden.clone()),
            };
            Ok((id, Entry { body, origin: origin.clone(), inode: *inode, mode: *mode, chosen: *chosen, times: *times }))
        };
        let tree = |Tree { mount, root, nodes, stamps }: &Tree<C>| {
            let nodes = nodes.iter().map(&mut entry).collect::<Result<_, E>>()?;
            Ok(Tree { mount: mount.clone(), root: *root, nodes, stamps: stamps.clone() })
        };
        let Self { last_node, last_handle, mask, .. } = *self;
        let trees = self.trees.iter().map(tree).collect::<Result<_, E>>()?;
        Ok(Snapshot { trees, open: self.open.clone(), last_node, last_handle, mask })
    }
}

impl Snapshot {
    /// The files whose contents it holds, sorted by path.
    pub fn files(&self) -> Vec<FileEntry> {
        let mut files = Vec::new();
        for tree in &self.trees {
            let mut pending = Vec::from_iter(tree.root.map(|root| (tree.guest_path().to_owned(), root)));
            while let Some((at, id)) = pending.pop() {
                match &tree.nodes[&id].body {
                    Contents::Data(data) => files.push(FileEntry { path: at, bytes: data.len() as u64 }),
                    Contents::Directory(children, _) => {
                        pending.extend(children.iter().map(|(name, id)| (path::join(&at, name), *id)));
                    }
                    _ => {}
                }
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }
}

impl<C> Tree<C> {
    pub fn guest_path(&self) -> &str {
        self.mount.as_deref().unwrap_or("/tmp")
    }

    /// How many names each node has. A root has one.
    pub fn links(&self) -> BTreeMap<u64, u64> {
        let mut links = BTreeMap::from_iter(self.root.map(|root| (root, 1)));
        for entry in self.nodes.values() {
            if let Contents::Directory(children, _) = &entry.body {
                children.values().for_each(|child| *links.entry(*child).or_default() += 1);
            }
        }
        links
    }
}
