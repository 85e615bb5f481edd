//! The file system's metadata and errors in WASI's terms, and WASI's flags and times in its own.

use std::time::{Duration, SystemTime};

use pysolate_vfs::{Errno, Kind, Stat};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp, PathFlags,
};

const DEVICE_STAT: DescriptorStat = DescriptorStat {
    type_: DescriptorType::CharacterDevice,
    link_count: 1,
    size: 0,
    data_access_timestamp: None,
    data_modification_timestamp: None,
    status_change_timestamp: None,
};

pub(super) fn follows(lookup: PathFlags) -> bool {
    lookup.contains(PathFlags::SYMLINK_FOLLOW)
}

pub(super) fn kind(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Directory => DescriptorType::Directory,
        Kind::Symlink => DescriptorType::SymbolicLink,
        _ => DescriptorType::Unknown,
    }
}

pub(super) fn time(timestamp: NewTimestamp) -> Result<Option<SystemTime>, Errno> {
    match timestamp {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => {
            let since = Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds.into()));
            SystemTime::UNIX_EPOCH.checked_add(since).map(Some).ok_or(Errno::Invalid)
        }
    }
}

/// Only a device has no metadata.
pub(super) fn describe(stat: Option<Stat>) -> DescriptorStat {
    let Some(stat) = stat else { return DEVICE_STAT };
    let datetime = |time: SystemTime| {
        let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Some(Datetime { seconds: since.as_secs(), nanoseconds: since.subsec_nanos() })
    };
    DescriptorStat {
        type_: kind(stat.kind),
        // WASI has no place for a mode. The guest's libc is fixed to take it from here.
        link_count: stat.links.min(u32::MAX.into()) | u64::from(stat.mode) << 32,
        size: stat.len,
        data_access_timestamp: datetime(stat.accessed),
        data_modification_timestamp: datetime(stat.modified),
        status_change_timestamp: datetime(stat.changed),
    }
}

/// libc takes `lower` as the inode number and has no device, so that half must tell devices apart too.
pub(crate) fn identity(stat: Option<Stat>) -> MetadataHashValue {
    let Some(stat) = stat else { return MetadataHashValue { lower: u64::MAX, upper: u64::MAX } };
    MetadataHashValue { lower: stat.inode ^ stat.device.wrapping_mul(0x9e37_79b9_7f4a_7c15), upper: stat.device }
}

pub(super) fn code(errno: Errno) -> ErrorCode {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match errno {
                $(Errno::$name => ErrorCode::$name,)*
                // WASI 0.2 has no EMFILE.
                Errno::TooManyOpenFiles => ErrorCode::InsufficientMemory,
            }
        };
    }
    same_names!(
        Access BadDescriptor Busy CrossDevice Exist FileTooLarge IllegalByteSequence InsufficientMemory
        InsufficientSpace Invalid Io IsDirectory Loop NameTooLong NoEntry NotDirectory NotEmpty NotPermitted Quota
        ReadOnly TooManyLinks Unsupported
    )
}
