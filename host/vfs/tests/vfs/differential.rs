//! Applies seeded random operations to a `Vfs` and, through `std::fs`, to a real folder.
//!
//! Invariant: results, errnos and final trees agree, except where an `rw` mount refuses to make or move a symlink.
//! `VFS_SEEDS` sets how many sequences each test runs.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use fastrand::Rng;
use pysolate_vfs::{Access, ChangeKind, Errno, Handle, Kind, Quota};
use rustix::fs::{Mode, OFlags};

use crate::support::{Guest, Result, Tree, folder, real_tree};

const START: &[&str] =
    &["a/", "a/a/", "a/a/b=deep", "a/a/c->../b", "a/b=inner", "a/c/", "b=outer", "c/", "c/a->../a", "c/b->c", "d->a/a"];
const QUOTA: Quota = Quota { bytes: 1 << 16, entries: 300, open_files: 16 };
const STEPS: usize = 300;

struct Pair {
    rng: Rng,
    guest: Guest,
    base: &'static str,
    refuses_symlinks: bool,
    oracle: PathBuf,
    open: Vec<(Handle, File)>,
    log: Vec<String>,
}

impl Pair {
    fn text(&mut self, components: usize) -> String {
        let names = ["a", "a", "a", "a", "b", "b", "b", "c", "c", "c", "d", "d", "e", "e", ".", ".."];
        let path: Vec<_> = (0..components).map(|_| self.rng.choice(names).unwrap()).collect();
        path.join("/") + if self.rng.u8(..10) == 0 { "/" } else { "" }
    }

