//! A name for the latest state.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Error;
use crate::state::State;

/// Holds a session's state, and lets one cell at a time change it.
#[derive(Debug, Default)]
pub struct Slot(Mutex<(State, bool)>);

/// The right to change it.
pub(super) struct Turn(Arc<Slot>);

impl Slot {
    /// One that starts with `state`.
    pub fn new(state: State) -> Self {
        Self((state, false).into())
    }

    /// What the last cell that was kept left.
    pub fn state(&self) -> State {
        self.0.lock().0.clone()
    }

    /// Replaces the state, unless a cell is running.
    pub fn change(self: &Arc<Self>, change: impl FnOnce(State) -> Result<State, Error>) -> Result<(), Error> {
        let _turn = self.take_turn()?;
        change(self.state()).map(|next| self.set(next))
    }

    pub(super) fn take_turn(self: &Arc<Self>) -> Result<Turn, Error> {
        if std::mem::replace(&mut self.0.lock().1, true) { Err(Error::Busy) } else { Ok(Turn(self.clone())) }
    }

    pub(super) fn set(&self, state: State) {
        let _dropped_after_the_lock = std::mem::replace(&mut self.0.lock().0, state);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.0.lock().1 = false;
    }
}
