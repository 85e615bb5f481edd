//! Why a call had no early work to adopt.

use pysolate_contract::{Contract, Effect, Speculation};
use schemars::JsonSchema;
use serde::Serialize;

/// Why a call was made at its call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reason {
    /// The cause.
    pub kind: ReasonKind,
    /// The same in words, with what would change it.
    pub message: &'static str,
    /// For a `write`, the line of that write, if it is known.
    pub line: Option<u32>,
}

/// The cause of a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each has its message")]
pub enum ReasonKind {
    Off,
    Effect,
    Temporal,
    Never,
    Approval,
    First,
    Unforeseen,
    SamePath,
    Write,
    Sleep,
    Lease,
    Changed,
    Failed,
    Revoked,
    Budget,
    Overload,
}

impl Reason {
    #[doc(hidden)]
    pub fn write(line: u32) -> Self {
        Self { line: Some(line).filter(|line| *line > 0), ..ReasonKind::Write.into() }
    }

    /// What keeps all of a tool's calls in place.
    pub(crate) fn of_contract(contract: &Contract) -> Option<Self> {
        let kind = match contract.effect {
            _ if contract.starts_early() => return None,
            _ if contract.approval => ReasonKind::Approval,
            Effect::NonStageable => ReasonKind::Effect,
            _ if contract.ends_run => ReasonKind::Effect,
            _ if contract.speculation == Speculation::Never => ReasonKind::Never,
            _ => ReasonKind::Temporal,
        };
        Some(kind.into())
    }
}

impl From<ReasonKind> for Reason {
    fn from(kind: ReasonKind) -> Self {
        use ReasonKind::*;
        let message = match kind {
            Off => "early calls are off",
            Effect => "the tool may have an effect; if it only reads, give it effect = \"silent-read\"",
            Temporal => "its result is true only at the moment of the call; if it lasts, say so in temporal",
            Never => "its contract says speculation = \"never\"",
            Approval => "a person must approve it",
            First => "it is the first call",
            Unforeseen => "it was not foreseen in time, as when it depends on the result before it",
            SamePath => "it was only guessed; speculation = \"budgeted\" would start it",
            Write => "an earlier write may change what it reads; a footprint on both tools could tell them apart",
            Sleep => "it repeats a call after a sleep, and so asks what has changed",
            Lease => "its early result was older than its lease",
            Changed => "its early result's version or snapshot could not be confirmed",
            Failed => "its early request failed; failure = \"stable\" would keep a definite failure",
            Revoked => "its grant changed",
            Budget => "the run's budget for early calls or their results was in use",
            Overload => "its tool was overloaded or throttled",
        };
        Self { kind, message, line: None }
    }
}
