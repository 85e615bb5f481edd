//! The embedder's last word before an effect.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use pysolate_abi::Value;
use pysolate_contract::Failure;
use serde::Serialize;

/// An effect that a program has asked for, and that has not happened yet.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The tool's name.
    pub tool: Arc<str>,
    /// A dict of the arguments that the tool would receive, and the defaults of those that were left out.
    pub args: Value,
    /// The line that the program says it is at.
    pub line: u32,
}

/// Lets an effect happen, or gives the reason why it may not.
pub type Approver = Box<dyn Fn(Proposal) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// A hook that panics has not approved.
pub(crate) async fn ask(approver: &Approver, proposal: Proposal) -> Result<(), Failure> {
    let answer = AssertUnwindSafe(async { approver(proposal).await }).catch_unwind().await;
    let answer = answer.unwrap_or_else(|_| Err("the approval hook crashed".into()));
    answer.map_err(|reason| Failure::definite(format!("the call was not approved: {reason}")))
}
