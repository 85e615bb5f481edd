//! Runs Python in a fresh CPython inside WebAssembly, with no authority but the tools and folders it is given.
//! Slow tool calls in ordinary synchronous code start early, and the program cannot tell.
//!
//! ```no_run
//! use pysolate::tool::{self, Contract, Temporal};
//! use pysolate::{Config, Engine, Runtime};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Shout {
//!     text: String,
//! }
//!
//! # async fn example() -> Result<(), pysolate::Error> {
//! let shout = tool::function("shout", async |Shout { text }| Ok(text.to_uppercase()));
//! let mut config = Config::default();
//! config.tools.push(shout.contract(Contract::read(Temporal::Immutable)));
//! let runtime = Runtime::new(&Engine::new()?, config)?;
//! let result = runtime.run("shout('a') + shout('b')").await?;
//! assert_eq!(result.value, "AB".into());
//! # Ok(())
//! # }
//! ```

mod cache;
mod calls;
mod engine;
mod error;
mod events;
mod execute;
mod follower;
mod foresight;
mod function;
mod guest;
mod janitor;
mod journal;
mod packages;
mod plm;
mod prepared;
mod process;
mod prompt;
mod result;
mod run;
mod runtime;
mod scout;
mod signals;
mod source;
mod stacks;
mod tenant;
mod timeline;
mod turns;
mod wasi;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use engine::{Engine, EngineBuilder};
pub use error::Error;
pub use events::Event;
pub use journal::Recording;
pub use packages::{Package, packages};
pub use prepared::{DatasetReport, Family, FamilyError, FamilyOptions, Sharing};
pub use prompt::{signatures, stubs};
pub use pysolate_abi::{BigInt, JsonError, Value, WireError};
pub use pysolate_config::{Config, ConfigError, Limits, Servers, UnitError, parse_duration, parse_size};
pub use pysolate_jobs::{EffectState, Fate, LogicalCall, Origin, PhysicalCall, Proposal, Served, WorkKind};
pub use pysolate_plan::{Explanation, SiteExplanation};
pub use pysolate_prepared::{Dtype, NpyError, ObjectState, Prepared, PreparedObject, PreparedPathError, Schema};
pub use pysolate_vfs::{Access, Change, ChangeKind, Kind as FileKind, Mount, MountError};
pub use result::{LimitReached, ProgramError, RunResult, Status};
pub use run::{Optimizations, Plm, Run};
pub use runtime::{Runtime, explain};
pub use scout::ScoutReport;
pub use tenant::Reloaded;

/// What it takes to write a tool.
pub mod tool {
    pub use async_trait::async_trait;
    pub use pysolate_contract::{
        Arguments, Authority, BindError, Call, Contract, DefinitionError, Effect, Failure, FailureKind, FailurePolicy,
        Footprint, Hooks, Param, Reply, Schema, Share, Speculation, Staged, Tally, Temporal, Tool, ToolDef, Validation,
    };

    pub use crate::function::function;
}

/// Each of these locks guards a value that is swapped whole, or one run's state, which a panic leaves nobody to read.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
