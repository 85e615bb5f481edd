//! The life of an object. One function decides every transition.

use serde::Serialize;

/// Where an object is in its life. A run's result has only the last four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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

/// What can happen to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Its read starts.
    Issue,
    /// Its bytes pass their checks.
    Verify,
    /// Its header is decoded.
    Decode,
    /// Its schema passes its checks.
    Seal,
    /// A valid claim takes it.
    Claim,
    /// No call will take it.
    Orphan,
    /// Its run is cut short.
    Cancel,
    /// A check fails.
    Reject,
}

impl ObjectState {
    /// Whether nothing more can happen to it.
    #[doc(hidden)]
    pub fn is_final(self) -> bool {
        matches!(self, Self::Claimed | Self::Orphaned | Self::Cancelled | Self::Rejected)
    }

    /// The next state, or nothing if the event cannot happen now.
    pub(crate) fn after(self, event: Event) -> Option<Self> {
        match (self, event) {
            _ if self.is_final() => None,
            (Self::Planned, Event::Issue) => Some(Self::ReadIssued),
            (Self::ReadIssued, Event::Verify) => Some(Self::SourceVerified),
            (Self::SourceVerified, Event::Decode) => Some(Self::TypedStaging),
            (Self::TypedStaging, Event::Seal) => Some(Self::Sealed),
            (Self::Sealed, Event::Claim) => Some(Self::Claimed),
            (_, Event::Orphan) => Some(Self::Orphaned),
            (_, Event::Cancel) => Some(Self::Cancelled),
            (_, Event::Reject) => Some(Self::Rejected),
            _ => None,
        }
    }
}
