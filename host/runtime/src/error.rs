//! Why Pysolate itself could not run a program. How a program failed is in its result.

use pysolate_abi::WireError;
use pysolate_contract::{DefinitionError, Problem};
use pysolate_vfs::{Errno, MountError};

use crate::package::Package;

/// A fault in the Host or in how it was set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tool cannot be offered.
    #[error(transparent)]
    Tool(#[from] DefinitionError),
    /// No tool has this name.
    #[error("there is no tool named {0:?}; use a name from the configuration")]
    NoSuchTool(String),
    /// The configuration names an MCP server, or an API, whose tools it does not have yet.
    #[error("the MCP server or API {0:?} is not connected; await `Config::connect` first")]
    NotConnected(String),
    /// The mounts do not fit together.
    #[error(transparent)]
    Mount(#[from] MountError),
    /// The value for `inputs` cannot cross into the guest.
    #[error("the program's inputs cannot be delivered: {0}")]
    Inputs(WireError),
    /// A run could not be recorded, or a file is not a whole recording.
    #[error("the recording cannot be used: {0}")]
    Recording(Problem),
    /// A replay did something that the recorded run did not. This names the first difference.
    #[error("the run does not match the recording: {0}; replay the recorded program, or record this one")]
    Mismatch(String),
    /// Bytes are not a whole saved session, or this runtime cannot go on from a state. It is as it was.
    #[error("the session cannot be used: {0}")]
    Session(Problem),
    /// A session runs one cell at a time.
    #[error("the session is running another cell; wait for its result, or fork the session")]
    Busy,
    /// A session takes no other cell while one waits for an answer.
    #[error("the session has a suspended cell; resume it or abandon it first")]
    Suspended,
    /// An answer does not fit its question. The cell is still suspended.
    #[error("{0}")]
    Answer(Problem),
    /// An answer is for a question that has had one, or was withdrawn. Nothing has changed.
    #[error("{0}")]
    NotPending(Problem),
    /// A session's file cannot be read or written.
    #[error("{}", problem)]
    File {
        /// What the file system said.
        errno: Errno,
        /// That in words, with the path.
        problem: Problem,
    },
    /// A guest with this package is needed, and there is none. `Engine::set_up` builds one.
    #[error("{0} is not set up for this version of Pysolate; set it up first")]
    NotSetUp(Package),
    /// A guest with packages could not be built, copied or loaded.
    #[error("{0}")]
    Setup(Problem),
    /// WebAssembly could not be set up on this machine.
    #[error("cannot start the guest: {0}")]
    Engine(String),
}

impl Error {
    #[doc(hidden)]
    pub fn engine(error: impl std::fmt::Display) -> Self {
        Self::Engine(format!("{error:#}"))
    }
}
