//! Compares each overlay with its real folder.
//!
//! Invariant: applying the changes to a copy of the folder gives the tree that the guest sees, times and hard links
//! aside. Only what the run touched is visited, and what it put back as it was is not listed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use cap_std::fs::Dir;
use schemars::JsonSchema;
use serde::Serialize;

use crate::errno::Result;
use crate::host::{self, HostFile};
use crate::modes::Chosen;
use crate::path;
use crate::types::{Kind, Stat};
use crate::upper::{self, Body, Directory, Node, Upper};
use crate::vfs::Vfs;

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Created,
    /// It has other contents, another target, or another mode.
    Modified,
    /// It is gone.
    Deleted,
}

/// One difference between an overlay and its real folder.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The absolute guest path.
    pub path: String,
    /// What happened to it.
    pub change: ChangeKind,
    /// What is there now or, if deleted, what was there.
    pub kind: Kind,
    /// The size of the new contents; 0 for a directory or a deletion.
    pub bytes: u64,
    #[serde(skip)]
    contents: Contents,
    /// The real entry that it started as, by its path within the folder.
    #[serde(skip)]
    pub(crate) source: Option<String>,
    #[serde(skip)]
    pub(crate) chosen: Option<Chosen>,
}

impl Change {
    /// Whether it is a file whose contents the run wrote.
    pub(crate) fn is_written(&self) -> bool {
        self.kind == Kind::File && matches!(self.contents, Contents::Memory(_))
    }

    /// A file's new contents, or a symlink's target; empty for anything else. A `Change` outlives its run.
    ///
    /// What the run wrote is borrowed, not copied. A real file that it only renamed or linked is read from the real
    /// folder by this call, so check [`Self::bytes`] first, and call it before changing that folder.
    pub fn contents(&self) -> Result<Cow<'_, [u8]>> {
        match &self.contents {
            Contents::None => Ok(Cow::Borrowed(&[])),
            Contents::Memory(data) => Ok(Cow::Borrowed(data)),
            Contents::Real(folder, path) => {
                let file = HostFile::read_only(folder, path)?;
                let mut data = Vec::new();
                upper::resize(&mut data, self.bytes)?;
                let len = file.read_at(&mut data, 0)?;
                data.truncate(len);
                Ok(Cow::Owned(data))
            }
        }
    }
}

#[derive(Clone)]
enum Contents {
    None,
    Memory(Arc<Vec<u8>>),
    Real(Arc<Dir>, String),
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// What one side of the comparison has at a path.
struct Item<'a> {
    kind: Kind,
    len: u64,
    contents: Contents,
    /// The real entry that supplies its contents or children.
    real: Option<String>,
    /// See [`Change::source`]. A symlink that the run moved by itself has none.
    source: Option<String>,
    upper: Option<&'a Directory>,
    mode: u32,
    chosen: Option<Chosen>,
}

/// A path within the mount, with what the real folder has there and what the guest sees there.
type Pair<'a> = (String, Option<Item<'a>>, Option<Item<'a>>);

struct Diff<'a> {
    upper: &'a Upper,
    folder: &'a Arc<Dir>,
}

