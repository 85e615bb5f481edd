//! Applies the same operations to a `Vfs` and, through `std::fs`, to a real folder. The fuzzer uses this too.
//!
//! Invariant: results, errnos and final trees agree, except where an `rw` mount refuses to make or move a symlink.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use pysolate_vfs::{Access, ChangeKind, Errno, Handle, Kind, Quota};
use rustix::fs::{Mode, OFlags};

use crate::support::{Guest, Result, Tree, folder, real_tree};

const START: &[&str] =
    &["a/", "a/a/", "a/a/b=deep", "a/a/c->../b", "a/b=inner", "a/c/", "b=outer", "c/", "c/a->../a", "c/b->c", "d->a/a"];
const QUOTA: Quota = Quota { bytes: 1 << 16, entries: 300, open_files: 16 };

/// Gives a number below the one that it is called with.
pub struct Choices<'a>(pub &'a mut dyn FnMut(usize) -> usize);

impl Choices<'_> {
    pub fn below(&mut self, limit: usize) -> usize {
        (self.0)(limit)
    }

    pub fn of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

struct Pair<'a> {
    choices: Choices<'a>,
    guest: Guest,
    base: &'static str,
    refuses_symlinks: bool,
    oracle: PathBuf,
    open: Vec<(Handle, File)>,
    log: Vec<String>,
}

impl<'a> Pair<'a> {
    fn new(choices: Choices<'a>, base: &'static str, access: Access, [mounted, oracle]: [&Path; 2]) -> Self {
        let (guest, refuses_symlinks) = (Guest::with_quota(mounted, access, QUOTA), access == Access::ReadWrite);
        Self { choices, guest, base, refuses_symlinks, oracle: oracle.to_owned(), open: Vec::new(), log: Vec::new() }
    }

    fn text(&mut self, components: usize) -> String {
        let names = ["a", "a", "a", "a", "b", "b", "b", "c", "c", "c", "d", "d", "e", "e", ".", ".."];
        let path: Vec<_> = (0..components).map(|_| self.choices.of(&names)).collect();
        path.join("/") + if self.choices.below(10) == 9 { "/" } else { "" }
    }

