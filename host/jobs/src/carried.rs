//! What a suspended cell's calls leave for its resumption, as plain data.
//!
//! Saved sessions store these by position, so a change to a field or a variant needs a new session format. They are
//! hostile when they come back, and so hold no approval and no grant.

use std::time::{Duration, SystemTime};

use pysolate_abi::Value;
use pysolate_contract::{CallLimit, Failure, FailureKind, Reply};
use serde::{Deserialize, Serialize};

use crate::ledger::{EffectState, Logical, Served};
use crate::question::{Answer, Pending, PendingKind};
use crate::table::Outcome;

/// The calls and candidates that were open, and what the cell had used.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Carried {
    pub(crate) questions: Vec<Listed>,
    pub(crate) open: Vec<(Past, Stage)>,
    pub(crate) early: Vec<Early>,
    /// The snapshot that each world was bound to.
    pub(crate) snapshots: Vec<(String, String)>,
    pub(crate) tally: Vec<(String, u64)>,
    pub(crate) wasted: u64,
    pub(crate) wrote_files: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub id: String,
    pub kind: PendingKind,
    pub tool: String,
    pub args: Vec<u8>,
    pub line: u32,
    pub at: SystemTime,
}

/// What the report needs of a call that a replay cannot give.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Past {
    pub(crate) index: usize,
    pub(crate) served: Served,
    pub(crate) effect: Option<EffectState>,
    /// Microseconds from the cell's beginning.
    pub(crate) start: u64,
    pub(crate) end: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// A client tool's `concurrency` has kept it from being listed.
    Queued,
    /// The question's position.
    Listed(usize),
    Ended(Ended),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Early {
    pub tool: String,
    pub args: Vec<u8>,
    pub line: u32,
    pub sent: SystemTime,
    /// As [`Run::fingerprint`](crate::run::Run::fingerprint) gave.
    pub fingerprint: [u8; 4],
    pub is_charged: bool,
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ended {
    /// The result, or a failure's detail.
    value: Vec<u8>,
    version: Option<String>,
    /// Its kind, its message, and the limit that it met, from 1.
    failure: Option<(String, String, u8)>,
}

const LIMITS: [Option<CallLimit>; 4] =
    [None, Some(CallLimit::Result), Some(CallLimit::Tool), Some(CallLimit::Approval)];

impl Carried {
    /// What the cell waits for, in the program's order as far as that is known.
    pub fn pending(&self) -> Vec<Pending> {
        let pending = |Listed { id, kind, tool, args, line, .. }: &Listed| {
            let args = Value::decode_nested(args, 1).unwrap_or_default();
            Pending { id: id.clone(), kind: *kind, tool: tool.clone(), args, line: *line }
        };
        self.questions.iter().map(pending).collect()
    }

    /// The kind of each of those, by its id.
    pub fn kinds(&self) -> impl Iterator<Item = (&str, PendingKind)> {
        self.questions.iter().map(|question| (&*question.id, question.kind))
    }
}

impl Past {
    pub(crate) fn of(index: usize, call: &Logical, began: tokio::time::Instant) -> Self {
        let since = |at: tokio::time::Instant| at.duration_since(began).as_micros() as u64;
        Self { index, served: call.served, effect: call.effect, start: since(call.start), end: call.end.map(since) }
    }

    pub(crate) fn restore(&self, call: &mut Logical, began: tokio::time::Instant) {
        let at = |since| began.checked_add(Duration::from_micros(since)).unwrap_or(began);
        (call.served, call.effect, call.start, call.end) = (self.served, self.effect, at(self.start), self.end.map(at));
        call.is_past = self.end.is_some();
    }
}

impl Ended {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome {
            Ok(delivery) => Self { value: delivery.encoded.clone(), version: delivery.version.clone(), failure: None },
            Err(Failure { kind, message, detail, version, limit, .. }) => {
                let limit = LIMITS.iter().position(|known| known == limit).unwrap_or_default() as u8;
                let failure = Some((kind.name().into(), message.clone(), limit));
                Self { value: detail.encode().unwrap_or_default(), version: version.clone(), failure }
            }
        }
    }

    pub fn answer(&self) -> Answer {
        let (value, version) = (Value::decode(&self.value).unwrap_or_default(), self.version.clone());
        let Some((kind, message, limit)) = &self.failure else {
            return Ok(version.into_iter().fold(Reply::new(value), Reply::versioned));
        };
        let mut failure = Failure::new(FailureKind::named(kind).unwrap_or(FailureKind::Unknown), message);
        (failure.version, failure.limit) = (version, LIMITS.get(usize::from(*limit)).copied().flatten());
        Err(failure.with_detail(value))
    }
}

/// A dict of arguments, which may be one level deeper than any value.
pub(crate) fn encode_arguments(arguments: &Value) -> Vec<u8> {
    arguments.encode_nested(1).unwrap_or_default()
}
