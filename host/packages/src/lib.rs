//! An engine, and the guests that have numpy or pandas in them: how they are built and stored, and which a run gets.
//!
//! Internal to Pysolate: any release may change it. The stable interface is the `pysolate` crate.

mod build;
mod engine;
mod guests;
mod needs;
mod stored;

pub use engine::{Engine, EngineBuilder, packages};
