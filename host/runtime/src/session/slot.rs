//! A name for the latest state.

use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::Problem;
use pysolate_jobs::{EffectLog, SentEffect};

use crate::error::Error;
use crate::state::State;

/// Holds a session's state, and lets one cell at a time change it.
#[derive(Debug, Default)]
pub struct Slot(Mutex<(State, bool)>);

/// The right to change it. If that is given up with no new state, the state takes in the effects that were sent.
pub(super) struct Turn {
    slot: Arc<Slot>,
    pub effects: Arc<Effects>,
}

#[derive(Default)]
pub(super) struct Effects(Mutex<Vec<SentEffect>>);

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
        let turn = self.take_turn()?;
        change(self.state()).map(|next| turn.set(next))
    }

    pub(super) fn take_turn(self: &Arc<Self>) -> Result<Turn, Error> {
        let was_taken = std::mem::replace(&mut self.0.lock().1, true);
        if was_taken { Err(Error::Busy) } else { Ok(Turn { slot: self.clone(), effects: Arc::default() }) }
    }
}

impl Turn {
    pub fn set(&self, state: State) {
        self.effects.0.lock().clear();
        let _dropped_after_the_lock = std::mem::replace(&mut self.slot.0.lock().0, state);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let effects = std::mem::take(&mut *self.effects.0.lock());
        if !effects.is_empty() {
            self.set(self.slot.state().interrupted_by(&effects));
        }
        self.slot.0.lock().1 = false;
    }
}

#[async_trait::async_trait]
impl EffectLog for Effects {
    async fn sending(&self, effect: &SentEffect) -> Result<(), Problem> {
        self.0.lock().push(effect.clone());
        Ok(())
    }

    async fn answered(&self, effect: &SentEffect) {
        self.0.lock().push(effect.clone());
    }
}
