//! How a guest's program ended.

use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use crate::bindings::Uncaught;
use crate::state::State;
use crate::stop::{Limit, Stop};

/// The exit status of a process that aborted.
const ABORTED: u8 = 134;

/// How a guest's program ended.
pub enum Exit {
    /// With status 0, and with its value encoded if it has one.
    Succeeded(Option<Vec<u8>>),
    /// With another status.
    Failed {
        /// That status.
        status: u8,
        /// The exception that ended it.
        error: Option<Uncaught>,
        /// Whether the interpreter itself broke, and so printed no traceback.
        crashed: bool,
        /// The limit that raised in it.
        limit: Option<Limit>,
    },
    /// From outside.
    Stopped(Stop),
}

impl Exit {
    pub(crate) fn new(returned: wasmtime::Result<(u8, Option<Vec<u8>>, Option<Uncaught>)>, state: &mut State) -> Self {
        let crashed = returned.as_ref().is_err_and(|trap| !trap.is::<I32Exit>());
        let (status, value, error) = match returned.map_err(wasmtime::Error::downcast) {
            Ok(returned) => returned,
            Err(Ok(stop)) => return Self::Stopped(stop),
            Err(Err(trap)) => explain(&trap, state.memory.refused),
        };
        if status == 0 {
            return state.shortage().map_or(Self::Succeeded(value), |limit| Self::Stopped(limit.into()));
        }
        let limit = match error.as_ref().map(|error| &*error.kind) {
            Some("MemoryError") if state.memory.refused => Some(Limit::Memory),
            Some("OSError" | "OperationalError") => state.files.exceeded().map(Limit::Files),
            // Libraries wrap the error in their own, as `shutil.copytree` does.
            _ => state.shortage(),
        };
        Self::Failed { status, error, crashed, limit }
    }
}

fn explain(trap: &wasmtime::Error, out_of_memory: bool) -> (u8, Option<Vec<u8>>, Option<Uncaught>) {
    let crash = |message: &str| (ABORTED, "GuestCrash", message.to_owned());
    let (status, kind, message) = match (trap.downcast_ref(), trap.downcast_ref(), trap.downcast_ref()) {
        (Some(I32Exit(status)), ..) => return (*status as u8, None, None),
        // Freeing all that filled the memory can overflow the stack too.
        _ if out_of_memory => (1, "MemoryError", String::new()),
        (_, Some(Trap::StackOverflow), _) => (1, "RecursionError", "the interpreter's stack overflowed".into()),
        (_, Some(Trap::UnreachableCodeReached), _) => {
            crash("the interpreter aborted, as it does if a program calls os.abort()")
        }
        (.., Some(ResourceTableError::Full)) => crash("the program has too many files and devices open; close some"),
        _ => crash(&format!("the interpreter crashed: {}", trap.root_cause())),
    };
    (status, None, Some(Uncaught { kind: kind.into(), message, line: None }))
}
