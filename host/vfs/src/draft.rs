//! A file that is written in full before it takes its name in a real folder.
//!
//! Invariant: the final name shows the old file or the whole new one, never a part. Dropping a draft leaves nothing.

use std::fs::{File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::sync::Arc;

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{AtFlags, linkat};

use crate::path;

/// New contents that wait in a real folder. Until it is published, a draft has no name, or else a temporary one.
#[derive(Debug)]
pub struct Draft {
    folder: Arc<Dir>,
    /// The directory that holds it, as a path within `folder`.
    at: String,
    file: Option<File>,
    /// Its temporary path within `folder`.
    name: Option<String>,
}

impl Draft {
    /// Writes a draft that no listing shows and that the system frees if this process dies, in the directory `at`
    /// within `folder`. Gives `None`, with nothing read, where such a file cannot be made.
    pub fn unnamed(folder: &Arc<Dir>, at: &str, contents: &mut impl Read) -> io::Result<Option<Self>> {
        let Some(mut file) = nameless::create(&open(folder, at)?) else { return Ok(None) };
        io::copy(contents, &mut file)?;
        Ok(Some(Self { folder: folder.clone(), at: at.to_owned(), file: Some(file), name: None }))
    }

    /// Writes a draft, under a temporary name if it must have one. It takes `like`'s permissions, as [`Self::inherit`].
    pub fn new(folder: &Arc<Dir>, at: &str, contents: &mut impl Read, like: Option<&Metadata>) -> io::Result<Self> {
        let draft = match Self::unnamed(folder, at, contents)? {
            Some(draft) => draft,
            None => Self::named(folder, at, contents, like.map_or(0o666, |_| 0o600))?,
        };
        like.map_or(Ok(()), |like| draft.inherit(like))?;
        Ok(draft)
    }

    /// Gives the entry at `source` a second, temporary name. It copies nothing.
    pub(crate) fn linked(folder: &Arc<Dir>, at: &str, source: &str) -> io::Result<Self> {
        let ((from, old), new) = (path::split(source), temporary_name());
        linkat(open(folder, from)?, old, open(folder, at)?, &new, AtFlags::empty())?;
        Ok(Self { folder: folder.clone(), at: at.to_owned(), file: None, name: Some(path::join(at, &new)) })
    }

    fn named(folder: &Arc<Dir>, at: &str, contents: &mut impl Read, mode: u32) -> io::Result<Self> {
        let name = path::join(at, &temporary_name());
        let file = folder.open_with(&name, OpenOptions::new().write(true).create_new(true).mode(mode))?.into_std();
        let mut draft = Self { folder: folder.clone(), at: at.to_owned(), file: None, name: Some(name) };
        io::copy(contents, draft.file.insert(file))?;
        Ok(draft)
    }

    /// Takes another file's permissions, without set-id bits, and its owner and group as far as this user may.
    pub fn inherit(&self, like: &Metadata) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let _ = fchown(file, None, Some(like.gid()));
        file.set_permissions(Permissions::from_mode(like.mode() & 0o777))?;
        let _ = fchown(file, Some(like.uid()), None);
        Ok(())
    }

    /// Waits until the contents are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), File::sync_all)
    }

    /// Gives it a temporary name, so that it holds no descriptor.
    pub(crate) fn park(&mut self) -> io::Result<()> {
        if let (Some(file), None) = (&mut self.file, &self.name) {
            let name = temporary_name();
            if nameless::link(file, &open(&self.folder, &self.at)?, &name).is_ok() {
                self.name = Some(path::join(&self.at, &name));
            } else {
                file.rewind()?;
                let copy = Self::named(&self.folder, &self.at, file, 0o600)?;
                copy.inherit(&Metadata::from_file(file)?)?;
                copy.sync()?;
                *self = copy;
            }
        }
        self.file = None;
        Ok(())
    }

    /// Makes it `name` in `dir`, in one step. Without `replace`, it fails if the name is taken.
    pub fn publish(&mut self, dir: &Dir, name: &str, replace: bool) -> io::Result<()> {
        if let (Some(file), None) = (&self.file, &self.name) {
            match nameless::link(file, dir, name) {
                Ok(()) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !replace => return Err(error),
                Err(_) => self.park()?,
            }
        }
        let temporary = self.name.as_ref().ok_or(io::ErrorKind::NotFound)?;
        if !replace && dir.symlink_metadata(name).is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        // The temporary name is left for `drop`: renaming one link of a file onto another removes neither.
        self.folder.rename(temporary, dir, name)
    }

    /// Leaves it under its temporary name, and gives that.
    pub(crate) fn keep(mut self) -> Option<String> {
        self.name.take()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = self.folder.remove_file(name);
        }
    }
}

fn open(folder: &Dir, at: &str) -> io::Result<Dir> {
    folder.open_dir(if at.is_empty() { "." } else { at })
}

fn temporary_name() -> String {
    format!(".pysolate-{:016x}.tmp", RandomState::new().hash_one(()))
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{CWD, Mode, OFlags, openat};

    use super::*;

    pub fn create(dir: &Dir) -> Option<File> {
        openat(dir, ".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from(0o666)).ok().map(File::from)
    }

    pub fn link(file: &File, dir: &Dir, name: &str) -> io::Result<()> {
        match linkat(file, "", dir, name, AtFlags::EMPTY_PATH) {
            // Older kernels keep that flag for privileged processes.
            Err(rustix::io::Errno::NOENT) => {
                Ok(linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), dir, name, AtFlags::SYMLINK_FOLLOW)?)
            }
            linked => Ok(linked?),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::*;

    pub fn create(_: &Dir) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Dir, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_must_have_a_name_also_leaves_nothing_behind() {
        let real = tempfile::tempdir().unwrap();
        let folder = Arc::new(Dir::open_ambient_dir(real.path(), cap_std::ambient_authority()).unwrap());
        let draft = |text: &str| Draft::named(&folder, "", &mut text.as_bytes(), 0o666).unwrap();
        drop(draft("dropped"));
        assert_eq!(folder.entries().unwrap().count(), 0);
        draft("first").publish(&folder, "f", false).unwrap();
        assert_eq!(draft("second").publish(&folder, "f", false).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(folder.read_to_string("f").unwrap(), "first");
        draft("third").publish(&folder, "f", true).unwrap();
        assert_eq!((folder.read_to_string("f").unwrap(), folder.entries().unwrap().count()), ("third".into(), 1));
    }
}
