//! Resolves a guest path, one component at a time.
//!
//! Invariant: `..` and symlinks are interpreted here, in the guest's tree, and never by the Host. So a path can reach
//! only what some mount shows. A walk keeps one Host descriptor, however deep it goes.

use std::borrow::Cow;
use std::sync::Arc;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

use crate::errno::{Errno, Result};
use crate::host;
use crate::mount::Access;
use crate::path::{self, Extent, MAX_SYMLINKS};
use crate::types::{Handle, Kind, Stat};
use crate::upper::{Body, Directory, NodeId, Origin};
use crate::vfs::{Open, Vfs};

/// The most components one resolution visits, those of its symlinks included.
const MAX_STEPS: usize = 2048;

/// What a name leads to.
#[derive(Clone, Copy)]
pub(crate) enum Found {
    /// The root of a volume or, with `None`, a synthetic directory.
    Fixed(Option<usize>),
    Node(NodeId, Kind),
    /// An entry of a real folder, with its metadata as the guest sees it.
    Real(Stat),
}

impl Found {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Fixed(_) => Kind::Directory,
            Self::Node(_, kind) => *kind,
            Self::Real(stat) => stat.kind,
        }
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.kind() == Kind::Directory
    }
}

/// One directory on the way down.
pub(crate) struct Frame {
    pub(crate) found: Found,
    pub(crate) volume: Option<usize>,
    pub(crate) node: Option<NodeId>,
    /// The real directory that shows through it.
    pub(crate) origin: Option<Origin>,
}

static ROOT: Frame = Frame { found: Found::Fixed(None), volume: None, node: None, origin: None };

/// A position in the guest's tree.
#[derive(Default)]
pub(crate) struct Walk {
    pub(crate) path: String,
    /// One for each component of `path`.
    pub(crate) frames: Vec<Frame>,
    open: Option<(Origin, Arc<Dir>)>,
}

impl Walk {
    pub(crate) fn here(&self) -> &Frame {
        self.frames.last().unwrap_or(&ROOT)
    }

    /// The origin of the real entry `name` in this directory.
    pub(crate) fn origin_of(&self, name: &str) -> Result<Origin> {
        let origin = self.here().origin.as_ref().ok_or(Errno::NoEntry)?;
        Ok(Origin { volume: origin.volume, path: path::join(&origin.path, name) })
    }

    fn ascend(&mut self) {
        self.frames.pop();
        self.path.truncate(path::split(&self.path).0.len());
    }

    /// Returns to the root if `path` is absolute.
    fn begin(&mut self, path: &str) {
        if path.starts_with('/') {
            self.frames.clear();
            self.path.clear();
        }
    }
}

/// How a path ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Last {
    Name,
    Dot,
    DotDot,
    Root,
}

/// When a final symlink is followed.
#[derive(Clone, Copy)]
pub(crate) enum Follow {
    Always,
    Never,
    WithSlash,
    WithoutSlash,
}

impl Follow {
    /// The rule for a path that must exist, where a trailing slash asks for the directory behind a link.
    pub(crate) fn existing(follow: bool) -> Self {
        if follow { Self::Always } else { Self::WithSlash }
    }

    fn applies(self, slash: bool) -> bool {
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::WithSlash => slash,
            Self::WithoutSlash => !slash,
        }
    }
}

/// A resolved path: a name, which may be vacant, in a directory that exists.
pub(crate) struct Spot {
    pub(crate) parent: Walk,
    pub(crate) name: String,
    pub(crate) found: Option<Found>,
    pub(crate) last: Last,
    /// Whether the path ended in a slash.
    pub(crate) slash: bool,
}

impl Spot {
    pub(crate) fn existing(&self) -> Result<Found> {
        match self.found {
            None => Err(Errno::NoEntry),
            Some(found) if self.slash && !found.is_directory() => Err(Errno::NotDirectory),
            Some(found) => Ok(found),
        }
    }

