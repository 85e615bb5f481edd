//! Opens, lists and stats the entries of real folders.
//!
//! Invariant: a `name` here is one component, never followed if it is a symlink, and nothing waits on a FIFO,
//! socket or device.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::fs::{Dir, FileType, Metadata, MetadataExt};
use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps};

use crate::errno::{Errno, Result};
use crate::types::{DirEntry, Kind, Stat};

/// A real file's device and inode.
pub(crate) type FileId = (u64, u64);

pub(crate) fn id(stat: &Stat) -> FileId {
    (stat.device, stat.inode)
}

/// An open regular file.
pub(crate) struct HostFile {
    pub(crate) file: File,
    pub(crate) id: FileId,
    appending: bool,
}

impl HostFile {
    pub(crate) fn open(dir: &Dir, name: &str, flags: OFlags) -> Result<Self> {
        Self::open_with_mode(dir, name, flags, 0o666)
    }

    /// `mode` is for a file that this creates.
    pub(crate) fn open_with_mode(dir: &Dir, name: &str, flags: OFlags, mode: u32) -> Result<Self> {
        // Callers have seen a regular file, but the name may have been replaced since.
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(dir, name, flags, Mode::from_raw_mode(mode as _)).map_err(os)?);
        let stat = convert(&Metadata::from_file(&file)?);
        if stat.kind != Kind::File {
            return Err(Errno::Access);
        }
        Ok(Self { file, id: id(&stat), appending: false })
    }

    /// Opens a file by its path within `folder`.
    pub(crate) fn read_only(folder: &Dir, path: &str) -> Result<Self> {
        let (parent, name) = crate::path::split(path);
        Self::open(&open_dir(folder, parent)?, name, OFlags::RDONLY)
    }

    pub(crate) fn stat(&self) -> Result<Stat> {
        Ok(convert(&Metadata::from_file(&self.file)?))
    }

    /// Fills `buffer`, or as much of it as lies before the end of the file.
    pub(crate) fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(filled)
    }

    /// Writes at `offset`, or appends with `O_APPEND`, so that concurrent appenders keep each other's data.
    pub(crate) fn write(&mut self, data: &[u8], offset: Option<u64>) -> Result<()> {
        if self.appending != offset.is_none() {
            let append = if offset.is_none() { OFlags::APPEND } else { OFlags::empty() };
            rustix::fs::fcntl_setfl(&self.file, OFlags::NONBLOCK | append).map_err(os)?;
            self.appending = offset.is_none();
        }
        match offset {
            Some(offset) => Ok(self.file.write_all_at(data, offset)?),
            None => Ok(io::Write::write_all(&mut self.file, data)?),
        }
    }

    pub(crate) fn set_times(&self, accessed: Option<SystemTime>, modified: Option<SystemTime>) -> Result<()> {
        rustix::fs::futimens(&self.file, &timestamps(accessed, modified)?).map_err(os)
    }
}

pub(crate) fn stat_dir(dir: &Dir) -> Result<Stat> {
    Ok(convert(&dir.dir_metadata()?))
}

pub(crate) fn stat_at(dir: &Dir, name: &str) -> Result<Option<Stat>> {
    match dir.symlink_metadata(name) {
        Ok(metadata) => Ok(Some(convert(&metadata))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Opens a directory by its path within `folder`. cap-std confines the path.
pub(crate) fn open_dir(folder: &Dir, path: &str) -> Result<Dir> {
    Ok(folder.open_dir(if path.is_empty() { "." } else { path })?)
}

pub(crate) fn read_link(dir: &Dir, name: &str) -> Result<String> {
    dir.read_link_contents(name)?.into_os_string().into_string().map_err(|_| Errno::IllegalByteSequence)
}

/// The entries of `dir`, unsorted. `None` stands for one whose name is not UTF-8, which WASI cannot express.
pub(crate) fn entries(dir: &Dir) -> Result<impl Iterator<Item = Result<Option<DirEntry>>>> {
    Ok(dir.entries()?.map(|entry| {
        let entry = entry?;
        let Ok(name) = entry.file_name().into_string() else { return Ok(None) };
        let kind = match kind(entry.file_type()?) {
            // Some file systems list no types.
            Kind::Other => stat_at(dir, &name)?.map_or(Kind::Other, |stat| stat.kind),
            kind => kind,
        };
        Ok(Some(DirEntry { name, kind }))
    }))
}

pub(crate) fn sync_dir(dir: &Dir) -> Result<()> {
    // A `Dir` may be an `O_PATH` descriptor, which cannot be synced.
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    rustix::fs::fsync(rustix::fs::openat(dir, ".", flags, Mode::empty()).map_err(os)?).map_err(os)
}

pub(crate) fn set_times_at(
    dir: &Dir,
    name: &str,
    accessed: Option<SystemTime>,
    modified: Option<SystemTime>,
) -> Result<()> {
    rustix::fs::utimensat(dir, name, &timestamps(accessed, modified)?, AtFlags::SYMLINK_NOFOLLOW).map_err(os)
}

/// `chmod`, by a path within `dir`. A directory keeps its set-group-id and sticky bits, and nothing gains any.
pub(crate) fn set_mode_at(dir: &Dir, path: &str, mode: u32) -> Result<()> {
    let found = dir.symlink_metadata(path)?;
    if !found.is_dir() && !found.is_file() {
        return Err(Errno::Unsupported);
    }
    let kept = if found.is_dir() { found.mode() & 0o3000 } else { 0 };
    Ok(dir.set_permissions(path, cap_std::fs::Permissions::from_std(Permissions::from_mode(mode & 0o777 | kept)))?)
}

fn os(error: rustix::io::Errno) -> Errno {
    io::Error::from(error).into()
}

fn kind(file_type: FileType) -> Kind {
    match file_type {
        _ if file_type.is_file() => Kind::File,
        _ if file_type.is_dir() => Kind::Directory,
        _ if file_type.is_symlink() => Kind::Symlink,
        _ => Kind::Other,
    }
}

fn convert(metadata: &Metadata) -> Stat {
    let time = |time: io::Result<cap_std::time::SystemTime>| time.map_or(UNIX_EPOCH, |time| time.into_std());
    let changed = u64::try_from(metadata.ctime()).ok().and_then(|seconds| {
        UNIX_EPOCH.checked_add(Duration::new(seconds, u32::try_from(metadata.ctime_nsec()).unwrap_or(0)))
    });
    Stat {
        kind: kind(metadata.file_type()),
        len: metadata.len(),
        links: metadata.nlink(),
        device: metadata.dev(),
        inode: metadata.ino(),
        accessed: time(metadata.accessed()),
        modified: time(metadata.modified()),
        changed: changed.unwrap_or(UNIX_EPOCH),
        mode: metadata.mode() & 0o777,
    }
}

fn timestamps(accessed: Option<SystemTime>, modified: Option<SystemTime>) -> Result<Timestamps> {
    let timespec = |time: Option<SystemTime>| {
        let Some(time) = time else { return Some(Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT }) };
        match time.duration_since(UNIX_EPOCH) {
            Ok(after) => Timespec::try_from(after).ok(),
            Err(before) => {
                let time = Timespec::default().checked_sub(Timespec::try_from(before.duration()).ok()?)?;
                // cap-std overflows when it reads the earliest second back.
                (time.tv_sec > i64::MIN).then_some(time)
            }
        }
    };
    Ok(Timestamps {
        last_access: timespec(accessed).ok_or(Errno::Invalid)?,
        last_modification: timespec(modified).ok_or(Errno::Invalid)?,
    })
}
