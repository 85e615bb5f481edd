//! Counts what a run holds against its quota.
//!
//! Invariant: a charge is taken whole or not at all, and before the change it pays for.

use crate::errno::{Errno, Result};

/// How many of a real folder's entries overlays may track beyond [`Quota::entries`]. Tracking has its own allowance
/// so that a run with no quota left can still delete and rename.
const TRACKING_ALLOWANCE: u64 = 100_000;

/// What one run may hold in `/tmp`, in overlays and as growth of `rw` mounts, all together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    /// Bytes in files and symlink targets. Holes count, and so does the whole of a file that an overlay copies.
    pub bytes: u64,
    /// Files, directories and links created, and files that an overlay copies.
    pub entries: u64,
    /// Files and directories open at once, not counting the root.
    pub open_files: usize,
}

/// The part of a [`Quota`] that refused an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exceeded {
    /// [`Quota::bytes`]
    Bytes,
    /// [`Quota::entries`]
    Entries,
    /// [`Quota::open_files`]
    OpenFiles,
}

pub(crate) struct Budget {
    pub(crate) quota: Quota,
    bytes: u64,
    entries: u64,
    tracked: u64,
    pub(crate) exceeded: Option<Exceeded>,
}

impl Budget {
    pub(crate) fn new(quota: Quota) -> Self {
        Self { quota, bytes: 0, entries: 0, tracked: 0, exceeded: None }
    }

    /// Charges for `change` and runs it. If it fails, the charge is returned.
    pub(crate) fn spend<T>(&mut self, bytes: u64, entries: u64, change: impl FnOnce() -> Result<T>) -> Result<T> {
        self.take(bytes, entries)?;
        change().inspect_err(|_| self.give(bytes, entries))
    }

    pub(crate) fn take(&mut self, bytes: u64, entries: u64) -> Result<()> {
        self.require(bytes <= self.quota.bytes.saturating_sub(self.bytes), Exceeded::Bytes)?;
        self.require(entries <= self.quota.entries.saturating_sub(self.entries), Exceeded::Entries)?;
        self.bytes += bytes;
        self.entries += entries;
        Ok(())
    }

    /// Counts what an earlier cell left. That may pass a quota which has been lowered since, and can then only shrink.
    pub(crate) fn inherit(&mut self, bytes: u64, entries: u64, tracked: u64) {
        (self.bytes, self.entries, self.tracked) = (self.bytes + bytes, self.entries + entries, self.tracked + tracked);
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn give(&mut self, bytes: u64, entries: u64) {
        debug_assert!(bytes <= self.bytes && entries <= self.entries, "a refund exceeds what was charged");
        self.bytes = self.bytes.saturating_sub(bytes);
        self.entries = self.entries.saturating_sub(entries);
    }

    /// Counts one entry of a real folder that an overlay must remember. Each is counted once in a run.
    pub(crate) fn track(&mut self) -> Result<()> {
        self.require(self.tracked < self.quota.entries.saturating_add(TRACKING_ALLOWANCE), Exceeded::Entries)?;
        self.tracked += 1;
        Ok(())
    }

    pub(crate) fn admit_handle(&mut self, open: usize) -> Result<()> {
        self.require(open < self.quota.open_files, Exceeded::OpenFiles)
    }

    fn require(&mut self, fits: bool, limit: Exceeded) -> Result<()> {
        if fits {
            return Ok(());
        }
        self.exceeded = Some(limit);
        Err(if limit == Exceeded::OpenFiles { Errno::TooManyOpenFiles } else { Errno::InsufficientSpace })
    }
}
