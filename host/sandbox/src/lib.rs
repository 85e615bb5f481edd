//! One guest, from its image to its end. This is the only crate that uses wasmtime.
//!
//! An [`Engine`] holds compiled [`Image`]s and a pool of [`Vacancy`]s. A [`Guest`] starts from an image, and reaches
//! the world only through its files and two traits: [`Host`] and [`Environment`].
//!
//! Invariant: nothing that a guest passes is trusted. It is checked here, before either trait sees it.

mod bindings;
pub mod cache;
mod engine;
mod exit;
mod files;
mod guest;
mod host;
mod imports;
pub mod load;
mod memory;
mod pagemap;
mod pages;
mod scheduler;
mod shortage;
mod signals;
mod stacks;
mod state;
mod stop;
mod usage;
mod wasi;

pub use bindings::Uncaught;
pub use bindings::pysolate::guest::arrays::{Occurrence, Schema as ArraySchema};
pub use engine::{Engine, Error, Image, Vacancy};
pub use exit::Exit;
pub use files::{MAX_OPEN_FILES, file_system, working_directory};
pub use guest::{Guest, Program, Setup};
pub use host::{Body, Clock, Environment, Footing, Host, Outcome, Stream, encode_failure, encode_final};
pub use pages::Dataset;
pub use scheduler::{Scheduler, allow_blocking_in_place};
pub use stop::{Limit, Stop};
pub use usage::Usage;
pub use wasi::Reader;
