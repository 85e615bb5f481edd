//! The planner's tests, and the tools that they plan for.

mod counting;
mod cursor;
mod fixtures;
mod loads;
mod operators;
mod scale;
mod tools;
mod verifier;

use self::tools::tools;
use crate::{Plan, Planner};

fn plan(source: impl AsRef<[u8]>) -> Plan {
    Planner::plan_of(tools(), source.as_ref())
}