    pub(crate) fn path(&self) -> String {
        if self.name.is_empty() { String::new() } else { [&self.parent.path, "/", &self.name].concat() }
    }

    /// The volume of the directory that holds the name.
    pub(crate) fn parent_volume(&self) -> Option<usize> {
        self.parent.here().volume
    }

    /// The volume of what the name leads to, which differs at a mount point.
    pub(crate) fn volume(&self) -> Option<usize> {
        if let Some(Found::Fixed(volume)) = self.found { volume } else { self.parent_volume() }
    }
}

impl Vfs {
    /// Walks to an open directory.
    pub(crate) fn enter(&self, dir: Handle) -> Result<Walk> {
        match self.handles.get(dir)? {
            Open::Directory(path) => self.walk_to(path),
            Open::RemovedDirectory(_) => Err(Errno::NoEntry),
            Open::File(_) => Err(Errno::NotDirectory),
        }
    }

    /// Walks a stored guest path, which holds only directories.
    pub(crate) fn walk_to(&self, path: &str) -> Result<Walk> {
        let mut walk = Walk::default();
        for name in path::components(path) {
            let found = self.lookup(&mut walk, name)?.ok_or(Errno::NoEntry)?;
            self.descend(&mut walk, name, found)?;
        }
        Ok(walk)
    }

    pub(crate) fn resolve(&self, dir: Handle, path: &str, follow: Follow) -> Result<Spot> {
        path::check(path)?;
        let mut walk = self.enter(dir)?;
        walk.begin(path);
        let mut pending: Vec<_> = path::components(path).rev().map(Cow::Borrowed).collect();
        let mut slash = path.ends_with('/');
        let mut last = Last::Root;
        let (mut steps, mut links) = (0, 0);
        while let Some(name) = pending.pop() {
            steps += 1;
            if steps > MAX_STEPS {
                return Err(Errno::Loop);
            }
            match &*name {
                "." => last = Last::Dot,
                ".." => {
                    walk.ascend();
                    last = Last::DotDot;
                }
                _ => match self.lookup(&mut walk, &name)? {
                    Some(link) if link.kind() == Kind::Symlink && (!pending.is_empty() || follow.applies(slash)) => {
                        links += 1;
                        if links > MAX_SYMLINKS {
                            return Err(Errno::Loop);
                        }
                        let target = self.target(&mut walk, &name, link)?;
                        path::check(&target)?;
                        slash |= pending.is_empty() && target.ends_with('/');
                        walk.begin(&target);
                        pending.extend(path::components(&target).rev().map(|name| Cow::Owned(name.to_owned())));
                    }
                    found if pending.is_empty() => {
                        return Ok(Spot { parent: walk, name: name.into_owned(), found, last: Last::Name, slash });
                    }
                    found => self.descend(&mut walk, &name, found.ok_or(Errno::NoEntry)?)?,
                },
            }
        }
        let (name, found) = (path::split(&walk.path).1.to_owned(), Some(walk.here().found));
        walk.ascend();
        Ok(Spot { parent: walk, name, found, last, slash })
    }

