//! What a tool is, what its operator promises about it, and what a run may use.
//!
//! This crate schedules nothing and performs no I/O.

mod arguments;
mod catalogue;
mod contract;
mod definition;
mod footprint;
mod interner;
mod limits;
mod names;
mod problem;
mod rate;
mod revision;
mod schema;
mod search;
mod secrets;
mod selection;
mod stub;
mod tally;
mod tool;
mod toolset;
mod units;

pub use arguments::{Arguments, BindError, weight_of};
pub use contract::{Authority, Contract, Effect, FailurePolicy, Share, Speculation, Temporal};
pub use definition::{DefinitionError, Param, ToolDef, check_namespace};
pub use footprint::{Footprint, PartMap, Parts, Writes};
pub use interner::Interner;
pub use limits::{LimitKey, Limits, Quantity};
pub use names::{is_standard_module, python_name, snake_case};
pub use problem::Problem;
pub use rate::RateLimit;
pub use revision::Revision;
pub use schema::{Schema, Types};
pub use secrets::RequestSecrets;
pub use stub::Signature;
pub use tally::Tally;
pub use tool::{Allowance, Call, CallLimit, Failure, FailureKind, Hooks, Reply, Staged, Tool, Validation};
pub use toolset::Toolset;
pub use units::{UnitError, format_size, parse_duration, parse_size};