    /// The same path in the guest and in the oracle, unless it leads out of them.
    fn path(&mut self) -> Option<(String, PathBuf)> {
        let confined = Dir::open_ambient_dir(&self.oracle, cap_std::ambient_authority()).unwrap();
        let components = self.choices.of(&[1, 1, 1, 2, 2, 2, 3, 4]);
        let path = self.text(components);
        if confined.metadata(&path).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            return None;
        }
        self.log.push(format!("  {path}"));
        Some((format!("{}/{path}", self.base), self.oracle.join(path)))
    }

    fn agree<T: PartialEq + std::fmt::Debug>(&mut self, what: &str, ours: Result<T>, theirs: io::Result<T>) {
        self.log.push(format!("{what}: {ours:?}"));
        assert_eq!(ours, theirs.map_err(Errno::from), "\n{}", self.log.join("\n"));
    }

    fn refused(&self, result: Result<()>) -> bool {
        self.refuses_symlinks && result == Err(Errno::NotPermitted)
    }

    fn step(&mut self) {
        let Some((path, real)) = self.path() else { return };
        match self.choices.below(20) {
            0..4 => self.open(&path, &real),
            4..6 => {
                let ours = self.guest.mkdir(&path);
                self.agree("mkdir", ours, fs::create_dir(real));
            }
            6 => {
                let ours = self.guest.rmdir(&path);
                self.agree("rmdir", ours, fs::remove_dir(real));
            }
            7 => {
                let ours = self.guest.unlink(&path);
                self.agree("unlink", ours, fs::remove_file(real));
            }
            choice @ 8..13 => {
                let Some((to, real_to)) = self.path() else { return };
                let ours = if choice == 8 { self.guest.link(&path, &to) } else { self.guest.rename(&path, &to) };
                match choice {
                    _ if self.refused(ours) => {}
                    8 => self.agree("link", ours, fs::hard_link(real, real_to)),
                    _ => match fs::rename(real, real_to) {
                        // Kernels differ on which comes first: a slash after a file, or a target above the source.
                        Err(error)
                            if error.kind() == io::ErrorKind::DirectoryNotEmpty
                                && ours == Err(Errno::NotDirectory)
                                && (path.ends_with('/') || to.ends_with('/')) => {}
                        theirs => self.agree("rename", ours, theirs),
                    },
                }
            }
            13 => {
                let components = 1 + self.choices.below(2);
                let target = self.text(components);
                let ours = self.guest.symlink(&target, &path);
                if !self.refused(ours) {
                    self.agree(&format!("symlink to {target}"), ours, symlink(&target, real));
                }
            }
            14..16 => self.inspect(&path, &real),
            _ => self.use_file(),
        }
    }

    fn open(&mut self, path: &str, real: &Path) {
        let mut letters = self.choices.of(&["r", "w", "rw"]).to_owned();
        let mut flags = match &*letters {
            "r" => OFlags::RDONLY,
            "w" => OFlags::WRONLY,
            _ => OFlags::RDWR,
        };
        let extras =
            [('c', 2, OFlags::CREATE), ('x', 6, OFlags::EXCL), ('t', 4, OFlags::TRUNC), ('n', 6, OFlags::NOFOLLOW)];
        for (letter, odds, flag) in extras {
            if self.choices.below(odds) == 0 {
                letters.push(letter);
                flags |= flag;
            }
        }
        if !letters.contains('c') && self.choices.below(6) == 0 {
            letters.push('d');
            flags |= OFlags::DIRECTORY;
        }
        let ours = self.guest.open(path, &letters);
        let theirs = rustix::fs::open(real, flags, Mode::RUSR | Mode::WUSR).map(File::from);
        self.agree(&format!("open {letters}"), ours.map(drop), theirs.as_ref().map(drop).map_err(|&e| e.into()));
        if let (Ok(ours), Ok(theirs)) = (ours, theirs) {
            self.open.push((ours, theirs));
        }
        if self.open.len() > 6 {
            let (handle, _) = self.open.remove(self.choices.below(6));
            self.guest.close(handle);
        }
    }

    fn inspect(&mut self, path: &str, real: &Path) {
        let (follow, root) = (self.choices.of(&[false, true]), self.guest.root());
        let ours = self.guest.stat_at(root, path, follow).map(summary);
        let theirs = if follow { fs::metadata(real) } else { fs::symlink_metadata(real) };
        self.agree("stat", ours, theirs.map(real_summary));

        let ours = self.guest.readlink(path).map(Into::into);
        self.agree("readlink", ours, fs::read_link(real).map(PathBuf::into_os_string));

        let theirs = fs::read_dir(real).map(|entries| {
            let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
            names.sort();
            names
        });
        let ours = self.guest.list(path);
        self.agree("list", ours, theirs);

        let Some((other, real_other)) = self.path() else { return };
        if let (Ok(one), Ok(two)) = (fs::symlink_metadata(real), fs::symlink_metadata(real_other)) {
            let ours = self.guest.id(path) == self.guest.id(&other);
            self.agree("samefile", Ok(ours), Ok(one.ino() == two.ino()));
        }
    }

    fn use_file(&mut self) {
        let Some((handle, file)) = self.open.get(self.choices.below(self.open.len().max(1))) else { return };
        let (handle, file) = (*handle, file.try_clone().unwrap());
        let offset = self.choices.below(24) as u64;
        let data = vec![b'a' + self.choices.below(26) as u8; 1 + self.choices.below(11)];
        let (what, ours, theirs) = match self.choices.below(3) {
            0 => ("write", self.guest.write_at(handle, &data, offset), file.write_all_at(&data, offset)),
            1 => ("append", self.guest.append(handle, &data), file.write_all_at(&data, file.metadata().unwrap().len())),
            _ => ("set_len", self.guest.set_len(handle, offset), file.set_len(offset)),
        };
        self.agree(what, ours, theirs);
        for (handle, file) in &self.open {
            let (mut ours, mut theirs) = ([0; 32], [0; 32]);
            let read = self.guest.read_at(*handle, &mut ours, offset / 4);
            let expected = file.read_at(&mut theirs, offset / 4).map_err(Errno::from);
            let stat = self.guest.stat(*handle).map(summary);
            let expected_stat = Ok(real_summary(file.metadata().unwrap()));
            assert_eq!((read, ours, stat), (expected, theirs, expected_stat), "\n{}", self.log.join("\n"));
        }
    }
}

