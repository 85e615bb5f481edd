//! What a cell needs from outside: a client tool's result, or a person's approval.
//!
//! Invariant: a question counts as sent only once a suspension has listed it, and it is answered at most once.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, Reply, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

/// What a suspended cell asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PendingKind {
    /// The result of a client tool's call.
    Call,
    /// Whether a call may be made.
    Approval,
}

/// Something that a suspended cell waits for.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pending {
    /// The name under which to answer it.
    pub id: String,
    /// What it asks for.
    pub kind: PendingKind,
    /// The tool's name.
    pub tool: String,
    /// A dict of the arguments. For an approval, it has the defaults of those that were left out too.
    pub args: Value,
    /// The line of the call.
    pub line: u32,
}

/// An approval's is a reply or a refusal.
pub type Answer = Result<Reply, Failure>;

#[derive(Debug)]
pub(crate) struct Question {
    pub kind: PendingKind,
    pub args: Value,
    /// Its id, and when it was first listed.
    pub listed: OnceLock<(String, SystemTime)>,
    pub answer: SetOnce<Answer>,
}

impl Question {
    pub fn new(kind: PendingKind, args: Value) -> Arc<Self> {
        Arc::new(Self { kind, args, listed: OnceLock::new(), answer: SetOnce::new() })
    }

    pub fn is_open(&self) -> bool {
        !self.answer.initialized()
    }
}

#[async_trait::async_trait]
impl Tool for Question {
    async fn call(&self, _: &Call) -> Answer {
        self.answer.wait().await.clone()
    }
}
