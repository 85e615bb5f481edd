//! Remembers what a real entry was when a run first opened or changed it.
//!
//! Invariant: a stamp is taken before the run reads the entry, so a change in between counts as a change.

use std::hash::{DefaultHasher, Hasher};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use crate::errno::{Errno, Result};
use crate::host::{self, FileId, HostFile};
use crate::path;
use crate::types::{Kind, Stat};
use crate::upper::Origin;
use crate::vfs::Vfs;

/// A file that changed this recently may change again with no new timestamp. FAT's tick is the longest, at 2 s.
const TICK: Duration = Duration::from_secs(3);
/// How much of such a file is hashed.
const MAX_HASHED: u64 = 16 << 20;
/// Past this many stamps, reading a file takes none. The quota bounds the stamps of changed files.
const MAX_READ_STAMPS: usize = 1_000_000;

/// Saved sessions store it by position.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stamp {
    kind: Kind,
    /// The device, inode and length, and then the times of the last two kinds of change.
    marks: (FileId, u64, [Duration; 2]),
    digest: Option<u64>,
    /// This run took it. One from an earlier cell gives way when the entry is read again.
    #[serde(skip)]
    is_own: bool,
}

fn marks(stat: &Stat) -> (FileId, u64, [Duration; 2]) {
    let distance = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_else(|before| before.duration());
    (host::id(stat), stat.len, [stat.modified, stat.changed].map(distance))
}

impl Stamp {
    pub(crate) fn inherited(&self) -> Self {
        Self { is_own: false, ..self.clone() }
    }

    fn take(folder: &Dir, path: &str) -> Result<Self> {
        let stat = stat(folder, path)?.ok_or(Errno::NoEntry)?;
        let settled = SystemTime::now().duration_since(stat.changed).is_ok_and(|age| age > TICK);
        let digest = (stat.kind == Kind::File && !settled).then(|| digest(folder, path).ok()).flatten();
        Ok(Self { kind: stat.kind, marks: marks(&stat), digest, is_own: true })
    }

    /// Whether the entry at `path`, whose metadata is `now`, is as it was. A directory's entries have their own stamps.
    pub(super) fn holds(&self, folder: &Dir, path: &str, now: &Stat) -> bool {
        match now.kind {
            kind if kind != self.kind => false,
            Kind::Directory => true,
            _ => marks(now) == self.marks && self.digest.is_none_or(|was| digest(folder, path) == Ok(was)),
        }
    }
}

impl Vfs {
    /// Notes that the run is about to read or change an overlay's real entry, if its changes may be committed.
    pub(crate) fn stamp(&mut self, origin: &Origin, changing: bool) {
        let (Some(stamps), Some(folder)) = (&mut self.stamps, self.volumes[origin.volume].folder()) else { return };
        if (changing || stamps.len() < MAX_READ_STAMPS)
            && stamps.get(origin).is_none_or(|stamp| !stamp.is_own && !changing)
            && let Ok(stamp) = Stamp::take(folder, &origin.path)
        {
            stamps.insert(origin.clone(), stamp);
        }
    }
}

/// The metadata at a path within `folder`, if anything is there.
pub(super) fn stat(folder: &Dir, path: &str) -> Result<Option<Stat>> {
    let (parent, name) = path::split(path);
    match host::open_dir(folder, parent) {
        Err(Errno::NoEntry | Errno::NotDirectory) => Ok(None),
        dir => host::stat_at(&dir?, name),
    }
}

fn digest(folder: &Dir, path: &str) -> Result<u64> {
    let file = HostFile::read_only(folder, path)?;
    let (mut hasher, mut buffer, mut offset) = (DefaultHasher::new(), [0; 16 << 10], 0);
    while offset < MAX_HASHED
        && let count @ 1.. = file.read_at(&mut buffer, offset)?
    {
        hasher.write(&buffer[..count]);
        offset += count as u64;
    }
    Ok(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_leaves_the_metadata_alone_is_seen() {
        let real = tempfile::tempdir().unwrap();
        let folder = Dir::open_ambient_dir(real.path(), cap_std::ambient_authority()).unwrap();
        folder.write("f", "one").unwrap();
        // On a starved machine, the file may have aged by now.
        let stamp = std::iter::repeat_with(|| folder.write("f", "one").map(|()| Stamp::take(&folder, "f").unwrap()));
        let stamp = stamp.take(10).map(Result::unwrap).find(|stamp| stamp.digest.is_some()).unwrap();
        let before = stat(&folder, "f").unwrap().unwrap();
        assert!(stamp.holds(&folder, "f", &before));
        folder.write("f", "two").unwrap();
        assert!(!stamp.holds(&folder, "f", &before));
    }
}
