//! Reads the keys that a tool of any kind has.

use std::time::Duration;

use pysolate_contract::{Authority, Contract, Effect, FailurePolicy, Footprint, Share, Speculation, Temporal};

use crate::error::Fault;
use crate::table::{Entry, Table};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
/// The keys that a tool of any kind has.
pub const KEYS: [&str; 15] = [
    "description",
    "timeout",
    "effect",
    "temporal",
    "lease",
    "speculation",
    "failure",
    "authority",
    "footprint",
    "total",
    "share",
    "concurrency",
    "rate",
    "approval",
    "final",
];
/// The values of `effect`.
pub const EFFECT: [(&str, Effect); 3] = [
    ("silent-read", Effect::SilentRead),
    ("prepare-commit", Effect::PrepareCommit),
    ("non-stageable", Effect::NonStageable),
];
/// The values of `temporal`.
pub const TEMPORAL: [(&str, Temporal); 6] = [
    ("immutable", Temporal::Immutable),
    ("snapshot", Temporal::Snapshot),
    ("versioned", Temporal::Versioned),
    ("leased", Temporal::Leased(Duration::ZERO)),
    ("current", Temporal::Current),
    ("wallclock", Temporal::Wallclock),
];
/// The values of `speculation`.
pub const SPECULATION: [(&str, Speculation); 3] =
    [("never", Speculation::Never), ("same-path", Speculation::SamePath), ("budgeted", Speculation::Budgeted)];
/// The values of `failure`.
pub const FAILURE: [(&str, FailurePolicy); 3] =
    [("retry", FailurePolicy::Retry), ("stable", FailurePolicy::Stable), ("validate", FailurePolicy::Validate)];
/// The values of `authority`.
pub const AUTHORITY: [(&str, Authority); 3] =
    [("prepare", Authority::Prepare), ("linearize", Authority::Linearize), ("commit", Authority::Commit)];
/// The values of `share`.
pub const SHARE: [(&str, Share); 3] = [("none", Share::None), ("run", Share::Run), ("tenant", Share::Tenant)];

/// What `reads` promises: silent reads that may be guessed, and may be that old.
pub(crate) fn reads(entry: Entry<'_>) -> Result<Contract, Fault> {
    let lease = Some(entry.duration()?).filter(|lease| !lease.is_zero());
    let lease = lease.ok_or_else(|| entry.fault(("no read is as young as zero", "lengthen it, or remove reads")))?;
    Ok(Contract::read(Temporal::Leased(lease)).budgeted())
}

/// `contract`, with what `table` says instead.
pub(crate) fn read(table: &Table<'_>, mut contract: Contract) -> Result<Contract, Fault> {
    let inherited = contract.temporal;
    table.set("effect", &mut contract.effect, |entry| entry.choice(&EFFECT))?;
    table.set("temporal", &mut contract.temporal, |entry| entry.choice(&TEMPORAL))?;
    table.set("speculation", &mut contract.speculation, |entry| entry.choice(&SPECULATION))?;
    table.set("failure", &mut contract.failure, |entry| entry.choice(&FAILURE))?;
    table.set("authority", &mut contract.authority, |entry| entry.choice(&AUTHORITY))?;
    table.set("share", &mut contract.share, |entry| entry.choice(&SHARE))?;
    table.set("total", &mut contract.total, Entry::flag)?;
    table.set("approval", &mut contract.approval, Entry::flag)?;
    table.set("final", &mut contract.ends_run, Entry::flag)?;
    table.set("concurrency", &mut contract.concurrency, Entry::count)?;
    table.set("footprint", &mut contract.footprint, |entry| {
        Ok(Footprint::Only(entry.names()?.into_iter().map(str::to_owned).collect()))
    })?;
    match (&mut contract.temporal, table.get("lease")) {
        (Temporal::Leased(lease), Some(entry)) => *lease = entry.duration()?,
        (temporal @ Temporal::Leased(_), None) if matches!(inherited, Temporal::Leased(_)) => *temporal = inherited,
        (Temporal::Leased(_), None) => {
            let problem = ("temporal = \"leased\" needs a lease", "add a line like lease = \"5s\"");
            return Err(table.fault(Some("temporal"), problem));
        }
        (_, Some(entry)) => {
            return Err(entry.fault(("only a leased tool has a lease", "set temporal = \"leased\", or remove lease")));
        }
        (_, None) => {}
    }
    Ok(contract)
}
