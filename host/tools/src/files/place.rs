//! Finds where a program's path leads within a folder.
//!
//! Invariant: `..` and symlinks are interpreted here, one name at a time, and the system follows neither. cap-std
//! confines each step as well, in case the folder changes meanwhile.

use std::io::{self, ErrorKind};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};
use pysolate_contract::{Failure, FailureKind};
use pysolate_vfs::{Errno, MAX_DEPTH, MAX_NAME, MAX_PATH, MAX_SYMLINKS, Unfinished, finish_commit};

use crate::common::{quoted, refusal};

/// The end of a path.
pub(super) struct Place {
    /// The last directory on the way that exists.
    pub dir: Dir,
    /// The names that lead to `dir`, none of them a symlink.
    pub above: Vec<String>,
    pub end: End,
}

pub(super) enum End {
    /// The path names `dir` itself.
    Directory,
    /// An entry of `dir` that is neither a directory nor a symlink.
    Entry(String, Metadata),
    /// These names, each inside the one before, are not in `dir`. There is at least one.
    Missing(Vec<String>),
}

/// Why a path cannot be used.
pub(super) enum Problem {
    Malformed,
    Outside,
    IsDirectory,
    Special,
    Unfinished(Unfinished),
    Io(io::Error),
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<ErrorKind> for Problem {
    fn from(kind: ErrorKind) -> Self {
        Self::Io(kind.into())
    }
}

impl From<rustix::io::Errno> for Problem {
    fn from(error: rustix::io::Errno) -> Self {
        Self::Io(error.into())
    }
}

impl Problem {
    pub fn at(self, path: &str) -> Failure {
        let limits = format!("keep it to {MAX_PATH} bytes and {MAX_DEPTH} names of {MAX_NAME} bytes, with no NUL");
        let (reason, problem) = match self {
            Self::Malformed => ("bad-path", format!("is not a usable path; {limits}")),
            Self::Outside => ("outside", "is absolute or leads out of the folder; give a path inside it".into()),
            Self::IsDirectory => ("is-directory", "is a directory; name a file in it".into()),
            Self::Special => ("special", "is a FIFO, socket or device; name a regular file".into()),
            Self::Unfinished(cause) => {
                return Failure::new(FailureKind::Transient, format!("cannot use the folder: {cause}"));
            }
            Self::Io(error) => match error.kind() {
                ErrorKind::NotFound => ("not-found", "does not exist; list shows what does".into()),
                ErrorKind::NotADirectory => ("not-directory", "uses a file as a directory; check the path".into()),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    ("denied", "is closed to this by its permissions; ask the operator".into())
                }
                _ => {
                    let message = format!("{} cannot be used: {}; ask the operator", quoted(path), Errno::from(error));
                    return Failure::new(FailureKind::Transient, message);
                }
            },
        };
        refusal(reason, format!("{} {problem}", quoted(path)))
    }
}

pub(super) fn find(folder: &Dir, path: &str) -> Result<Place, Problem> {
    if path.len() > MAX_PATH || path.contains('\0') {
        return Err(Problem::Malformed);
    }
    finish_commit(folder).map_err(Problem::Unfinished)?;
    let (mut dir, mut above, mut pending, mut links) = (folder.try_clone()?, Vec::new(), Vec::new(), 0);
    queue(&mut pending, path)?;
    while let Some(name) = pending.pop() {
        if name == ".." {
            above.pop().ok_or(Problem::Outside)?;
            dir = folder.open_dir(format!("./{}", above.join("/")))?;
            continue;
        }
        match dir.symlink_metadata(&name) {
            Ok(found) if found.is_symlink() => {
                links += 1;
                if links > MAX_SYMLINKS {
                    return Err(rustix::io::Errno::LOOP.into());
                }
                queue(&mut pending, dir.read_link_contents(&name)?.to_str().ok_or(Problem::Malformed)?)?;
            }
            Ok(found) if found.is_dir() && above.len() < MAX_DEPTH => {
                dir = dir.open_dir_nofollow(&name)?;
                above.push(name);
            }
            Ok(found) if found.is_dir() => return Err(Problem::Malformed),
            Ok(found) if pending.is_empty() => return Ok(Place { dir, above, end: End::Entry(name, found) }),
            Ok(_) => return Err(ErrorKind::NotADirectory.into()),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            Err(error) if pending.iter().any(|name| name == "..") => return Err(error.into()),
            Err(_) if above.len() + pending.len() >= MAX_DEPTH => return Err(Problem::Malformed),
            Err(_) => {
                let missing = [name].into_iter().chain(pending.into_iter().rev()).collect();
                return Ok(Place { dir, above, end: End::Missing(missing) });
            }
        }
    }
    Ok(Place { dir, above, end: End::Directory })
}

/// Puts a relative path's names on the stack, so that its first is on top.
fn queue(pending: &mut Vec<String>, path: &str) -> Result<(), Problem> {
    if path.starts_with('/') {
        return Err(Problem::Outside);
    }
    if path.split('/').any(|name| name.len() > MAX_NAME) {
        return Err(Problem::Malformed);
    }
    pending.extend(path.rsplit('/').filter(|name| !matches!(*name, "" | ".")).map(str::to_owned));
    Ok(())
}
