//! Everything that reaches a program from outside.

use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind, Reply};
use serde::{Deserialize, Serialize};

use crate::run::Start;

/// The format that a journal was written under. It also stands for how the Host behaved towards that run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// Files had no modes or locks, failures no kind, and a program could catch a limit and go on.
    One = 1,
    /// The present one.
    #[default]
    Two = 2,
}

/// One track for each source, so that a scout that reads a clock once less still finds the same tool results.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    /// Its format.
    pub version: Version,
    /// Each reading of the time, in nanoseconds.
    pub wall_clock: Vec<u64>,
    /// Each reading of the monotonic clock or of processor time, in nanoseconds.
    pub monotonic_clock: Vec<u64>,
    /// Each draw of random bytes.
    pub random: Vec<Vec<u8>>,
    /// Each read. An empty one is the end.
    pub stdin: Vec<Vec<u8>>,
    /// Each file operation.
    pub files: Vec<FileEntry>,
    /// Each tool call.
    pub calls: Vec<CallEntry>,
    /// For each wait on concurrent calls, the position of the one that ended it. None is a timeout.
    pub wakes: Vec<Option<u32>>,
    /// The standard modules in whose place the program had one of its own.
    pub own_modules: Vec<String>,
    /// How much it has been asked to keep.
    pub bytes: usize,
    /// It ran out of room, and has kept nothing since.
    pub full: bool,
}

impl Journal {
    /// Counts `bytes`, and says whether it may keep them within `limit`.
    pub fn has_room(&mut self, limit: usize, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        self.full |= self.bytes > limit;
        !self.full
    }

    /// The calls' outcomes, in the present version's form.
    pub fn outcomes(&self, start: &Start) -> impl Iterator<Item = Option<CallOutcome>> {
        // In version 1, a failure's message began with the tool's name.
        let migrated = |call: &CallEntry| {
            let Value::List(mut parts) = Value::decode(call.outcome.as_ref()?.as_ref().err()?).ok()? else {
                return None;
            };
            let name = &start.tools.get(call.tool as usize)?.name;
            parts[0] = parts.first()?.as_str()?.strip_prefix(name)?.strip_prefix(": ")?.into();
            Value::List(parts).encode().ok().map(Err)
        };
        let is_old = self.version == Version::One;
        self.calls.iter().map(move |call| is_old.then(|| migrated(call)).flatten().or_else(|| call.outcome.clone()))
    }
}

/// A file operation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    /// The operation, and its path if it has one.
    pub request: String,
    /// Its result, as a postcard value.
    pub answer: Vec<u8>,
}

/// A tool call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallEntry {
    /// The tool's id.
    pub tool: u32,
    /// The digest of its arguments.
    pub digest: [u8; 32],
    /// The call as a message would show it. Only a recording has it.
    pub spelling: String,
    /// Absent while the call is in flight.
    pub outcome: Option<CallOutcome>,
}

/// An encoded result, or an encoded `[message, detail, kind]`.
pub type CallOutcome = Result<Vec<u8>, Vec<u8>>;

/// What a tool would have to give for the program to get this outcome.
pub fn decode_outcome(outcome: Option<&CallOutcome>) -> Result<Reply, Failure> {
    let damaged = || Failure::definite("the recording is damaged");
    let (Ok(encoded) | Err(encoded)) = outcome.ok_or_else(damaged)?;
    let value = Value::decode_nested(encoded, 1).map_err(|_| damaged())?;
    let parts = match (outcome, value) {
        (Some(Ok(_)), result) => return Ok(Reply::new(result)),
        (_, Value::List(parts)) => parts,
        _ => return Err(damaged()),
    };
    let [Value::Str(message), detail, kind @ ..] = &parts[..] else { return Err(damaged()) };
    match kind.first().and_then(Value::as_str) {
        Some("final") => {
            let mut reply = Reply::new(detail.clone());
            reply.ends_run = true;
            Ok(reply)
        }
        kind => {
            let kind = kind.and_then(FailureKind::named).unwrap_or(FailureKind::Definite);
            Err(Failure::new(kind, message).with_detail(detail.clone()))
        }
    }
}