/// A directory's size and link count depend on the file system, so they are left out.
fn summary(stat: pysolate_vfs::Stat) -> Option<(bool, u64, u64)> {
    (stat.kind != Kind::Directory).then_some((stat.kind == Kind::File, stat.len, stat.links))
}

fn real_summary(stat: fs::Metadata) -> Option<(bool, u64, u64)> {
    (!stat.is_dir()).then_some((stat.is_file(), stat.len(), stat.nlink()))
}

fn with_changes(mut tree: Tree, guest: &Guest) -> Tree {
    for change in guest.changes() {
        let path = change.path.strip_prefix("/ws/").unwrap().to_owned();
        let contents = change.contents().unwrap().into_owned();
        assert_eq!(contents.len() as u64, change.bytes);
        let before = match change.change {
            ChangeKind::Deleted => tree.remove(&path),
            _ => tree.insert(path, (change.kind, contents)),
        };
        assert_eq!(before.map(|(kind, _)| kind), (change.change != ChangeKind::Created).then_some(change.kind));
    }
    tree
}

/// Takes `steps` operations in `/tmp` or `/ws`, and then checks the trees and that the whole quota comes back.
pub fn behaves_like_linux(choices: Choices<'_>, steps: usize, base: &'static str, access: Access) {
    let (mounted, oracle) = (folder(START), folder(if base == "tmp" { &[] } else { START }));
    let start = real_tree(mounted.path());
    let mut pair = Pair::new(choices, base, access, [mounted.path(), oracle.path()]);
    (0..steps).for_each(|_| pair.step());

    let Pair { mut guest, open, .. } = pair;
    let expected = real_tree(oracle.path());
    assert_eq!(guest.tree(base), expected);
    assert_eq!(&real_tree(mounted.path()), if access == Access::ReadWrite { &expected } else { &start });
    if access == Access::Overlay {
        assert_eq!(with_changes(start, &guest), expected);
    }

    open.into_iter().for_each(|(handle, _)| guest.close(handle));
    guest.clear(base);
    has_whole_quota(&mut guest, QUOTA);
}

/// Checks that a guest which holds nothing can fill its quota, and no more.
pub fn has_whole_quota(guest: &mut Guest, quota: Quota) {
    let file = guest.open("tmp/all", "wc").unwrap();
    assert_eq!(guest.set_len(file, quota.bytes), Ok(()), "bytes have leaked");
    assert_eq!(guest.append(file, b"x"), Err(Errno::InsufficientSpace));
    let entries = (0..).take_while(|n| guest.mkdir(&format!("tmp/{n}")).is_ok()).count();
    assert_eq!(entries as u64 + 1, quota.entries, "entries have leaked");
}

/// Takes `steps` operations in an overlay, commits it, and says whether that changed the folder.
/// A commit refuses new symlinks, so they are removed first unless `keep_links`.
pub fn commits_like_linux(choices: Choices<'_>, steps: usize, keep_links: bool) -> bool {
    let (mounted, oracle) = (folder(START), folder(START));
    let start = real_tree(mounted.path());
    let mut pair = Pair::new(choices, "ws", Access::Overlay, [mounted.path(), oracle.path()]);
    pair.guest.prepare_to_commit();
    (0..steps).for_each(|_| pair.step());
    let links = pair.guest.changes().into_iter().filter(|it| it.kind == Kind::Symlink && !keep_links);
    for link in links.filter(|it| it.change != ChangeKind::Deleted) {
        pair.guest.unlink(&link.path).unwrap();
        fs::remove_file(oracle.path().join(&link.path["/ws/".len()..])).unwrap();
    }
    let expected = match pair.guest.commit() {
        Ok(()) => real_tree(oracle.path()),
        Err(error) if keep_links && error.to_string().contains("is a symlink") => start.clone(),
        Err(error) => panic!("{error}\n{}", pair.log.join("\n")),
    };
    assert_eq!(real_tree(mounted.path()), expected, "\n{}", pair.log.join("\n"));
    expected != start
}
