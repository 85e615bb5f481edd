//! The record of a run's logical calls and of all the physical work behind them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Contract, Effect, Toolset, weight_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::reason::{Reason, ReasonKind};
use crate::work::Work;

/// Once a run's recorded arguments add up to this, large ones are recorded by size alone.
const FULL_ARGUMENT_BYTES: usize = 4 << 20;
/// So is a large one that would take them past this much memory.
const FULL_ARGUMENT_WEIGHT: usize = 32 << 20;
const SMALL_ARGUMENT_BYTES: usize = 1024;

/// What started a piece of physical work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// A statement that closed while the source was still arriving.
    Stream,
    /// The plan of the whole source.
    Plan,
    /// A scout that ran the program ahead.
    Scout,
    /// The program reached the call.
    Demand,
}

/// What a piece of physical work asked of its tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WorkKind {
    /// The whole call.
    Call,
    /// Whether a version is still current.
    Check,
    /// The name of the present snapshot.
    Snapshot,
    /// The silent part of an effect.
    Stage,
    /// Publishing a staged effect.
    Commit,
}

impl WorkKind {
    /// What a call's read or staging asks of a tool with this contract.
    pub(crate) fn silent_part(contract: &Contract) -> Self {
        if contract.effect == Effect::PrepareCommit { Self::Stage } else { Self::Call }
    }
}

/// What became of a piece of physical work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fate {
    /// It started early, and a call used it.
    Adopted,
    /// It started at its call site.
    Direct,
    /// It finished, and no call asked for it.
    Unused,
    /// It was stopped before it finished.
    Cancelled,
    /// It failed early, and the failure stayed silent.
    Failed,
    /// Its result was out of date, or could not be shown to be current.
    Stale,
    /// The grant that it started under had ended.
    Revoked,
    /// Its cell was suspended before a call had used it. No later result lists it again.
    Suspended,
}

impl Fate {
    /// Whether the work served no call.
    pub fn is_waste(self) -> bool {
        !matches!(self, Self::Adopted | Self::Direct | Self::Suspended)
    }
}

/// How a logical call got its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Served {
    /// From work that started before the call.
    Adopted,
    /// From work that the call started.
    Direct,
}

/// What is known of an effect that was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EffectState {
    /// The tool said that it succeeded.
    Done,
    /// It may or may not have happened.
    Unknown,
}

/// A call that the program made. Times count from the run's first source byte.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
#[schemars(rename = "Call")]
pub struct LogicalCall {
    /// The tool's name.
    pub tool: Arc<str>,
    /// A dict from parameter names to arguments, or a note of their size if they were too large to keep.
    pub args: Value,
    /// The line of the program that made the call.
    pub line: u32,
    /// How it got its outcome.
    pub served: Served,
    /// Why a direct call had to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// When the program made the call.
    pub start_ms: f64,
    /// When the program received its outcome, or the run ended.
    pub end_ms: f64,
    /// The message of the `ToolError` that it raised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Absent for a silent read, and for an effect that was not sent or that its tool refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<EffectState>,
    /// Whether it ended since its cell was last resumed. That is true in one of the cell's results.
    #[serde(skip)]
    #[doc(hidden)]
    pub has_just_ended: bool,
}

/// A request that reached a tool. Times count from the run's first source byte.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PhysicalCall {
    /// The tool's name.
    pub tool: Arc<str>,
    /// What started it.
    pub origin: Origin,
    /// What became of it.
    pub fate: Fate,
    /// What it asked of the tool.
    pub kind: WorkKind,
    /// The line that it was started for, or 0 if that is not known.
    pub line: u32,
    /// When it was sent.
    pub start_ms: f64,
    /// When it was answered or stopped.
    pub end_ms: f64,
}

/// A finished run's calls.
#[derive(Debug, Default)]
pub struct Report {
    /// The logical calls, in order.
    pub calls: Vec<LogicalCall>,
    /// The physical work, in the order that it was sent.
    pub physical: Vec<PhysicalCall>,
}

