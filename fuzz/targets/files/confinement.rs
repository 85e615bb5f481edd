//! Takes operations with any path and any handle, over mounts of each kind whose links point out of them.
//! Nothing beside the mounts is seen or changed, and the run never holds more than its quota.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use pysolate_vfs::{Access, Errno, Handle, Kind, Mount, OpenOptions, Quota, Stat};

use crate::model::{Choices, has_whole_quota};
use crate::support::{Guest, Result, Tree, folder, real_tree};

const QUOTA: Quota = Quota { bytes: 64, entries: 8, open_files: 6 };
const MOUNTS: [(&str, Access); 3] = [("ro", Access::ReadOnly), ("rw", Access::ReadWrite), ("ov", Access::Overlay)];
/// What each mount starts with. Its files are empty, so every byte in one is the run's.
const START: [&str; 8] = ["", "a=", "d/", "d/b=", "up->..", "d/up->../../secret", "d/a->../a", "b->../ro/a"];
const NAMES: [&str; 14] = ["a", "b", "c", "d", "d", "up", "abs", "secret", "..", ".", "ro", "rw", "ov", ""];
const BASES: [&str; 8] = ["/rw/", "/ov/", "/tmp/", "/ro/", "", "", "/rw/d/", "/ov/d/"];

struct Run<'a> {
    choices: Choices<'a>,
    guest: Guest,
    /// Every handle that it has had, open or not.
    handles: Vec<Handle>,
    /// The device and inode of all that lies beside the mounts.
    hidden: [(u64, u64); 2],
}

pub fn check(choices: Choices<'_>, steps: usize) {
    let entries = MOUNTS.iter().flat_map(|(name, _)| START.map(|entry| format!("{name}/{entry}"))).collect::<Vec<_>>();
    let outer = folder(&entries.iter().map(String::as_str).chain(["secret=hidden"]).collect::<Vec<_>>());
    let outer = outer.path();
    let mounts = MOUNTS.map(|(name, access)| {
        symlink(outer.join("secret"), outer.join(name).join("abs")).unwrap();
        Mount::open(outer.join(name), &format!("/{name}"), access).unwrap()
    });
    let hidden = [outer, &outer.join("secret")].map(|path| fs::metadata(path).map(|it| (it.dev(), it.ino())).unwrap());
    let (start, guest) = (real_tree(outer), Guest::of(&mounts, QUOTA));
    let mut run = Run { choices, handles: vec![guest.root()], guest, hidden };

    let commits = run.choices.of(&[false, true]);
    if commits {
        run.guest.prepare_to_commit();
    }
    (0..steps).for_each(|_| _ = run.step());
    run.check_quota();
    is_confined(outer, &start, &["rw/"]);
    if commits {
        _ = run.guest.commit();
        return is_confined(outer, &start, &["rw/", "ov/"]);
    }
    ["tmp", "rw", "ov"].into_iter().for_each(|base| run.guest.clear(base));
    has_whole_quota(&mut run.guest, QUOTA);
}

/// Only the `writable` folders have changed, and they have gained no link that leads somewhere new.
fn is_confined(outer: &Path, start: &Tree, writable: &[&str]) {
    let (now, is_fixed) = (real_tree(outer), |path: &str| !writable.iter().any(|base| path.starts_with(base)));
    assert!(
        now.iter().filter(|(path, _)| is_fixed(path)).eq(start.iter().filter(|(path, _)| is_fixed(path))),
        "{now:?}"
    );
    let depth = |path: &str| path.matches('/').count();
    for (path, link) in now.iter().filter(|(_, (kind, _))| *kind == Kind::Symlink) {
        assert!(start.iter().any(|(old, was)| was == link && depth(old) == depth(path)), "{path} is a new link");
    }
}

impl Run<'_> {
    fn handle(&mut self) -> Handle {
        self.handles[self.handles.len() - 1 - self.choices.below(self.handles.len())]
    }

    fn path(&mut self) -> String {
        let (base, count) = (self.choices.of(&BASES), self.choices.of(&[1, 1, 1, 2, 2, 3, 5]));
        base.to_owned() + &(0..count).map(|_| self.choices.of(&NAMES)).collect::<Vec<_>>().join("/")
    }

    /// A directory and a path from it.
    fn place(&mut self) -> (Handle, String) {
        let path = self.path();
        (if path.starts_with('/') { self.guest.root() } else { self.handle() }, path)
    }

    fn size(&mut self) -> u64 {
        self.choices.of(&[0, 1, 7, 20, 33, 63, 64, 65, 1 << 20, u64::MAX])
    }

    fn saw(&self, stat: Stat) {
        assert!(!self.hidden.contains(&(stat.device, stat.inode)), "it reached a file beside the mounts");
    }

    fn step(&mut self) -> Result<()> {
        let choice = self.choices.below(16);
        if choice < 5 {
            let (file, size) = (self.handle(), self.size());
            return match choice {
                0 => self.guest.write_at(file, b"xxxxx", size),
                1 => self.guest.append(file, &[b'x'; 70][..size.min(70) as usize]),
                2 => self.guest.set_len(file, size),
                3 => self.guest.contents(file).map(|text| assert!(text.chars().all(|it| matches!(it, 'x' | '\0')))),
                _ => {
                    self.guest.close(file);
                    assert!(file == self.guest.root() || self.guest.stat(file) == Err(Errno::BadDescriptor));
                    Ok(())
                }
            };
        }
        let ((dir, path), bits) = (self.place(), self.choices.below(128));
        let [follow, read, write, create, exclusive, truncate, directory] =
            std::array::from_fn(|bit| bits >> bit & 1 == 1);
        match choice {
            5..8 => {
                let options = OpenOptions { read, write, create, exclusive, truncate, directory, follow };
                let file = self.guest.open_at(dir, &path, options)?;
                self.handles.push(file);
                self.guest.stat(file).map(|stat| self.saw(stat))
            }
            8 => self.guest.stat_at(dir, &path, follow).map(|stat| self.saw(stat)),
            9 => self.guest.create_dir_at(dir, &path),
            10 => self.guest.remove_dir_at(dir, &path),
            11 => self.guest.unlink_at(dir, &path),
            12 => {
                let target = self.path();
                self.guest.symlink_at(&target, dir, &path)
            }
            _ => {
                let (new_dir, new_path) = self.place();
                match choice {
                    13 => self.guest.link_at(dir, &path, follow, new_dir, &new_path),
                    _ => self.guest.rename_at(dir, &path, new_dir, &new_path),
                }
            }
        }
    }

    /// Closes every handle, and counts what the run held: the files that have names, and those that were only open.
    fn check_quota(&mut self) {
        let open: Vec<_> = self.handles[1..].iter().filter_map(|&handle| self.guest.stat(handle).ok()).collect();
        assert!(open.len() <= QUOTA.open_files);
        self.handles.drain(..).for_each(|handle| self.guest.close(handle));

        let mut named = Vec::new();
        for base in ["tmp", "rw", "ov"] {
            let paths = self.guest.tree(base).into_keys();
            named.extend(paths.map(|path| self.guest.lstat(&format!("{base}/{path}")).unwrap()));
        }
        assert!(named.len() <= 2 * START.len() + QUOTA.entries as usize, "it holds {} entries", named.len());
        let files = open.iter().chain(&named).filter(|stat| stat.kind == Kind::File);
        let sizes: HashMap<_, _> = files.map(|stat| ((stat.device, stat.inode), stat.len)).collect();
        assert!(sizes.values().sum::<u64>() <= QUOTA.bytes, "it holds {sizes:?}");
    }
}
