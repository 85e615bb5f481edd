//! Tells whether a file of native code is as it was written. It ends in the BLAKE3 digest of the rest.
//!
//! Hashing takes longer than a short run, so a file that passes has the time of that check put in its modification
//! time. Any later change moves its status-change time past that, which nobody can set back.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The time of a check is stored this much earlier, so that a write does not look like one.
const SHIFT: Duration = Duration::from_secs(1 << 29);
/// Storing that time is itself a change, which may take this long.
const SLACK: Duration = Duration::from_millis(1);
/// A failing disk changes no time, so a check is trusted only for this long.
const LIFE: Duration = Duration::from_secs(24 * 3600);

pub(super) fn is_intact(file: &File, metadata: &Metadata) -> bool {
    if is_checked(metadata) == Some(true) {
        return true;
    }
    let intact = matches_digest(file, metadata.len()).unwrap_or(false);
    if intact {
        // Where it cannot be stored, the file is hashed each time.
        let _ = file.set_modified(SystemTime::now() + SLACK - SHIFT);
    }
    intact
}

fn is_checked(metadata: &Metadata) -> Option<bool> {
    let checked = metadata.modified().ok()?.checked_add(SHIFT)?;
    let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    Some(UNIX_EPOCH.checked_add(changed)? <= checked && checked.elapsed().ok()? < LIFE)
}

fn matches_digest(mut file: &File, length: u64) -> io::Result<bool> {
    let (mut hasher, mut digest) = (blake3::Hasher::new(), [0; blake3::OUT_LEN]);
    hasher.update_reader(file.take(length.saturating_sub(digest.len() as u64)))?;
    file.read_exact(&mut digest)?;
    Ok(hasher.finalize() == digest)
}