impl Vfs {
    /// The net changes of all overlays, sorted by guest path. The private `/tmp` is not listed.
    ///
    /// A directory that is created or deleted is listed along with everything in it. A rename is a deletion and a
    /// creation, and so, in that order, is a change of kind. A change of times alone is not listed. This reads the
    /// real folders, and treats what it cannot read there as absent.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes: Vec<_> = self.upper.roots.keys().flat_map(|&volume| self.changes_of(volume)).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    pub(crate) fn changes_of(&self, volume: usize) -> Vec<Change> {
        let (mut changes, root, volume) = (Vec::new(), self.upper.roots.get(&volume), &self.volumes[volume]);
        if let (Some(&root), Some(folder)) = (root, volume.folder()) {
            Diff { upper: &self.upper, folder }.run(volume.guest_path(), &self.upper[root], &mut changes);
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

impl<'a> Diff<'a> {
    fn run(&self, mount: &str, root: &'a Node, changes: &mut Vec<Change>) {
        let mode = host::stat_dir(self.folder).map_or(root.stat.mode, |stat| stat.mode);
        let real = Item { upper: None, mode, ..self.node(root) };
        let mut pending = vec![(String::new(), Some(real), Some(self.node(root)))];
        while let Some((at, old, new)) = pending.pop() {
            let mut list = |change, item: &Item| {
                let (bytes, contents) = match (change, &item.contents) {
                    (ChangeKind::Deleted, _) | (_, Contents::None) => (0, Contents::None),
                    (_, contents) => (item.len, contents.clone()),
                };
                let (path, source) = ([mount, "/", &at].concat(), item.source.clone());
                let source = source.filter(|_| change != ChangeKind::Deleted);
                changes.push(Change { path, change, kind: item.kind, bytes, contents, source, chosen: item.chosen });
            };
            match (&old, &new) {
                (Some(old), Some(new)) if old.kind == new.kind => {
                    if new.chosen.is_some() && new.mode != old.mode || !same(old, new).unwrap_or(false) {
                        list(ChangeKind::Modified, new);
                    }
                }
                _ => {
                    old.iter().for_each(|old| list(ChangeKind::Deleted, old));
                    new.iter().for_each(|new| list(ChangeKind::Created, new));
                }
            }
            let directory = |item: &Item| item.kind == Kind::Directory;
            self.expand(&at, old.filter(directory), new.filter(directory), &mut pending);
        }
    }

    /// Queues every name on which the two directories at `at` may differ.
    fn expand(&self, at: &str, old: Option<Item>, new: Option<Item<'a>>, pending: &mut Vec<Pair<'a>>) {
        let upper = new.as_ref().and_then(|new| new.upper);
        let [old, new] = [old.and_then(|old| old.real), new.and_then(|new| new.real)];
        let in_place = old == new;
        let [old, new] = [old, new].map(|real| real.and_then(|at| Some((host::open_dir(self.folder, &at).ok()?, at))));

        let mut names = BTreeSet::new();
        if let Some(upper) = upper {
            names.extend(upper.children.keys().chain(&upper.hidden).map(|name| name.to_string()));
        }
        for (dir, _) in old.iter().chain(&new).filter(|_| !in_place) {
            let entries = host::entries(dir).into_iter().flatten().map_while(Result::ok).flatten();
            names.extend(entries.map(|entry| entry.name));
        }
        for name in names {
            let real = |side: &Option<(Dir, String)>| side.as_ref().and_then(|(dir, at)| self.real(dir, at, &name));
            let seen = match upper.filter(|upper| upper.masks(&name)) {
                Some(upper) => upper.children.get(&*name).map(|&id| self.node(&self.upper[id])),
                None => real(&new),
            };
            pending.push((path::join(at, &name), real(&old), seen));
        }
    }

    fn node(&self, node: &'a Node) -> Item<'a> {
        let origin = node.origin.as_ref().map(|origin| origin.path.clone());
        let source = origin.clone().filter(|_| node.stat.kind != Kind::Symlink);
        let (contents, real) = match (&node.body, origin) {
            (Body::Data(data), _) => (Contents::Memory(data.clone()), None),
            (Body::Symlink(target), _) => (Contents::Memory(Arc::new(target.clone().into_bytes())), None),
            (_, Some(at)) if node.stat.kind == Kind::File => {
                (Contents::Real(self.folder.clone(), at.clone()), Some(at))
            }
            (_, origin) => (Contents::None, origin),
        };
        let Stat { kind, len, mode, .. } = node.stat;
        Item { kind, len, contents, real, source, upper: node.directory(), mode, chosen: node.chosen }
    }

    fn real(&self, dir: &Dir, at: &str, name: &str) -> Option<Item<'a>> {
        let stat = host::stat_at(dir, name).ok()??;
        let real = path::join(at, name);
        let contents = match stat.kind {
            Kind::File => Contents::Real(self.folder.clone(), real.clone()),
            Kind::Symlink => Contents::Memory(Arc::new(host::read_link(dir, name).ok()?.into_bytes())),
            Kind::Directory | Kind::Other => Contents::None,
        };
        let (Stat { kind, len, mode, .. }, real) = (stat, Some(real));
        Some(Item { kind, len, contents, source: real.clone(), real, upper: None, mode, chosen: None })
    }
}

/// Whether two items of one kind hold the same. Two different real files count as different unread, since no quota
/// bounds their size.
fn same(old: &Item, new: &Item) -> Result<bool> {
    match (&old.contents, &new.contents) {
        (Contents::Memory(old), Contents::Memory(new)) => Ok(old == new),
        (Contents::Real(folder, path), Contents::Memory(data)) if old.len == new.len => {
            let file = HostFile::read_only(folder, path)?;
            let mut buffer = vec![0; data.len().clamp(1, 64 << 10)];
            let mut offset = 0;
            for chunk in data.chunks(buffer.len()) {
                let len = file.read_at(&mut buffer, offset)?;
                if buffer[..len] != *chunk {
                    return Ok(false);
                }
                offset += len as u64;
            }
            Ok(true)
        }
        _ => Ok(old.kind == Kind::Directory || old.real == new.real),
    }
}
