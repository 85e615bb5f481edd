//! All that one cell leaves to the next.

use std::collections::HashMap;
use std::sync::Arc;

use pysolate_vfs::Snapshot;
use serde::{Deserialize, Serialize};

use crate::blob::{Digest, Name};
use crate::history::History;
use crate::memory::{Memory, StoredMemory};

/// Roughly what a file system's entry takes.
const ENTRY: usize = 256;

/// All that one cell leaves to the next. The default is a new session's.
#[derive(Clone, Default)]
pub struct State {
    /// How many cells it has kept.
    pub cells: u64,
    /// Names the build of the guest that its memory fits.
    pub guest: Digest,
    /// That guest's package.
    pub package: Option<String>,
    /// The largest package that any of its cells may have imported.
    pub needs: Option<String>,
    /// Absent before the first cell.
    pub interpreter: Option<Interpreter>,
    /// As its last cell ended.
    pub clocks: Clocks,
    /// Its cells.
    pub history: History,
    /// Names the tools of the last cell in the history.
    pub tools: Digest,
    pub(crate) files: Arc<Snapshot>,
    /// For each large file, by the address of its contents, which `files` keeps alive.
    pub(crate) names: Arc<HashMap<usize, Arc<Name>>>,
}

/// A guest's memory.
#[derive(Clone)]
#[expect(missing_docs, reason = "their types say it")]
pub enum Interpreter {
    Live(Arc<Memory>),
    Stored(Arc<StoredMemory>),
}

/// Readings, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are the usual three")]
pub struct Clocks {
    pub wall: u64,
    pub monotonic: u64,
    pub processor: u64,
}

/// A file of this size is a blob of its own.
pub(crate) const LARGE_FILE: usize = 4 << 10;

pub(crate) fn address(contents: &Arc<Vec<u8>>) -> usize {
    Arc::as_ptr(contents).addr()
}

impl State {
    /// Its `/tmp`, its overlays and its open files.
    pub fn files(&self) -> &Snapshot {
        &self.files
    }

    /// Replaces those. A file that has not changed keeps its digest.
    pub fn set_files(&mut self, files: Snapshot) {
        let large = files.contents().filter(|contents| contents.len() >= LARGE_FILE).map(address);
        self.names = Arc::new(large.map(|at| (at, self.names.get(&at).cloned().unwrap_or_default())).collect());
        self.files = files.into();
    }

    /// Roughly the Host's memory that it holds.
    pub fn weight(&self) -> usize {
        let memory = match &self.interpreter {
            Some(Interpreter::Live(memory)) => memory.weight(),
            Some(Interpreter::Stored(memory)) => memory.weight(),
            None => 0,
        };
        let files = self.files.contents().map(|contents| contents.len()).sum::<usize>();
        memory + files + self.files.entries() * ENTRY + self.history.weight()
    }
}
