//! All that one cell leaves to the next.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::blob::{Blob, Digest};
use crate::files::Files;
use crate::history::History;
use crate::memory::{Memory, StoredMemory};
use crate::note::Note;

/// How many listings a state remembers.
pub const MAX_LISTINGS: usize = 64;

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
    /// As its last cell ended.
    pub files: Files,
    /// The declarations of the tools that its caller executes.
    pub client_tools: Option<Arc<Blob>>,
    /// The cell that has begun from all the above, and waits for an answer.
    pub suspension: Option<Arc<Suspension>>,
    /// The effects of cells that were cut off, which no result has told of.
    pub interrupted: Vec<Note>,
    /// The last listings that its cells read to their ends, newest first.
    pub listings: Arc<Vec<Listing>>,
}

/// How long a listing by pages was. It only guides guesses, so any values will do.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    /// The tool's name.
    pub tool: String,
    /// Names its arguments, but for the page's position and length.
    pub id: Digest,
    /// On all its pages.
    pub items: u32,
    /// The length of its full pages, if it had any.
    pub full: Option<u32>,
}

/// A cell that waits. The runtime gives its parts their meaning.
#[derive(Clone, Default)]
pub struct Suspension {
    /// How it started, and then what it read before each suspension.
    pub history: History,
    /// What it waits for, and what it has used.
    pub waiting: Bytes,
    /// As they are now.
    pub files: Files,
    /// Its guest, for as long as that is kept. It is never stored.
    pub guest: Option<Arc<dyn Any + Send + Sync>>,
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

impl Clocks {
    /// The wall clock's reading now.
    pub fn wall_now() -> u64 {
        UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
    }

    /// The clocks that start where these ended. The monotonic one has gone on meanwhile, and never goes back.
    #[must_use]
    pub fn resumed(self) -> Self {
        let pause = if self.wall == 0 { 0 } else { Self::wall_now().saturating_sub(self.wall) };
        Self { monotonic: self.monotonic.saturating_add(pause), ..self }
    }

    /// No clock comes near the end of its range.
    pub fn are_plausible(&self) -> bool {
        self.monotonic.max(self.processor) < 1 << 62
    }
}

impl State {
    /// Its files now, which are its suspended cell's if it has one.
    pub fn present_files(&self) -> &Files {
        self.suspension.as_ref().map_or(&self.files, |suspension| &suspension.files)
    }

    /// Takes in what was noted by cells that began from it and stored nothing. If any had an effect, a suspended cell
    /// ends, since resuming it would repeat that.
    pub fn interrupt(&mut self, notes: Vec<Note>) {
        let (mut positions, mut latest) = (HashMap::new(), Vec::new());
        for note in notes {
            match *positions.entry(note.serial).or_insert(latest.len()) {
                at if at == latest.len() => latest.push(note),
                at => latest[at] = note,
            }
        }
        latest.retain(|note| note.took_effect != Some(false));
        self.suspension.take_if(|_| !latest.is_empty());
        self.interrupted.extend(latest);
    }

    /// Roughly the Host's memory that it holds.
    pub fn weight(&self) -> usize {
        let memory = match &self.interpreter {
            Some(Interpreter::Live(memory)) => memory.weight(),
            Some(Interpreter::Stored(memory)) => memory.weight(),
            None => 0,
        };
        let suspended =
            self.suspension.as_ref().map_or(0, |it| it.history.weight() + it.waiting.len() + it.files.weight());
        let tools = self.client_tools.as_ref().map_or(0, |tools| tools.bytes.len());
        memory + self.files.weight() + self.history.weight() + suspended + tools
    }
}
