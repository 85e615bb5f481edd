//! The limits that raise in the program, which may then go on as if a record or a file were missing.
//!
//! Invariant: a run that has met one makes no more calls and does not end `ok`, unless its source names the error.

use std::sync::Arc;

use pysolate_vfs::Exceeded;

use super::Limit;

/// Tells which shortages a program is not written to handle.
#[derive(Clone, Default)]
pub(crate) struct Shortages {
    /// Absent if it may go on after any.
    source: Option<Arc<Vec<u8>>>,
    /// The errors that it has been searched for, and whether it names each.
    searched: Vec<(&'static str, bool)>,
}

impl Shortages {
    pub fn of(source: Arc<Vec<u8>>) -> Self {
        Self { source: Some(source), searched: Vec::new() }
    }

    pub fn unhandled(&mut self, out_of_memory: bool, files: Option<Exceeded>) -> Option<Limit> {
        let error = |exceeded: &Exceeded| if *exceeded == Exceeded::OpenFiles { "ENOMEM" } else { "ENOSPC" };
        if out_of_memory && !self.names("MemoryError") {
            return Some(Limit::Memory);
        }
        files.filter(|exceeded| !self.names(error(exceeded))).map(Limit::Files)
    }

    fn names(&mut self, error: &'static str) -> bool {
        let Some(source) = &self.source else { return true };
        let known = self.searched.iter().find(|(name, _)| *name == error).map(|(_, named)| *named);
        known.unwrap_or_else(|| {
            let named = source.windows(error.len()).any(|window| window == error.as_bytes());
            self.searched.push((error, named));
            named
        })
    }
}
