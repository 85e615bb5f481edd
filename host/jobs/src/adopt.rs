//! Decides whether early work may stand in for a call. Pure: it only compares evidence.
//!
//! Invariant: whatever is accepted here is an outcome that the tool could give at the call site, given a true
//! contract. Refusing good work costs only time.

use pysolate_contract::{Authority, Contract, Effect, FailureKind, FailurePolicy, Temporal};

use crate::effects::Barrier;
use crate::flight::{Flight, Landing, Product};
use crate::lane::{Grant, Miss};
use crate::ledger::Fate;
use crate::reason::{Reason, ReasonKind};
use crate::work::Moment;

/// The facts at a call site.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub contract: &'a Contract,
    pub moment: Moment,
    pub grant: Grant,
    /// The edition of the tool that `contract` is from.
    pub edition: u64,
    /// The run's last write that may change what the call reads.
    pub write: Barrier,
    /// The point in the order after which a read must have been sent: that, or a sleep before a repeated call.
    pub barrier: u64,
    /// What the tool's snapshots describe: its group, or else its own name.
    pub world: &'a str,
}

pub(crate) enum Verdict {
    Adopt,
    /// Adopt if the tool confirms this version.
    Check(String),
    Refuse(Fate),
}

impl Site<'_> {
    /// Whether an effect that may still land would outdate any read that is sent now.
    pub fn dooms_early_reads(&self) -> bool {
        self.barrier == u64::MAX && self.heeds_writes()
    }

    /// A version's check is sent at the call site, so it sees the run's writes wherever the read was sent.
    pub fn heeds_writes(&self) -> bool {
        self.contract.reads_early() && !matches!(self.contract.temporal, Temporal::Immutable | Temporal::Versioned)
    }

    /// Whether the run has written, since the flight was sent, to what it reads.
    pub fn has_outdated(&self, flight: &Flight) -> bool {
        self.heeds_writes() && self.sent_before(flight).is_some_and(|sent| sent.order <= self.write.order)
    }

    /// Why a flight met this fate.
    pub fn reason(&self, flight: &Flight, fate: Fate) -> Reason {
        match fate {
            Fate::Revoked => ReasonKind::Revoked,
            Fate::Failed => ReasonKind::Failed,
            Fate::Cancelled => ReasonKind::Overload,
            _ if self.has_outdated(flight) => return Reason::write(self.write.line),
            _ if self.contract.lease().is_none() => ReasonKind::Changed,
            _ if self.sent_before(flight).is_some_and(|sent| sent.order <= self.barrier) => ReasonKind::Sleep,
            _ => ReasonKind::Lease,
        }
        .into()
    }

    /// The checks that need no result, so that nobody waits for work that cannot be adopted.
    pub fn screen(&self, flight: &Flight) -> Result<(), Fate> {
        let renewed = flight.grant.epoch != self.grant.epoch && self.contract.authority != Authority::Prepare;
        let redefined = flight.grant.edition != self.edition || self.grant.edition != self.edition;
        if self.grant.revoked || flight.grant.revocations != self.grant.revocations || renewed || redefined {
            return Err(Fate::Revoked);
        }
        let Some(sent) = self.sent_before(flight) else { return Ok(()) };
        let sees_own_writes = sent.order > self.barrier;
        let fresh = match self.contract.temporal {
            _ if self.contract.effect == Effect::PrepareCommit => true,
            Temporal::Immutable | Temporal::Snapshot | Temporal::Versioned => true,
            Temporal::Leased(lease) => sees_own_writes && self.moment.at.duration_since(sent.at) < lease,
            _ => false,
        };
        if fresh { Ok(()) } else { Err(Fate::Stale) }
    }

    /// Judges finished work, for a call that is bound to `snapshot`.
    pub fn judge(&self, flight: &Flight, landing: &Landing, snapshot: Option<&str>) -> Verdict {
        if let Err(fate) = self.screen(flight) {
            return Verdict::Refuse(fate);
        }
        let early = self.sent_before(flight).is_some();
        let versioned = self.contract.temporal == Temporal::Versioned;
        let (version, needs_check) = match &landing.result {
            Err(Miss::Interrupted) => return Verdict::Refuse(Fate::Cancelled),
            _ if landing.snapshot.as_deref() != snapshot => return Verdict::Refuse(Fate::Stale),
            // Sent at or after the call site, it is the call itself.
            _ if !early => return Verdict::Adopt,
            Ok(Product::Staged(_)) => return Verdict::Adopt,
            Ok(Product::Read(delivery)) => (&delivery.version, versioned),
            Err(Miss::Failed(failure)) => match self.contract.failure {
                _ if failure.kind != FailureKind::Definite => return Verdict::Refuse(Fate::Failed),
                _ if self.contract.effect != Effect::SilentRead => return Verdict::Refuse(Fate::Failed),
                FailurePolicy::Stable => (&failure.version, versioned),
                FailurePolicy::Validate => (&failure.version, true),
                _ => return Verdict::Refuse(Fate::Failed),
            },
        };
        match version {
            _ if !needs_check => Verdict::Adopt,
            Some(version) => Verdict::Check(version.clone()),
            None => Verdict::Refuse(Fate::Stale),
        }
    }

    fn sent_before(&self, flight: &Flight) -> Option<Moment> {
        flight.work.sent.get().copied().filter(|sent| sent.order < self.moment.order)
    }
}
