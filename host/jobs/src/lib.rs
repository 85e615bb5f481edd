//! A run's tool calls: candidates that start early, the checks that let a call adopt one, and the budgets for both.
//!
//! Invariant: a logical call yields only what the tool could have given at the call site. Whoever suggests a
//! candidate, be it the planner or a hostile guest, can waste budget but cannot change a result.

mod adopt;
mod approval;
mod broker;
mod caller;
mod calls;
mod carried;
mod delivery;
mod early;
mod effects;
mod flight;
mod handles;
mod jobs;
mod lane;
mod latency;
mod ledger;
mod provider;
mod question;
mod rate;
mod reason;
mod resolve;
mod resume;
mod room;
mod run;
mod share;
mod slots;
mod state;
mod suspend;
mod table;
#[cfg(test)]
mod tests;
mod timer;
mod work;

pub use approval::{Approver, Proposal, not_approved};
pub use broker::Broker;
pub use caller::{Caller, EffectLog, SentEffect};
pub use calls::{MAX_OPEN_CALLS, Refusal};
pub use carried::{Carried, Past};
pub use delivery::Delivery;
pub use early::Hint;
pub use handles::Handles;
pub use jobs::Jobs;
pub use ledger::{EffectState, Fate, LogicalCall, Origin, PhysicalCall, Report, Served, WorkKind};
pub use question::{Answer, Pending, PendingKind};
pub use reason::{Reason, ReasonKind};
pub use resume::Answers;
pub use suspend::{Activity, Suspended};
pub use table::{JobId, Policy};
pub use timer::Timer;
