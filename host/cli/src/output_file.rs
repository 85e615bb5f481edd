//! The files that a run writes as it ends.
//!
//! Invariant: a file that is not filled, or for whose contents the disk has no room, is left as it was found.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

/// A file to write after the run. What it held is kept until then.
pub struct OutputFile<'a> {
    file: File,
    flag: &'a str,
    path: &'a Path,
    /// It was made for this run, and holds nothing yet.
    blank: bool,
}

impl<'a> OutputFile<'a> {
    /// Opens the file of each flag that names one. None may be another's, or one that the run reads.
    pub fn open_all<const N: usize>(
        flags: [(&'a str, &'a Option<PathBuf>); N],
        read: &[&PathBuf],
    ) -> Result<[Option<Self>; N]> {
        let mut files = [const { None::<Self> }; N];
        for (index, (flag, path)) in flags.into_iter().enumerate() {
            let Some(path) = path else { continue };
            let shown = path.display();
            ensure!(
                !read.iter().any(|read| is_same_file(read, path)),
                "{flag} {shown}: that would overwrite the program or a file that it is run with; name another file"
            );
            if let Some(other) = files.iter().flatten().find(|other| is_same_file(other.path, path)) {
                bail!("{} and {flag} both name {shown}; give each its own file", other.flag);
            }
            let new = File::create_new(path);
            let blank = new.is_ok();
            let file = new.or_else(|_| File::options().write(true).create(true).truncate(false).open(path));
            let fix = "name a file in a folder that exists and is writable";
            let file = file.map_err(|error| anyhow!("{flag} {shown}: {error}; {fix}"))?;
            files[index] = Some(Self { file, flag, path, blank });
        }
        Ok(files)
    }

    pub fn fill(mut self, contents: impl AsRef<[u8]>) -> Result<()> {
        self.write(contents.as_ref()).map_err(|error| {
            let (flag, path, fix) = (self.flag, self.path.display(), "free some space, or name another file");
            anyhow!("{flag} {path}: the program ran, but this file could not be written: {error}; {fix}")
        })?;
        self.blank = false;
        Ok(())
    }

    /// Writes in place, since a new file would lose this one's links and permissions.
    fn write(&mut self, contents: &[u8]) -> io::Result<()> {
        let old = self.file.metadata()?;
        if !old.is_file() {
            return self.file.write_all(contents);
        }
        // The part that needs new space goes first, while the old contents can still be kept.
        let (over, beyond) = contents.split_at(old.len().min(contents.len() as u64) as usize);
        if let Err(error) = self.file.write_all_at(beyond, old.len()) {
            return self.file.set_len(old.len()).and(Err(error));
        }
        self.file.write_all_at(over, 0)?;
        self.file.set_len(contents.len() as u64)
    }
}

impl Drop for OutputFile<'_> {
    fn drop(&mut self) {
        // The program may have put something else there, through a mount.
        let untouched = || match (self.file.metadata(), fs::symlink_metadata(self.path)) {
            (Ok(ours), Ok(named)) => (named.dev(), named.ino(), named.len()) == (ours.dev(), ours.ino(), 0),
            _ => false,
        };
        if self.blank && untouched() {
            let _ = fs::remove_file(self.path);
        }
    }
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    identity(left).is_some_and(|left| identity(right) == Some(left))
}
