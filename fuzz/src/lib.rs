//! What the harnesses share: a bound on cost, and Python source to plan.

pub mod cost;
pub mod source;
#[path = "../../host/plan/src/tests/tools.rs"]
mod tools;