    /// The same random path in the guest and in the oracle. It never leads out of either.
    fn path(&mut self) -> (String, PathBuf) {
        let confined = Dir::open_ambient_dir(&self.oracle, cap_std::ambient_authority()).unwrap();
        loop {
            let components = self.rng.choice([1, 1, 1, 2, 2, 2, 3, 4]).unwrap();
            let path = self.text(components);
            if !confined.metadata(&path).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
                self.log.push(format!("  {path}"));
                return (format!("{}/{path}", self.base), self.oracle.join(path));
            }
        }
    }

    fn agree<T: PartialEq + std::fmt::Debug>(&mut self, what: &str, ours: Result<T>, theirs: io::Result<T>) {
        self.log.push(format!("{what}: {ours:?}"));
        assert_eq!(ours, theirs.map_err(Errno::from), "\n{}", self.log.join("\n"));
    }

    fn refused(&self, result: Result<()>) -> bool {
        self.refuses_symlinks && result == Err(Errno::NotPermitted)
    }

    fn step(&mut self) {
        let (path, real) = self.path();
        match self.rng.u8(..20) {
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
                let (to, real_to) = self.path();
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
                let components = self.rng.usize(1..3);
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
        let mut letters = self.rng.choice(["r", "w", "rw"]).unwrap().to_owned();
        let mut flags = match &*letters {
            "r" => OFlags::RDONLY,
            "w" => OFlags::WRONLY,
            _ => OFlags::RDWR,
        };
        let extras =
            [('c', 2, OFlags::CREATE), ('x', 6, OFlags::EXCL), ('t', 4, OFlags::TRUNC), ('n', 6, OFlags::NOFOLLOW)];
        for (letter, odds, flag) in extras {
            if self.rng.u8(..odds) == 0 {
                letters.push(letter);
                flags |= flag;
            }
        }
        if !letters.contains('c') && self.rng.u8(..6) == 0 {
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
            let (handle, _) = self.open.remove(self.rng.usize(..6));
            self.guest.close(handle);
        }
    }

    fn inspect(&mut self, path: &str, real: &Path) {
        let (follow, root) = (self.rng.bool(), self.guest.root());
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

        let (other, real_other) = self.path();
        if let (Ok(one), Ok(two)) = (fs::symlink_metadata(real), fs::symlink_metadata(real_other)) {
            let ours = self.guest.id(path) == self.guest.id(&other);
            self.agree("samefile", Ok(ours), Ok(one.ino() == two.ino()));
        }
    }

    fn use_file(&mut self) {
        let Some((handle, file)) = self.rng.choice(&self.open) else { return };
        let (handle, file) = (*handle, file.try_clone().unwrap());
        let offset = self.rng.u64(..24);
        let data = vec![self.rng.lowercase() as u8; self.rng.usize(1..12)];
        let (what, ours, theirs) = match self.rng.u8(..3) {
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

fn seeds() -> u64 {
    std::env::var("VFS_SEEDS").map_or(60, |seeds| seeds.parse().unwrap())
}

fn run(base: &'static str, access: Access) {
    for seed in 0..seeds() {
        let mounted = folder(START);
        let oracle = folder(if base == "tmp" { &[] } else { START });
        let start = real_tree(mounted.path());
        let mut pair = Pair {
            rng: Rng::with_seed(seed),
            guest: Guest::with_quota(mounted.path(), access, QUOTA),
            base,
            refuses_symlinks: access == Access::ReadWrite,
            oracle: oracle.path().to_owned(),
            open: Vec::new(),
            log: vec![format!("seed {seed}")],
        };
        (0..STEPS).for_each(|_| pair.step());

        let Pair { mut guest, open, .. } = pair;
        let expected = real_tree(oracle.path());
        assert_eq!(guest.tree(base), expected, "seed {seed}");
        assert_eq!(&real_tree(mounted.path()), if access == Access::ReadWrite { &expected } else { &start });
        if access == Access::Overlay {
            assert_eq!(with_changes(start, &guest), expected, "seed {seed}");
        }

        open.into_iter().for_each(|(handle, _)| guest.close(handle));
        guest.clear(base);
        let file = guest.open("tmp/all", "wc").unwrap();
        assert_eq!(guest.set_len(file, QUOTA.bytes), Ok(()), "seed {seed} leaks bytes");
        assert_eq!(guest.append(file, b"x"), Err(Errno::InsufficientSpace));
        let entries = (0..).take_while(|n| guest.mkdir(&format!("tmp/{n}")).is_ok()).count();
        assert_eq!(entries as u64 + 1, QUOTA.entries, "seed {seed} leaks entries");
    }
}

#[test]
fn tmp_behaves_like_linux() {
    run("tmp", Access::ReadOnly);
}

#[test]
fn an_overlay_behaves_like_linux() {
    run("ws", Access::Overlay);
}

#[test]
fn a_committed_overlay_leaves_what_linux_would() {
    let mut committed = 0;
    for seed in 0..seeds() * 2 {
        let (mounted, oracle) = (folder(START), folder(START));
        let start = real_tree(mounted.path());
        let mut pair = Pair {
            rng: Rng::with_seed(seed),
            guest: Guest::with_quota(mounted.path(), Access::Overlay, QUOTA),
            base: "ws",
            refuses_symlinks: false,
            oracle: oracle.path().to_owned(),
            open: Vec::new(),
            log: vec![format!("seed {seed}")],
        };
        pair.guest.prepare_to_commit();
        (0..STEPS).for_each(|_| pair.step());
        // A commit refuses new symlinks, so most seeds remove them.
        let links = pair.guest.changes().into_iter().filter(|it| it.kind == Kind::Symlink && seed % 5 != 0);
        for link in links.filter(|it| it.change != ChangeKind::Deleted) {
            pair.guest.unlink(&link.path).unwrap();
            fs::remove_file(oracle.path().join(&link.path["/ws/".len()..])).unwrap();
        }
        let expected = match pair.guest.commit() {
            Ok(()) => real_tree(oracle.path()),
            Err(error) if seed % 5 == 0 && error.to_string().contains("is a symlink") => start.clone(),
            Err(error) => panic!("seed {seed}: {error}"),
        };
        committed += u64::from(expected != start);
        assert_eq!(real_tree(mounted.path()), expected, "seed {seed}");
    }
    assert!(committed >= seeds());
}

#[test]
fn an_rw_mount_behaves_like_linux() {
    run("ws", Access::ReadWrite);
}
