//! Cells that build on each other.

use std::io;
use std::sync::Arc;

use futures::Stream;
use pysolate_contract::ToolDef;
use pysolate_runtime::{Answer, Error, Run, Slot, State};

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

    /// Goes on with a suspended cell, given answers by the ids of what is pending. Name its state with [`Run::after`].
    pub fn resume(&self, answers: impl IntoIterator<Item = (impl Into<String>, Answer)>) -> Run {
        Run::resuming(self.tenant(), answers.into_iter().map(|(id, answer)| (id.into(), answer)).collect())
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

    /// Gives it these [client tools](ToolDef::client), in place of any that it had. They are part of its state.
    pub fn declare(&self, tools: Vec<ToolDef>) -> Result<(), Error> {
        self.runtime.tenant().admit_client_tools(&tools)?;
        self.slot.change(|state| state.with_client_tools(tools))
    }

    /// Goes on with its suspended cell, given answers to some or all of what is pending, by their ids.
    pub fn resume(&self, answers: impl IntoIterator<Item = (impl Into<String>, Answer)>) -> Run {
        self.runtime.resume(answers).in_slot(self.slot.clone())
    }

    /// Undoes its suspended cell, if it has one. The effects that the cell has had remain.
    pub fn abandon(&self) -> Result<(), Error> {
        self.slot.change(|state| Ok(state.abandoned()))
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
