//! The limits that raise in the program, which may then go on as if a record or a file were missing.
//!
//! Invariant: a run that has met one makes no more calls and does not end `ok`, unless its source tells that error
//! from others: by `MemoryError`, or by `errno`.

use std::sync::Arc;

use pysolate_vfs::Exceeded;

use crate::stop::Limit;

/// Tells which shortages a program is not written to handle.
#[derive(Clone, Default)]
pub(crate) struct Shortages {
    /// Absent if it may go on after any.
    source: Option<Arc<Vec<u8>>>,
    /// Whether it names each of the two, once that has been asked.
    names: [Option<bool>; 2],
}

impl Shortages {
    pub fn of(source: Arc<Vec<u8>>) -> Self {
        Self { source: Some(source), names: [None; 2] }
    }

    pub fn unhandled(&mut self, out_of_memory: bool, files: Option<Exceeded>) -> Option<Limit> {
        if out_of_memory && !self.names(0, "MemoryError") {
            return Some(Limit::Memory);
        }
        files.filter(|_| !self.names(1, "errno")).map(Limit::Files)
    }

    fn names(&mut self, index: usize, word: &str) -> bool {
        let search = |source: &Arc<Vec<u8>>| source.windows(word.len()).any(|window| window == word.as_bytes());
        *self.names[index].get_or_insert_with(|| self.source.as_ref().is_none_or(search))
    }
}