    /// The mount points and their ancestors that lie directly in this directory. A name may come twice.
    pub(crate) fn fixed_children<'a>(&'a self, walk: &Walk) -> impl Iterator<Item = (&'a str, Option<usize>)> {
        let volumes = if matches!(walk.here().found, Found::Fixed(_)) { &self.volumes[..] } else { &[] };
        volumes.iter().enumerate().filter_map(|(index, volume)| {
            let rest = path::below(volume.guest_path(), &walk.path)?;
            Some(rest.split_once('/').map_or((rest, Some(index)), |(ancestor, _)| (ancestor, None)))
        })
    }

    /// The in-memory part of this directory.
    pub(crate) fn upper_dir(&self, walk: &Walk) -> Option<&Directory> {
        self.upper[walk.here().node?].directory()
    }

    /// Opens the real part of this directory. It is `None` too if someone else has removed it.
    pub(crate) fn lower_dir(&self, walk: &mut Walk) -> Result<Option<Arc<Dir>>> {
        let Some(origin) = &walk.frames.last().unwrap_or(&ROOT).origin else { return Ok(None) };
        let Some(folder) = self.volumes[origin.volume].folder() else { return Ok(None) };
        let (parent, name) = path::split(&origin.path);
        let opened = match &walk.open {
            _ if origin.path.is_empty() => return Ok(Some(folder.clone())),
            Some((open, dir)) if open == origin => return Ok(Some(dir.clone())),
            Some((open, dir)) if open.volume == origin.volume && open.path == parent => dir.open_dir_nofollow(name),
            _ => folder.open_dir(&origin.path),
        };
        let dir = match opened.map_err(Errno::from) {
            Err(Errno::NoEntry | Errno::NotDirectory) => return Ok(None),
            opened => Arc::new(opened?),
        };
        walk.open = Some((origin.clone(), dir.clone()));
        Ok(Some(dir))
    }

    pub(crate) fn real_dir(&self, walk: &mut Walk) -> Result<Arc<Dir>> {
        self.lower_dir(walk)?.ok_or(Errno::NoEntry)
    }

    /// The target of the symlink `found`, which is `name` in this directory.
    pub(crate) fn target(&self, walk: &mut Walk, name: &str, found: Found) -> Result<String> {
        match found {
            Found::Node(id, _) if let Body::Symlink(target) = &self.upper[id].body => Ok(target.clone()),
            Found::Real(stat) if stat.kind == Kind::Symlink => host::read_link(&*self.real_dir(walk)?, name),
            _ => Err(Errno::Invalid),
        }
    }

    fn lookup(&self, walk: &mut Walk, name: &str) -> Result<Option<Found>> {
        Extent { len: walk.path.len(), depth: walk.frames.len() }.child(name)?;
        let fixed = self.fixed_children(walk).filter(|(child, _)| *child == name).map(|(_, volume)| volume).max();
        if let Some(volume) = fixed {
            return Ok(Some(Found::Fixed(volume)));
        }
        if let Some(upper) = self.upper_dir(walk).filter(|upper| upper.masks(name)) {
            return Ok(upper.children.get(name).map(|&id| Found::Node(id, self.upper[id].stat.kind)));
        }
        let Some(dir) = self.lower_dir(walk)? else { return Ok(None) };
        let Some(stat) = host::stat_at(&dir, name)? else { return Ok(None) };
        if stat.kind == Kind::Directory {
            // Where names ignore case, another spelling must not reach the directory that a nested mount covers.
            for (covered, _) in self.fixed_children(walk) {
                if host::stat_at(&dir, covered)?.is_some_and(|covered| host::id(&covered) == host::id(&stat)) {
                    return Err(Errno::Access);
                }
            }
        }
        let origin = walk.origin_of(name)?;
        let overlaid = self.volumes[origin.volume].access() == Access::Overlay;
        Ok(Some(Found::Real(if overlaid { self.overlaid(&origin, stat) } else { stat })))
    }

    fn descend(&self, walk: &mut Walk, name: &str, found: Found) -> Result<()> {
        let volume = walk.here().volume;
        let frame = match found {
            _ if !found.is_directory() => return Err(Errno::NotDirectory),
            Found::Fixed(volume) => Frame {
                found,
                volume,
                node: volume.and_then(|volume| self.upper.roots.get(&volume).copied()),
                origin: volume.and_then(|volume| self.root_origin(volume)),
            },
            Found::Node(id, _) => Frame { found, volume, node: Some(id), origin: self.upper[id].origin.clone() },
            Found::Real(_) => Frame { found, volume, node: None, origin: Some(walk.origin_of(name)?) },
        };
        walk.frames.push(frame);
        walk.path.extend(["/", name]);
        Ok(())
    }
}
