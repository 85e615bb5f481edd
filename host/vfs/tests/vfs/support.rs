//! Whole-file operations on a `Vfs`, as Python's library would make them.
//!
//! Invariant: a helper closes every handle that it opens and does not return.

use std::collections::BTreeMap;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;
use std::path::Path;

use pysolate_vfs::{Access, DirEntry, Errno, Handle, Kind, Mount, OpenOptions, Quota, Stat, Vfs};
use tempfile::TempDir;

pub const ROOMY: Quota = Quota { bytes: 1 << 30, entries: 1 << 20, open_files: 64 };

pub type Result<T> = std::result::Result<T, Errno>;
pub type Tree = BTreeMap<String, (Kind, Vec<u8>)>;

/// One letter for each flag: read, write, create, e(x)clusive, truncate, directory, (n)o-follow.
pub fn options(flags: &str) -> OpenOptions {
    let [read, write, create, exclusive, truncate, directory, no_follow] =
        ['r', 'w', 'c', 'x', 't', 'd', 'n'].map(|flag| flags.contains(flag));
    OpenOptions { read, write, create, exclusive, truncate, directory, follow: !no_follow }
}

/// A real folder built from entries written `dir/`, `file=contents` or `link->target`.
pub fn folder(entries: &[&str]) -> TempDir {
    let root = TempDir::new().unwrap();
    for entry in entries {
        if let Some((link, target)) = entry.split_once("->") {
            symlink(target, root.path().join(link)).unwrap();
        } else if let Some((file, contents)) = entry.split_once('=') {
            fs::write(root.path().join(file), contents).unwrap();
        } else {
            fs::create_dir(root.path().join(entry)).unwrap();
        }
    }
    root
}

pub fn real_tree(root: &Path) -> Tree {
    let mut tree = Tree::new();
    let mut pending = vec![root.to_owned()];
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(dir).unwrap() {
            let path = entry.unwrap().path();
            let item = if let Ok(target) = fs::read_link(&path) {
                (Kind::Symlink, target.into_os_string().into_encoded_bytes())
            } else if path.is_dir() {
                pending.push(path.clone());
                (Kind::Directory, Vec::new())
            } else {
                (Kind::File, fs::read(&path).unwrap())
            };
            tree.insert(path.strip_prefix(root).unwrap().to_str().unwrap().to_owned(), item);
        }
    }
    tree
}

/// Runs `test` with the path of an empty `/tmp`, overlay and `rw` mount in turn.
pub fn on_each_writable(quota: Quota, test: impl Fn(&mut Guest, &dyn Fn(&str) -> String)) {
    for (base, access) in [("tmp", Access::ReadOnly), ("ws", Access::Overlay), ("ws", Access::ReadWrite)] {
        println!("in /{base}, with /ws {access}");
        let real = folder(&[]);
        test(&mut Guest::with_quota(real.path(), access, quota), &|name| format!("{base}/{name}"));
    }
}

pub struct Guest(pub Vfs, pub Handle);

impl Deref for Guest {
    type Target = Vfs;

    fn deref(&self) -> &Vfs {
        &self.0
    }
}

impl DerefMut for Guest {
    fn deref_mut(&mut self) -> &mut Vfs {
        &mut self.0
    }
}

impl Guest {
    pub fn of(mounts: &[Mount], quota: Quota) -> Self {
        let vfs = Vfs::new(mounts, quota).unwrap();
        let root = vfs.root();
        Self(vfs, root)
    }

    /// A guest that sees `real` at `/ws`.
    pub fn new(real: &Path, access: Access) -> Self {
        Self::with_quota(real, access, ROOMY)
    }

    pub fn with_quota(real: &Path, access: Access, quota: Quota) -> Self {
        Self::of(&[Mount::open(real, "/ws", access).unwrap()], quota)
    }

    pub fn open(&mut self, path: &str, flags: &str) -> Result<Handle> {
        self.0.open_at(self.1, path, options(flags))
    }

    pub fn with<T>(&mut self, path: &str, flags: &str, f: impl FnOnce(&mut Self, Handle) -> Result<T>) -> Result<T> {
        let handle = self.open(path, flags)?;
        let result = f(self, handle);
        self.close(handle);
        result
    }

    pub fn contents(&mut self, file: Handle) -> Result<String> {
        let mut buffer = vec![0; self.stat(file)?.len as usize + 1];
        let len = self.read_at(file, &mut buffer, 0)?;
        Ok(String::from_utf8_lossy(&buffer[..len]).into_owned())
    }

    pub fn read(&mut self, path: &str) -> Result<String> {
        self.with(path, "r", Self::contents)
    }

    pub fn write(&mut self, path: &str, contents: &str) -> Result<()> {
        self.with(path, "wct", |guest, file| guest.write_at(file, contents.as_bytes(), 0))
    }

    pub fn entries(&mut self, path: &str) -> Result<Vec<DirEntry>> {
        self.with(path, "rd", |guest, dir| {
            let mut listing = guest.read_dir(dir)?;
            std::iter::from_fn(|| guest.next_entry(&mut listing).transpose()).collect()
        })
    }

    pub fn list(&mut self, path: &str) -> Result<Vec<String>> {
        Ok(self.entries(path)?.into_iter().map(|entry| entry.name).collect())
    }

    pub fn lstat(&mut self, path: &str) -> Result<Stat> {
        self.0.stat_at(self.1, path, false)
    }

    pub fn id(&mut self, path: &str) -> (u64, u64) {
        self.lstat(path).map(|stat| (stat.device, stat.inode)).unwrap()
    }

    pub fn mkdir(&mut self, path: &str) -> Result<()> {
        self.0.create_dir_at(self.1, path)
    }

    pub fn rmdir(&mut self, path: &str) -> Result<()> {
        self.0.remove_dir_at(self.1, path)
    }

    pub fn unlink(&mut self, path: &str) -> Result<()> {
        self.0.unlink_at(self.1, path)
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.0.rename_at(self.1, from, self.1, to)
    }

    pub fn link(&mut self, from: &str, to: &str) -> Result<()> {
        self.0.link_at(self.1, from, false, self.1, to)
    }

    pub fn symlink(&mut self, target: &str, path: &str) -> Result<()> {
        self.0.symlink_at(target, self.1, path)
    }

    pub fn readlink(&mut self, path: &str) -> Result<String> {
        self.0.read_link_at(self.1, path)
    }

    /// Removes everything in a directory.
    pub fn clear(&mut self, base: &str) {
        for (path, (kind, _)) in self.tree(base).iter().rev() {
            let path = format!("{base}/{path}");
            if *kind == Kind::Directory { self.rmdir(&path) } else { self.unlink(&path) }.unwrap();
        }
    }

    pub fn tree(&mut self, base: &str) -> Tree {
        let mut tree = Tree::new();
        let mut pending = vec![String::new()];
        while let Some(dir) = pending.pop() {
            for DirEntry { name, kind, .. } in self.entries(&format!("{base}/{dir}")).unwrap() {
                let path = format!("{base}/{dir}{name}");
                let contents = match kind {
                    Kind::File => self.read(&path).unwrap(),
                    Kind::Symlink => self.readlink(&path).unwrap(),
                    _ => {
                        pending.push(format!("{dir}{name}/"));
                        String::new()
                    }
                };
                tree.insert(format!("{dir}{name}"), (kind, contents.into_bytes()));
            }
        }
        tree
    }
}
