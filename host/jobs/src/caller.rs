//! What a run's embedder lends it. A cell that is resumed gets those of whoever resumes it.

use std::any::Any;
use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::{Problem, RequestSecrets};
use schemars::JsonSchema;
use serde::Serialize;

use crate::approval::Approver;
use crate::ledger::EffectState;

/// A run's hooks and credentials.
#[derive(Default)]
pub struct Caller {
    /// Asked before each call that is not a silent read, or that needs approval.
    pub approver: Option<Approver>,
    /// Whether `approver` stands for the person even in a cell, which is then not suspended for an approval.
    pub approves_in_place: bool,
    /// Passed to the tool with each call, as are the next.
    pub context: Option<Arc<dyn Any + Send + Sync>>,
    /// The end user's credentials.
    pub secrets: RequestSecrets,
    /// Told of each effect.
    pub effect_log: Option<Arc<dyn EffectLog>>,
}

/// An effect that was sent.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SentEffect {
    /// Tells it from every other.
    #[serde(skip)]
    #[doc(hidden)]
    pub serial: u64,
    /// The tool's name, or `<files>` for what the cell may have written in an `rw` mount.
    pub tool: String,
    /// A dict of the arguments, or a note of their size if they were large.
    pub args: Value,
    /// The line of the call.
    pub line: u32,
    /// What is known of it.
    pub effect: Option<EffectState>,
}

impl SentEffect {
    /// What stands for a tool in the note of an `rw` mount.
    pub const FILES: &str = "<files>";

    #[doc(hidden)]
    pub fn new(tool: &str, args: Value, line: u32) -> Self {
        let serial = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::time::SystemTime::now());
        Self { serial, tool: tool.into(), args, line, effect: Some(EffectState::Unknown) }
    }
}

/// Keeps a note of each effect where it outlasts the run.
#[async_trait::async_trait]
pub trait EffectLog: Send + Sync {
    /// The effect is sent only if this succeeds.
    async fn sending(&self, effect: &SentEffect) -> Result<(), Problem>;

    /// Its tool has answered. If the effect did not happen, its `effect` is absent.
    async fn answered(&self, effect: &SentEffect);
}
