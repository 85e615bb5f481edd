//! Runs Python in a fresh CPython inside WebAssembly, with no authority but the tools and folders it is given.
//! Slow tool calls in ordinary synchronous code start early, and the program cannot tell.
//!
//! ```no_run
//! use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
//! use pysolate::{Config, Engine, Runtime, Value};
//!
//! struct Shout;
//!
//! #[async_trait]
//! impl Tool for Shout {
//!     async fn call(&self, call: &Call) -> Result<Reply, Failure> {
//!         let text = call.args.get("text").and_then(Value::as_str).ok_or(Failure::definite("text must be a str"))?;
//!         Ok(Reply::new(text.to_uppercase()))
//!     }
//! }
//!
//! # async fn example() -> Result<(), pysolate::Error> {
//! let mut config = Config::default();
//! config.tools.push(ToolDef::new("shout", &["text"], Shout).contract(Contract::read(Temporal::Immutable)));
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
mod execute;
mod follower;
mod foresight;
mod guest;
mod journal;
mod packages;
mod plm;
mod prepared;
mod prompt;
mod result;
mod run;
mod runtime;
mod scout;
mod source;
mod ticker;
mod timeline;
mod wasi;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use engine::{Engine, EngineBuilder};
pub use error::Error;
pub use journal::Recording;
pub use packages::{Package, packages};
pub use prepared::{DatasetReport, Family, FamilyError, FamilyOptions, Sharing};
pub use prompt::stubs;
pub use pysolate_abi::{JsonError, Value, WireError};
pub use pysolate_config::{Config, ConfigError, Limits, Servers, UnitError, parse_duration, parse_size};
pub use pysolate_jobs::{Fate, LogicalCall, Origin, PhysicalCall, Served, WorkKind};
pub use pysolate_plan::{Explanation, SiteExplanation};
pub use pysolate_prepared::{Dtype, NpyError, ObjectState, Prepared, PreparedObject, PreparedPathError, Schema};
pub use pysolate_vfs::{Access, Change, ChangeKind, Kind, Mount, MountError};
pub use result::{LimitReached, ProgramError, RunResult, Status};
pub use run::{Optimizations, Plm, Run};
pub use runtime::{Runtime, explain};
pub use scout::ScoutReport;

/// What it takes to write a tool.
pub mod tool {
    pub use async_trait::async_trait;
    pub use pysolate_contract::{
        Arguments, Authority, Call, Contract, DefinitionError, Effect, Failure, FailureKind, FailurePolicy, Footprint,
        Hooks, Param, Reply, Schema, Share, Speculation, Staged, Tally, Temporal, Tool, ToolDef, Validation,
        python_name,
    };
}

/// Each of these locks guards one run's state, which nothing reads after a panic has ended that run.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
