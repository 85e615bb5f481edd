//! The operator's promises about a tool. The defaults promise nothing, so such a tool never starts early.

use std::time::Duration;

use crate::Footprint;

/// What calling the tool does to the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing that a program could observe, so a call may be made early and thrown away.
    SilentRead,
    /// It has an effect, which can be staged silently and published later.
    PrepareCommit,
    /// It may have any effect, and runs only at its call site.
    #[default]
    NonStageable,
}

/// How long a result stays true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Temporal {
    /// For ever.
    Immutable,
    /// For as long as the run reads from the same snapshot.
    Snapshot,
    /// Until its version changes, which a cheap check reveals.
    Versioned,
    /// For this long, counted from when the request was sent.
    Leased(Duration),
    /// Only at the moment of the call.
    #[default]
    Current,
    /// Only at the moment of the call, because it depends on the clock.
    Wallclock,
}

/// How sure the Host must be that a call will be reached before it starts it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Speculation {
    /// The call never starts early.
    Never,
    /// The call is reached with these arguments, unless the program fails first.
    #[default]
    SamePath,
    /// A guess is enough, within the run's budget for early work.
    Budgeted,
}

/// What becomes of an early call that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailurePolicy {
    /// The call is made again at its call site.
    #[default]
    Retry,
    /// A definite failure is adopted like a result.
    Stable,
    /// A definite failure is adopted if a version check confirms it.
    Validate,
}

/// The last point at which the grant behind a call must be the one it started under. Revocation always wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Authority {
    /// Early work stays good when the grant is renewed.
    Prepare,
    /// Early work is dropped if the grant was renewed before the call site.
    #[default]
    Linearize,
    /// As `Linearize`, and a result is withheld if the grant was renewed before it is delivered.
    Commit,
}

/// Who may reuse one physical result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Share {
    /// Nobody: equal calls stay separate, as a tool that samples needs.
    #[default]
    None,
    /// Equal calls in one run.
    Run,
    /// Equal calls in all of one tenant's runs.
    Tenant,
}

/// Everything that an operator promises about one tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contract {
    /// What a call does to the world.
    pub effect: Effect,
    /// How long a result stays true.
    pub temporal: Temporal,
    /// How sure the Host must be before it starts a call early.
    pub speculation: Speculation,
    /// What becomes of an early failure.
    pub failure: FailurePolicy,
    /// When the grant is checked.
    pub authority: Authority,
    /// What the tool reads or writes.
    pub footprint: Footprint,
    /// The tool cannot fail, so its result may be collected late.
    pub total: bool,
    /// Who may reuse a result.
    pub share: Share,
    /// How many physical calls may be in flight at once.
    pub concurrency: usize,
    /// A person must agree to each call, which therefore never starts early.
    pub approval: bool,
    /// Its result ends the run, and is the run's value. In a file, the key is `final`.
    pub ends_run: bool,
}

impl Default for Contract {
    fn default() -> Self {
        let (effect, temporal, speculation, failure, authority, footprint, total, share, approval, ends_run) =
            Default::default();
        Self {
            effect,
            temporal,
            speculation,
            failure,
            authority,
            footprint,
            total,
            share,
            concurrency: 16,
            approval,
            ends_run,
        }
    }
}

impl Contract {
    /// A silent read whose results stay true as `temporal` says.
    pub fn read(temporal: Temporal) -> Self {
        Self { effect: Effect::SilentRead, temporal, ..Self::default() }
    }

    /// Allows calls that are only guessed.
    #[must_use]
    pub fn budgeted(self) -> Self {
        Self { speculation: Speculation::Budgeted, ..self }
    }

    /// How long its results last, if that is a time.
    #[doc(hidden)]
    pub fn lease(&self) -> Option<Duration> {
        if let Temporal::Leased(lease) = self.temporal { Some(lease) } else { None }
    }

    /// Whether a call's read, or the staging of its effect, can be done before its call site.
    #[doc(hidden)]
    pub fn starts_early(&self) -> bool {
        self.reads_early() || self.effect == Effect::PrepareCommit && !self.stays_in_place()
    }

    /// Whether nothing at all may be done before the call site.
    #[doc(hidden)]
    pub fn stays_in_place(&self) -> bool {
        self.speculation == Speculation::Never || self.approval || self.ends_run
    }

    /// Whether a call can start early, if it is sure to be reached or else only guessed.
    #[doc(hidden)]
    pub fn allows(&self, same_path: bool) -> bool {
        self.starts_early() && (same_path || self.speculation == Speculation::Budgeted)
    }

    /// Whether a result read before the call site can ever be adopted.
    #[doc(hidden)]
    pub fn reads_early(&self) -> bool {
        self.effect == Effect::SilentRead
            && !self.stays_in_place()
            && !matches!(self.temporal, Temporal::Current | Temporal::Wallclock)
    }
}
