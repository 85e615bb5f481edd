//! Finds the tool calls that may start before Python reaches them.
//!
//! Source, compiled form and run state are three things. A [`Planner`] turns source, however it is cut, into an
//! immutable [`Plan`]; a [`Cursor`] follows one run through a plan. This crate has no I/O and no clock.
//!
//! Invariant: a plan changes timing, never results. The program's code is left alone, except for the calls in
//! [`Plan::sinks`], and whatever is not understood stays with the interpreter.

mod ahead;
mod analyze;
mod cache;
mod cursor;
mod encoding;
mod evaluate;
mod explain;
mod loads;
mod lower;
mod needs;
mod ops;
mod plan;
mod planner;
mod split;
mod syntax;
#[cfg(test)]
mod tests;
mod unreadable;
mod verify;

pub use cache::PlanCache;
pub use cursor::{Cursor, Dispatch, Hold, Strategy};
pub use explain::{Explanation, SiteExplanation};
pub use loads::{Load, Loads};
pub use plan::{Plan, Sink, SiteId};
pub use planner::Planner;
