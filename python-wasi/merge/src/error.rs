//! The reasons a component is refused.
//!
//! Invariant: every pass reports what it does not understand here; none skips it.

use wasm_encoder::reencode;
use wasmparser::BinaryReaderError;

/// Why a component could not be merged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// The input does not start with a component's header.
    #[error("the input is not a WebAssembly component; pass the output of componentize-py")]
    NotAComponent,
    /// The input is malformed, or uses a WebAssembly proposal that the merge does not know.
    #[error("the component is invalid, or uses a WebAssembly proposal that cannot be merged: {0}")]
    InvalidInput(#[from] BinaryReaderError),
    /// A module runs code when it is instantiated, so its initial state is unknown.
    #[error("core module {module} has a start function; pre-initialise the component before merging it")]
    StartFunction {
        /// The module's index in the component.
        module: u32,
    },
    /// A segment does not fit, so instantiating the input would trap.
    #[error("a segment ends at {end}, past the end of its {space} at {size}; the component could never start")]
    SegmentOutOfBounds {
        /// Either `"memory"` or `"table"`.
        space: &'static str,
        /// Where the segment ends, in bytes or slots.
        end: u64,
        /// The initial size of the memory or table, in the same unit.
        size: u64,
    },
    /// Reachable code treats a table or a segment as run-time state.
    #[error("cannot merge function {function:?}: it uses {instruction}, but tables and segments must be static")]
    Instruction {
        /// The function's name, if it has one.
        function: String,
        /// The instruction and its immediates.
        instruction: String,
    },
    /// The component is valid, but is not shaped like one dynamically linked program.
    #[error("cannot merge a component with {what}")]
    Unsupported {
        /// The construct that was found.
        what: String,
    },
    /// The result failed validation.
    #[error("the merged component is invalid, which is a bug in pysolate-merge: {0}")]
    InvalidOutput(#[source] BinaryReaderError),
}

pub(crate) type Result<T> = std::result::Result<T, MergeError>;

pub(crate) fn unsupported(what: impl Into<String>) -> MergeError {
    MergeError::Unsupported { what: what.into() }
}

impl From<reencode::Error> for MergeError {
    fn from(error: reencode::Error) -> Self {
        match error {
            reencode::Error::ParseError(error) => Self::InvalidInput(error),
            other => unsupported(format!("an item that cannot be encoded again ({other})")),
        }
    }
}
