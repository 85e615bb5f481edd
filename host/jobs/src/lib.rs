//! A run's tool calls: candidates that start early, the checks that let a call adopt one, and the budgets for both.
//!
//! Invariant: a logical call yields only what the tool could have given at the call site. Whoever suggests a
//! candidate, be it the planner or a hostile guest, can waste budget but cannot change a result.

mod adopt;
mod approval;
mod broker;
mod calls;
mod early;
mod effects;
mod flight;
mod handles;
mod jobs;
mod lane;
mod latency;
mod ledger;
mod provider;
mod resolve;
mod run;
mod share;
mod slots;
mod state;
mod table;
#[cfg(test)]
mod tests;
mod work;

pub use approval::{Approver, Proposal};
pub use broker::Broker;
pub use calls::{MAX_OPEN_CALLS, Refusal};
pub use early::Hint;
pub use flight::Delivery;
pub use handles::Handles;
pub use jobs::Jobs;
pub use ledger::{EffectState, Fate, LogicalCall, Origin, PhysicalCall, Report, Served, WorkKind};
pub use table::{JobId, Policy};
