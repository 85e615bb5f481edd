//! The files that a run writes as it ends.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

/// A file to write after the run. What it held is kept until then.
pub struct Sheet<'a> {
    file: File,
    flag: &'a str,
    path: &'a Path,
}

impl<'a> Sheet<'a> {
    /// Opens the file of each flag that names one. None may be another's, or one that the run reads.
    pub fn open_all<const N: usize>(
        flags: [(&'a str, &'a Option<PathBuf>); N],
        read: &[&PathBuf],
    ) -> Result<[Option<Self>; N]> {
        let mut sheets = [const { None::<Self> }; N];
        for (index, (flag, path)) in flags.into_iter().enumerate() {
            let Some(path) = path else { continue };
            let shown = path.display();
            ensure!(
                !read.iter().any(|read| is_same_file(read, path)),
                "{flag} {shown}: that would overwrite the program or a file that it is run with; name another file"
            );
            if let Some(other) = sheets.iter().flatten().find(|other| is_same_file(other.path, path)) {
                bail!("{} and {flag} both name {shown}; give each its own file", other.flag);
            }
            let file = File::options().write(true).create(true).truncate(false).open(path);
            let mend = "name a file in a folder that exists and is writable";
            sheets[index] =
                Some(Self { file: file.map_err(|error| anyhow!("{flag} {shown}: {error}; {mend}"))?, flag, path });
        }
        Ok(sheets)
    }

    pub fn fill(mut self, contents: impl AsRef<[u8]>) -> Result<()> {
        let mut write = || {
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
                self.file.rewind()?;
            }
            self.file.write_all(contents.as_ref())
        };
        write().with_context(|| format!("{}: the program ran, but this file could not be written", self.path.display()))
    }
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    identity(left).is_some_and(|left| identity(right) == Some(left))
}
