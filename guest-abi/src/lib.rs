//! The values that cross between Pysolate's Host and its guest, and their encodings.
//!
//! Nothing here knows of wasmtime. Every decoder treats its input as hostile.

mod json;
mod value;
mod wire;

pub use json::JsonError;
pub use num_bigint::BigInt;
pub use value::{Value, weight, weight_within};
pub use wire::WireError;

/// How deeply lists and dicts may nest in a value that crosses the boundary.
pub const MAX_DEPTH: usize = 200;

/// A tool's position in the list that a run was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ToolId(pub u32);

impl ToolId {
    /// The id as an index into a per-tool table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
