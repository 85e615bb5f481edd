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
//!
//! The features `http`, `mcp`, `files`, `git` and `mail` each add a kind of tool, and `config` adds the file that
//! defines them. All are on by default.

mod function;
mod prompt;
mod runtime;
mod session;
mod settings;

pub use prompt::{Kept, STUB_BUDGET, stubs, stubs_for, stubs_within, toolset};
pub use pysolate_abi::{BigInt, JsonError, Value, WireError};
#[cfg(feature = "config")]
pub use pysolate_config::{ConfigError, Servers};
pub use pysolate_contract::{Limits, Problem, UnitError, parse_duration, parse_size};
pub use pysolate_jobs::{
    EffectLog, EffectState, Fate, LogicalCall, Origin, Pending, PendingKind, PhysicalCall, Proposal, Reason,
    ReasonKind, SentEffect, Served, WorkKind,
};
pub use pysolate_packages::{Engine, EngineBuilder, Requirements, distributions, packages};
pub use pysolate_plan::{Explanation, SiteExplanation};
pub use pysolate_prepared::{Dtype, NpyError, ObjectState, Prepared, PreparedObject, PreparedPathError, Schema};
pub use pysolate_runtime::{
    Advice, Answer, DatasetReport, Distribution, Error, Event, Family, FamilyError, FamilyOptions, LimitReached,
    Optimizations, Output, Package, Plm, ProgramError, Recording, Reloaded, Run, RunResult, ScoutReport, Sharing,
    State, Status, Suggestion,
};
#[doc(hidden)]
pub use pysolate_runtime::{Slot, allow_blocking_in_place, note_of, random_id};
pub use pysolate_vfs::{Access, Change, ChangeKind, Errno, FileEntry, Kind as FileKind, Mount, MountError};
pub use runtime::{Runtime, explain};
pub use session::Session;
pub use settings::Config;

/// What it takes to write a tool.
pub mod tool {
    pub use async_trait::async_trait;
    pub use pysolate_contract::{
        Arguments, Authority, BindError, Call, Contract, DefinitionError, Effect, Failure, FailureKind, FailurePolicy,
        Footprint, Hooks, Param, RateLimit, Reply, RequestSecrets, Schema, Share, Speculation, Staged, Tally, Temporal,
        Tool, ToolDef, Validation,
    };

    pub use crate::function::function;
}
