//! Why a file operation failed, in the guest's terms.
//!
//! Invariant: an error carries no Host path or message, and is the one Linux gives, on macOS too.
//! Recordings store these by position, so a change to a field or a variant needs a new recording format.

use std::io;

use rustix::io::Errno as Os;
use serde::{Deserialize, Serialize};

macro_rules! errors {
    ($($case:ident $name:literal $($os:ident)|+ $text:literal)*) => {
        /// A failed operation. Cases are named after `wasi:filesystem`'s `error-code`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
        pub enum Errno {
            $(#[doc = $name] #[error($text)] $case,)*
        }

        impl Errno {
            /// Its name in C.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }

        impl From<io::Error> for Errno {
            fn from(error: io::Error) -> Self {
                match Os::from_io_error(&error) {
                    $(Some($(Os::$os)|+) => Self::$case,)*
                    // cap-std reports a path that leaves its `Dir` with no OS code.
                    None if error.kind() == io::ErrorKind::PermissionDenied => Self::Access,
                    _ => Self::Io,
                }
            }
        }
    };
}

errors! {
    Access              "EACCES"       ACCESS        "permission denied"
    BadDescriptor       "EBADF"        BADF          "bad file descriptor"
    Busy                "EBUSY"        BUSY | TXTBSY "device or resource busy"
    CrossDevice         "EXDEV"        XDEV          "invalid cross-device link"
    Exist               "EEXIST"       EXIST         "file exists"
    FileTooLarge        "EFBIG"        FBIG          "file too large"
    IllegalByteSequence "EILSEQ"       ILSEQ         "name is not valid UTF-8"
    InsufficientMemory  "ENOMEM"       NOMEM         "cannot allocate memory"
    InsufficientSpace   "ENOSPC"       NOSPC         "no space left on device"
    Invalid             "EINVAL"       INVAL         "invalid argument"
    Io                  "EIO"          IO            "input/output error"
    IsDirectory         "EISDIR"       ISDIR         "is a directory"
    Loop                "ELOOP"        LOOP          "too many levels of symbolic links"
    NameTooLong         "ENAMETOOLONG" NAMETOOLONG   "file name too long"
    NoEntry             "ENOENT"       NOENT         "no such file or directory"
    NotDirectory        "ENOTDIR"      NOTDIR        "not a directory"
    NotEmpty            "ENOTEMPTY"    NOTEMPTY      "directory not empty"
    NotPermitted        "EPERM"        PERM          "operation not permitted"
    Quota               "EDQUOT"       DQUOT         "disk quota exceeded"
    ReadOnly            "EROFS"        ROFS          "read-only file system"
    TooManyLinks        "EMLINK"       MLINK         "too many links"
    TooManyOpenFiles    "EMFILE"       MFILE | NFILE "too many open files"
    Unsupported         "ENOTSUP"      NOTSUP        "operation not supported"
}

pub(crate) type Result<T, E = Errno> = std::result::Result<T, E>;