pub(crate) struct Logical {
    pub tool: ToolId,
    pub args: Result<Arguments, usize>,
    pub line: u32,
    pub start: Instant,
    /// It ended before the last suspension.
    pub is_past: bool,
    pub served: Served,
    pub reason: Reason,
    pub end: Option<Instant>,
    pub error: Option<String>,
    pub effect: Option<EffectState>,
}

pub(crate) struct Physical {
    pub tool: ToolId,
    pub work: Arc<Work>,
    pub origin: Origin,
    pub kind: WorkKind,
    pub line: u32,
    pub fate: Fate,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub calls: Vec<Logical>,
    pub physical: Vec<Physical>,
    argument_bytes: usize,
    argument_weight: usize,
}

impl Ledger {
    pub fn call(&mut self, tool: ToolId, args: &Arguments, line: u32, start: Instant) -> usize {
        let weight = self.argument_weight + weight_of(args);
        let fits = self.argument_bytes < FULL_ARGUMENT_BYTES && weight <= FULL_ARGUMENT_WEIGHT;
        let keep = args.size() <= SMALL_ARGUMENT_BYTES || fits;
        self.argument_bytes += args.size();
        if keep {
            self.argument_weight = weight;
        }
        let args = if keep { Ok(args.clone()) } else { Err(args.size()) };
        let served = Served::Direct;
        self.calls.push(Logical {
            tool,
            args,
            line,
            start,
            is_past: false,
            served,
            reason: ReasonKind::Unforeseen.into(),
            end: None,
            error: None,
            effect: None,
        });
        self.calls.len() - 1
    }

    /// A report at a suspension leaves out the calls that ended before the last.
    pub fn report(&self, tools: &Toolset, began: Instant, early: bool, suspends: bool) -> Report {
        let now = Instant::now();
        let ms = |at: Instant| at.duration_since(began).as_micros() as f64 / 1000.0;
        let calls = self.calls.iter().filter(|call| !(suspends && call.is_past)).map(|call| LogicalCall {
            tool: tools[call.tool].name.clone(),
            args: match &call.args {
                Ok(args) => args.to_dict(),
                Err(size) => format!("<{size} bytes>").into(),
            },
            line: call.line,
            served: call.served,
            reason: (call.served == Served::Direct).then(|| match early {
                true => Reason::of_contract(&tools[call.tool].contract).unwrap_or(call.reason),
                false => ReasonKind::Off.into(),
            }),
            start_ms: ms(call.start),
            end_ms: ms(call.end.unwrap_or(now)),
            error: call.error.clone(),
            effect: call.effect,
            has_just_ended: !call.is_past && (call.end.is_some() || !suspends),
        });
        let unreported = self.physical.iter().filter(|entry| !entry.work.reported.load(Relaxed));
        let mut sent: Vec<_> = unreported.filter_map(|entry| Some((entry.work.sent.get()?, entry))).collect();
        sent.retain(|(_, entry)| !entry.work.reported.swap(true, Relaxed));
        sent.sort_by_key(|(moment, _)| moment.order);
        let physical = sent.into_iter().map(|(moment, entry)| {
            let (end, answered) = entry.work.ended.get().copied().unwrap_or((now, false));
            PhysicalCall {
                tool: tools[entry.tool].name.clone(),
                origin: entry.origin,
                fate: match entry.fate {
                    _ if suspends && entry.work.open_question().is_some() => Fate::Suspended,
                    fate if fate.is_waste() && entry.work.adopted.load(Relaxed) => Fate::Adopted,
                    fate if answered || matches!(fate, Fate::Stale | Fate::Revoked) => fate,
                    _ => Fate::Cancelled,
                },
                kind: entry.kind,
                line: entry.line,
                start_ms: ms(moment.at),
                end_ms: ms(end),
            }
        });
        Report { calls: calls.collect(), physical: physical.collect() }
    }
}
