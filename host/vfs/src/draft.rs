//! A file that is written in full before it takes its name in a real folder.
//!
//! Invariant: the final name shows the old file or the whole new one, never a part. Dropping a draft leaves nothing.

use std::fs::{File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::sync::Arc;

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{AtFlags, OFlags, XattrFlags, fgetxattr, flistxattr, fsetxattr, linkat};

use crate::host::HostFile;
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

/// What a file passes on to the one that replaces it.
#[derive(Debug)]
pub struct Likeness {
    metadata: Metadata,
    /// Its extended attributes, among which are its access control lists.
    attributes: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Likeness {
    /// That of the entry `name` in `dir`.
    pub fn of(dir: &Dir, name: &str) -> io::Result<Self> {
        let metadata = dir.symlink_metadata(name)?;
        match metadata.is_file().then(|| HostFile::open(dir, name, OFlags::RDONLY)) {
            Some(Ok(opened)) => Self::of_file(&opened.file),
            _ => Ok(Self { metadata, attributes: Vec::new() }),
        }
    }

    fn of_file(file: &File) -> io::Result<Self> {
        /// The most that Linux allows for the list of names, and for one value.
        const ROOM: usize = 64 << 10;
        let (mut names, mut value, mut attributes) = (vec![0; ROOM], vec![0; ROOM], Vec::new());
        // A file system may have no such attributes at all.
        let length = flistxattr(file, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|byte| *byte == 0) {
            // Like the set-id bits, capabilities are for the old contents.
            if !name.is_empty() && name != b"security.capability" {
                let length = fgetxattr(file, name, &mut value[..])?;
                attributes.push((name.to_vec(), value[..length].to_vec()));
            }
        }
        Ok(Self { metadata: Metadata::from_file(file)?, attributes })
    }
}

impl Draft {
    /// Writes a draft that no listing shows and that the system frees if this process dies, in the directory `at`
    /// within `folder`. Gives `None`, with nothing read, where such a file cannot be made.
    pub fn unnamed(folder: &Arc<Dir>, at: &str, contents: &mut impl Read) -> io::Result<Option<Self>> {
        let Some(mut file) = nameless::create(&open(folder, at)?) else { return Ok(None) };
        io::copy(contents, &mut file)?;
        Ok(Some(Self { folder: folder.clone(), at: at.to_owned(), file: Some(file), name: None }))
    }

    /// Writes a draft, under a temporary name if it must have one. It takes after `like`, as by [`Self::inherit`].
    pub fn new(folder: &Arc<Dir>, at: &str, contents: &mut impl Read, like: Option<&Likeness>) -> io::Result<Self> {
        let draft = match Self::unnamed(folder, at, contents)? {
            Some(draft) => draft,
            None => Self::named(folder, &temporary_path(at), contents, like.map_or(0o666, |_| 0o600))?,
        };
        like.map_or(Ok(()), |like| draft.inherit(like))?;
        Ok(draft)
    }

    /// Writes a draft at a temporary path within `folder`.
    pub(crate) fn named(folder: &Arc<Dir>, path: &str, contents: &mut impl Read, mode: u32) -> io::Result<Self> {
        let file = folder.open_with(path, OpenOptions::new().write(true).create_new(true).mode(mode))?.into_std();
        let mut draft =
            Self { folder: folder.clone(), at: path::split(path).0.into(), file: None, name: Some(path.into()) };
        io::copy(contents, draft.file.insert(file))?;
        Ok(draft)
    }

    /// Takes another file's extended attributes and permissions, without set-id bits, and its owner, group and
    /// security labels as far as this user may.
    pub fn inherit(&self, like: &Likeness) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        for (name, value) in &like.attributes {
            let set = fsetxattr(file, &name[..], value, XattrFlags::empty());
            set.or_else(|error| if name.starts_with(b"security.") { Ok(()) } else { Err(error) })?;
        }
        let _ = fchown(file, None, Some(like.metadata.gid()));
        self.set_mode(like.metadata.mode())?;
        let _ = fchown(file, Some(like.metadata.uid()), None);
        Ok(())
    }

    pub(crate) fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| file.set_permissions(Permissions::from_mode(mode & 0o777)))
    }

    /// Waits until the contents are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), File::sync_all)
    }

    /// Gives it a temporary name.
    fn park(&mut self) -> io::Result<()> {
        let (Some(file), None) = (&mut self.file, &self.name) else { return Ok(()) };
        let path = temporary_path(&self.at);
        if nameless::link(file, &open(&self.folder, &self.at)?, path::split(&path).1).is_ok() {
            self.name = Some(path);
            return Ok(());
        }
        file.rewind()?;
        let copy = Self::named(&self.folder, &path, file, 0o600)?;
        copy.inherit(&Likeness::of_file(file)?)?;
        copy.sync()?;
        *self = copy;
        Ok(())
    }

    /// Makes it `name` in `dir`, in one step, in place of any file of that name.
    pub fn publish(mut self, dir: &Dir, name: &str) -> io::Result<()> {
        if let (Some(file), None) = (&self.file, &self.name)
            && nameless::link(file, dir, name).is_ok()
        {
            return Ok(());
        }
        self.park()?;
        self.folder.rename(self.name.as_ref().ok_or(io::ErrorKind::NotFound)?, dir, name)?;
        self.keep();
        Ok(())
    }

    /// Leaves its temporary name alone.
    pub(crate) fn keep(mut self) {
        self.name = None;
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

/// A new name in the directory `at`.
pub(crate) fn temporary_path(at: &str) -> String {
    path::join(at, &format!(".pysolate-{:016x}.tmp", RandomState::new().hash_one(())))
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
        let draft = |text: &str| Draft::named(&folder, &temporary_path(""), &mut text.as_bytes(), 0o666).unwrap();
        drop(draft("dropped"));
        assert_eq!(folder.entries().unwrap().count(), 0);
        draft("first").publish(&folder, "f").unwrap();
        draft("second").publish(&folder, "f").unwrap();
        assert_eq!((folder.read_to_string("f").unwrap(), folder.entries().unwrap().count()), ("second".into(), 1));
    }
}
