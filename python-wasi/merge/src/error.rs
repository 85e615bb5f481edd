//! The reasons a component is refused.
//!
//! Invariant: every pass reports what it does not understand here; none skips it.

use wasm_encoder::reencode;
use wasmparser::BinaryReaderError;

/// Why a component could not be merged.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum MergeError {
    #[error("the input is not a WebAssembly component; pass the output of componentize-py")]
    NotAComponent,
    #[error("the component is invalid, or uses a WebAssembly proposal that cannot be merged: {0}")]
    InvalidInput(#[from] BinaryReaderError),
    #[error("core module {module} has a start function; pre-initialise the component before merging it")]
    StartFunction { module: u32 },
    #[error("a segment ends at {end}, past the end of its {space} at {size}; the component could never start")]
    SegmentOutOfBounds { space: &'static str, end: u64, size: u64 },
    #[error("cannot merge function {function:?}: it uses {instruction}, but tables and segments must be static")]
    Instruction { function: String, instruction: String },
    #[error("cannot merge a component with {what}")]
    Unsupported { what: String },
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
