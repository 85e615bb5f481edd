//! What one cell leaves to the next, and the format in which that is stored.
//!
//! Internal to Pysolate: any release may change it. The format, in `docs/session-format.md`, is stable.
//!
//! Invariant: a [`State`] never changes and holds no authority. Reading one treats it as hostile, and takes memory in
//! proportion to its size. This crate runs nothing.

mod blob;
mod file;
mod files;
mod history;
mod manifest;
mod memory;
mod note;
mod pages;
mod segment;
mod state;

pub use blob::{Blob, Digest, Sink};
pub use files::Files;
pub use history::{History, MAX_HISTORY};
pub use memory::{Memory, Original, StoredMemory};
pub use note::Note;
pub use pages::PAGE;
pub use segment::{Segment, sealed_file};
pub use state::{Clocks, Interpreter, Listing, MAX_LISTINGS, State, Suspension};
