//! What a tool is, and what its operator promises about it.
//!
//! This crate schedules nothing and performs no I/O.

mod arguments;
mod contract;
mod definition;
mod names;
mod revision;
mod schema;
mod stub;
mod tally;
mod tool;
mod toolset;

pub use arguments::{Arguments, BindError, weight_of};
pub use contract::{Authority, Contract, Effect, FailurePolicy, Footprint, Share, Speculation, Temporal};
pub use definition::{DefinitionError, Param, ToolDef};
pub use names::python_name;
pub use revision::Revision;
pub use schema::{Schema, Types};
pub use stub::Signature;
pub use tally::Tally;
pub use tool::{Call, CallLimit, Failure, FailureKind, Hooks, Reply, Staged, Tool, Validation};
pub use toolset::Toolset;
