//! Logs a run's effects, and has a cell's noted in its session's store.

use std::collections::HashMap;

use parking_lot::Mutex;
use pysolate::{EffectLog, Problem, SentEffect};

use crate::log::Subject;
use crate::sessions::Notes;

pub(crate) struct Effects {
    subject: Subject,
    notes: Option<Notes>,
    /// Those whose tools have not answered. They are logged as unknown once the run has let go of this.
    unanswered: Mutex<HashMap<u64, SentEffect>>,
}

impl Effects {
    pub fn new(subject: Subject, notes: Option<Notes>) -> Self {
        Self { subject, notes, unanswered: Mutex::default() }
    }
}

#[async_trait::async_trait]
impl EffectLog for Effects {
    async fn sending(&self, effect: &SentEffect) -> Result<(), Problem> {
        if let Some(notes) = &self.notes {
            let unnoted = |_| ("it could not be noted in the session's store first", "try again later");
            notes.before(pysolate::note_of(effect)).await.map_err(unnoted)?;
        }
        self.unanswered.lock().extend((effect.tool != SentEffect::FILES).then(|| (effect.serial, effect.clone())));
        Ok(())
    }

    async fn answered(&self, effect: &SentEffect) {
        self.unanswered.lock().remove(&effect.serial);
        self.subject.effect(effect);
        if let Some(notes) = &self.notes {
            notes.after(pysolate::note_of(effect)).await;
        }
    }
}

impl Drop for Effects {
    fn drop(&mut self) {
        self.unanswered.get_mut().values().for_each(|effect| self.subject.effect(effect));
    }
}
