//! Sessions, kept in an object store so that any process can serve any of them.
//!
//! Invariant: every name starts with its tenant's, a session has one cell at a time, and a state counts only once its
//! head has been written, which is one step and the last. `docs/session-format.md` has the layout.

mod cache;
mod expiry;
mod head;
mod objects;
mod quota;
mod saved;
mod turn;

pub(crate) use self::cache::Saved;
pub(crate) use self::expiry::sweep;
pub(crate) use self::objects::Key;
pub(crate) use self::saved::Sessions;
pub(crate) use self::turn::{Notes, Turn};
