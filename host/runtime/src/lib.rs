//! One run, from its first source byte to its result. `lifecycle` is the place to start reading.
//!
//! Internal to Pysolate: any release may change it. The stable interface is the `pysolate` crate.
//!
//! The core makes each call at its call site. All else is an `Extension`, in a folder of its own: `plan`, `scout`,
//! `journal`, `recording`, `advice`, `session`, `suspension`, `staging`, `family` and `events`.

mod advice;
mod calls;
mod client;
mod context;
mod error;
mod events;
mod execution;
mod explain;
mod extension;
mod family;
mod images;
mod journal;
mod lifecycle;
mod options;
mod package;
mod plan;
mod recording;
mod result;
mod run;
mod scout;
mod session;
mod site;
mod staging;
mod state;
mod suspension;
mod tenant;
mod timeline;
mod tool_names;

pub use advice::{Advice, Suggestion};
pub use error::Error;
pub use events::Event;
pub use explain::explain;
pub use family::{Family, FamilyError, FamilyOptions};
pub use images::Images;
pub use options::{Optimizations, Plm};
pub use package::Package;
pub use pysolate_sandbox::allow_blocking_in_place;
pub use recording::Recording;
pub use result::{DatasetReport, LimitReached, Output, ProgramError, RunResult, ScoutReport, Sharing, Status};
pub use run::{Run, Source, random_id};
pub use session::Slot;
pub use site::{Distribution, Site};
pub use state::{State, note_of};
pub use suspension::Answer;
pub use tenant::{Reloaded, Settings, Tenant};
