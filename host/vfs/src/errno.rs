//! Why a file operation failed, in the guest's terms.
//!
//! Invariant: an error carries no Host path or message, and is the one Linux gives, on macOS too.
//! Recordings store these by position, so a change to a field or a variant needs a new recording format.

use std::io;

use rustix::io::Errno as Os;
use serde::{Deserialize, Serialize};

/// A failed operation. Cases are named after `wasi:filesystem`'s `error-code`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
pub enum Errno {
    /// `EACCES`. Also the answer to opening a FIFO, socket or device.
    #[error("permission denied")]
    Access,
    /// `EBADF`
    #[error("bad file descriptor")]
    BadDescriptor,
    /// `EBUSY`
    #[error("device or resource busy")]
    Busy,
    /// `EXDEV`
    #[error("invalid cross-device link")]
    CrossDevice,
    /// `EEXIST`
    #[error("file exists")]
    Exist,
    /// `EFBIG`
    #[error("file too large")]
    FileTooLarge,
    /// `EILSEQ`
    #[error("name is not valid UTF-8")]
    IllegalByteSequence,
    /// `ENOMEM`
    #[error("cannot allocate memory")]
    InsufficientMemory,
    /// `ENOSPC`. Also the answer once the run's quota of bytes or entries is spent.
    #[error("no space left on device")]
    InsufficientSpace,
    /// `EINVAL`
    #[error("invalid argument")]
    Invalid,
    /// `EIO`, and any Host error with no case of its own.
    #[error("input/output error")]
    Io,
    /// `EISDIR`
    #[error("is a directory")]
    IsDirectory,
    /// `ELOOP`
    #[error("too many levels of symbolic links")]
    Loop,
    /// `ENAMETOOLONG`
    #[error("file name too long")]
    NameTooLong,
    /// `ENOENT`
    #[error("no such file or directory")]
    NoEntry,
    /// `ENOTDIR`
    #[error("not a directory")]
    NotDirectory,
    /// `ENOTEMPTY`
    #[error("directory not empty")]
    NotEmpty,
    /// `EPERM`
    #[error("operation not permitted")]
    NotPermitted,
    /// `EDQUOT`, from the Host's own file system.
    #[error("disk quota exceeded")]
    Quota,
    /// `EROFS`
    #[error("read-only file system")]
    ReadOnly,
    /// `EMLINK`
    #[error("too many links")]
    TooManyLinks,
    /// `EMFILE`. The one case that `wasi:filesystem` 0.2 has no code for.
    #[error("too many open files")]
    TooManyOpenFiles,
    /// `ENOTSUP`
    #[error("operation not supported")]
    Unsupported,
}

impl Errno {
    /// Its name in C.
    pub fn name(self) -> &'static str {
        const NAMES: &str = "EACCES EBADF EBUSY EXDEV EEXIST EFBIG EILSEQ ENOMEM ENOSPC EINVAL EIO EISDIR ELOOP \
            ENAMETOOLONG ENOENT ENOTDIR ENOTEMPTY EPERM EDQUOT EROFS EMLINK EMFILE ENOTSUP";
        NAMES.split(' ').nth(self as usize).unwrap_or("EIO")
    }
}

pub(crate) type Result<T, E = Errno> = std::result::Result<T, E>;

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        match Os::from_io_error(&error) {
            Some(Os::ACCESS) => Self::Access,
            Some(Os::BADF) => Self::BadDescriptor,
            Some(Os::BUSY | Os::TXTBSY) => Self::Busy,
            Some(Os::XDEV) => Self::CrossDevice,
            Some(Os::EXIST) => Self::Exist,
            Some(Os::FBIG) => Self::FileTooLarge,
            Some(Os::ILSEQ) => Self::IllegalByteSequence,
            Some(Os::NOMEM) => Self::InsufficientMemory,
            Some(Os::NOSPC) => Self::InsufficientSpace,
            Some(Os::INVAL) => Self::Invalid,
            Some(Os::ISDIR) => Self::IsDirectory,
            Some(Os::LOOP) => Self::Loop,
            Some(Os::NAMETOOLONG) => Self::NameTooLong,
            Some(Os::NOENT) => Self::NoEntry,
            Some(Os::NOTDIR) => Self::NotDirectory,
            Some(Os::NOTEMPTY) => Self::NotEmpty,
            Some(Os::PERM) => Self::NotPermitted,
            Some(Os::DQUOT) => Self::Quota,
            Some(Os::ROFS) => Self::ReadOnly,
            Some(Os::MLINK) => Self::TooManyLinks,
            Some(Os::MFILE | Os::NFILE) => Self::TooManyOpenFiles,
            Some(Os::NOTSUP) => Self::Unsupported,
            // cap-std reports a path that leaves its `Dir` with no OS code.
            None if error.kind() == io::ErrorKind::PermissionDenied => Self::Access,
            _ => Self::Io,
        }
    }
}
