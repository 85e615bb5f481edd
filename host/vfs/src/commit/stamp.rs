//! Remembers what a real entry was when a run first opened or changed it.
//!
//! Invariant: a stamp is taken before the run reads the entry, so a change in between counts as a change.

use std::hash::{DefaultHasher, Hasher};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;

use crate::errno::{Errno, Result};
use crate::host::{self, HostFile};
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

pub(crate) struct Stamp {
    stat: Stat,
    digest: Option<u64>,
}

impl Stamp {
    fn take(folder: &Dir, path: &str) -> Result<Self> {
        let stat = stat(folder, path)?.ok_or(Errno::NoEntry)?;
        let settled = SystemTime::now().duration_since(stat.changed).is_ok_and(|age| age > TICK);
        Ok(Self { stat, digest: (stat.kind == Kind::File && !settled).then(|| digest(folder, path).ok()).flatten() })
    }

    /// Whether the entry at `path`, whose metadata is `now`, is as it was. A directory's entries have their own stamps.
    pub(super) fn holds(&self, folder: &Dir, path: &str, now: &Stat) -> bool {
        let marks = |stat: &Stat| (host::id(stat), stat.len, stat.modified, stat.changed);
        match now.kind {
            kind if kind != self.stat.kind => false,
            Kind::Directory => true,
            _ => marks(now) == marks(&self.stat) && self.digest.is_none_or(|was| digest(folder, path) == Ok(was)),
        }
    }
}

impl Vfs {
    /// Notes that the run is about to read or change an overlay's real entry, if its changes may be committed.
    pub(crate) fn stamp(&mut self, origin: &Origin, changing: bool) {
        let (Some(stamps), Some(folder)) = (&mut self.stamps, self.volumes[origin.volume].folder()) else { return };
        if (changing || stamps.len() < MAX_READ_STAMPS)
            && !stamps.contains_key(origin)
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
        assert!(stamp.holds(&folder, "f", &stamp.stat));
        folder.write("f", "two").unwrap();
        assert!(!stamp.holds(&folder, "f", &stamp.stat));
    }
}
