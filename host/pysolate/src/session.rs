//! Cells that build on each other.

use std::io;
use std::sync::Arc;

use futures::Stream;
use pysolate_runtime::{Error, Run, Slot, State};

use crate::runtime::Runtime;

/// A name for the latest [`State`], and the runtime that runs its cells. Its clones are the same session.
///
/// ```no_run
/// # async fn example(runtime: pysolate::Runtime) -> Result<(), pysolate::Error> {
/// let session = runtime.session();
/// session.run("rows = [1]").await?;
/// let fork = session.fork();
/// session.run("rows.append(2)").await?;
/// assert_eq!(fork.run("len(rows)").await?.value, 1.into());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Session {
    runtime: Runtime,
    slot: Arc<Slot>,
}

impl Runtime {
    /// A new session.
    pub fn session(&self) -> Session {
        self.session_from(State::default())
    }

    /// A session that goes on from a state, whichever runtime made that.
    pub fn session_from(&self, state: State) -> Session {
        Session { runtime: self.clone(), slot: Slot::new(state).into() }
    }
}

impl Session {
    /// The next cell. It starts from the state of the moment that it is awaited, or fails with [`Error::Busy`].
    pub fn run(&self, source: impl Into<Vec<u8>>) -> Run {
        self.runtime.run(source).in_slot(self.slot.clone())
    }

    /// The same for a cell that is still being written, as with [`Runtime::stream`].
    pub fn stream<C: Into<Vec<u8>>>(&self, chunks: impl Stream<Item = io::Result<C>> + Send + 'static) -> Run {
        self.runtime.stream(chunks).in_slot(self.slot.clone())
    }

    /// What the last cell that was kept left.
    pub fn state(&self) -> State {
        self.slot.state()
    }

    /// Goes back to an earlier state, or on to any other.
    pub fn restore(&self, state: State) -> Result<(), Error> {
        self.slot.change(|_| Ok(state))
    }

    /// Another session, which starts from this one's state.
    #[must_use]
    pub fn fork(&self) -> Self {
        self.runtime.session_from(self.state())
    }

    /// Its state as a file, for [`State::from_bytes`].
    pub fn save(&self) -> Vec<u8> {
        self.state().to_bytes()
    }

    /// One of its own files, in `/tmp` or an overlay, by its guest path.
    pub fn read_file(&self, path: &str) -> Result<Arc<Vec<u8>>, Error> {
        self.state().read_file(&self.runtime.tenant(), path)
    }

    /// Makes or replaces such a file, and makes its folders. It counts against the runtime's `disk` limit.
    pub fn write_file(&self, path: &str, contents: impl Into<Vec<u8>>) -> Result<(), Error> {
        self.slot.change(|state| state.with_file(&self.runtime.tenant(), path, contents.into()))
    }
}
