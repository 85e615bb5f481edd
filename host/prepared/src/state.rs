//! The life of an object. One function decides every transition.

use schemars::JsonSchema;
use serde::Serialize;

/// Where an object is in its life. A run's result has only the last four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObjectState {
    /// The source shows an `np.load` of a declared path.
    Planned,
    /// Its file is being read.
    ReadIssued,
    /// The file is read, did not change meanwhile, and has the pinned digest.
    SourceVerified,
    /// Its header is decoded.
    TypedStaging,
    /// It is whole and can no longer change. The program has not loaded it.
    Sealed,
    /// The program reached the call, and took the body.
    Claimed,
    /// The program ended without taking it.
    Orphaned,
    /// The run was cancelled or stopped first.
    Cancelled,
    /// A check failed, so `np.load` reads the file itself.
    Rejected,
}

impl ObjectState {
    /// Whether nothing more can happen to it.
    #[doc(hidden)]
    pub fn is_final(self) -> bool {
        matches!(self, Self::Claimed | Self::Orphaned | Self::Cancelled | Self::Rejected)
    }

    /// It goes through the states up to `Claimed` in order, and may leave them for any of the others.
    pub(crate) fn may_become(self, next: Self) -> bool {
        !self.is_final() && (next as u8 == self as u8 + 1 || next as u8 > Self::Claimed as u8)
    }
}
