//! Arrays that the Host reads before the program's `np.load` asks for them.
//!
//! A run's [`Objects`] holds one object for each occurrence of `np.load` on a [`Prepared`] path. The file is read,
//! verified, decoded and sealed; the run's [`Claimant`] may then take its body, once.
//!
//! Invariant: a body leaves an object only through a claim that checked its token, its occurrence and its file.
//! Every other ending frees it.

mod budget;
mod claim;
mod declaration;
mod header;
mod objects;
mod schema;
mod source;
mod stage;
mod state;
#[cfg(test)]
mod tests;

pub use budget::Budget;
pub use claim::{Body, Claimant, Occurrence, Refusal};
pub use declaration::{Declarations, Prepared, PreparedPathError, normalise};
pub use header::{Header, NpyError};
pub use objects::{MAX_OBJECTS, ObjectId, Objects, PreparedObject};
pub use schema::{Dtype, Schema};
pub use source::{Source, Stamp};
pub use state::ObjectState;
