//! What a recording holds, and its file format: how a run started, all that reached it from outside, and how it ended.
//!
//! Invariant: reading treats a file as hostile. This crate runs nothing and performs no I/O.

mod format;
mod increment;
mod journal;
mod run;

pub use format::{read, write};
pub use increment::{Increment, Mark};
pub use journal::{CallEntry, CallOutcome, FileEntry, Journal, Version, decode_outcome};
pub use run::{Cell, End, Start, ToolSignature};
