//! An engine, and its packages: how they are set up and stored, and which guest a run gets.
//!
//! Internal to Pysolate: any release may change it. The stable interface is the `pysolate` crate.

mod build;
mod engine;
mod guests;
mod index;
mod install;
mod needs;
mod stored;

pub use engine::{Engine, EngineBuilder, distributions, packages};
pub use install::Requirements;
