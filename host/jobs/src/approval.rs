//! The last word before a call: a person's, and then the embedder's.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use pysolate_abi::Value;
use pysolate_contract::{CallLimit, Failure};
use serde::Serialize;

/// A call that a program has asked for, and that has not been made yet.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The tool's name.
    pub tool: Arc<str>,
    /// A dict of the arguments that the tool would receive, and the defaults of those that were left out.
    pub args: Value,
    /// The line that the program says it is at.
    pub line: u32,
    /// Whether the hook's answer stands for a person's, because the tool has `approval` and nobody else is asked.
    pub needs_person: bool,
}

/// Lets a call be made, or gives the reason why it may not.
pub type Approver = Box<dyn Fn(Proposal) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// What the program gets in place of a call that may not be made.
pub fn not_approved(reason: &str) -> Failure {
    Failure::definite(format!("the call was not approved: {reason}"))
}

pub(crate) fn nobody() -> Failure {
    not_approved("a person must agree to it, and there is nobody to ask; run the program in a session")
}

pub(crate) fn too_late() -> Failure {
    let mut failure = not_approved("nobody answered in time");
    failure.limit = Some(CallLimit::Approval);
    failure
}

/// A hook that panics has not approved.
pub(crate) async fn ask(approver: &Approver, proposal: Proposal) -> Result<(), Failure> {
    let answer = AssertUnwindSafe(async { approver(proposal).await }).catch_unwind().await;
    answer.unwrap_or_else(|_| Err("the approval hook crashed".into())).map_err(|reason| not_approved(&reason))
}
