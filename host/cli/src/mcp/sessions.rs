//! The sessions that a client has named. They last as long as the server.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate::{Error, Run, RunResult, Slot};
use pysolate_contract::format_size;

const MAX_SESSIONS: usize = 1000;
const MAX_NAME: usize = 256;
/// What they may hold together.
const MAX_BYTES: usize = 4 << 30;

#[derive(Default)]
pub struct Sessions {
    named: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Arc<Slot>>>>>,
    bytes: Mutex<usize>,
}

impl Sessions {
    /// Runs a cell. Clients send calls side by side, so it waits for those that came before it.
    pub async fn run(&self, name: &str, run: Run) -> Result<RunResult, Error> {
        let session = {
            let mut named = self.named.lock();
            if name.len() > MAX_NAME {
                return Err(Error::Session((format!("its name has over {MAX_NAME} bytes"), "use a short one").into()));
            } else if named.len() >= MAX_SESSIONS && !named.contains_key(name) {
                return Err(Error::Session((format!("there are {MAX_SESSIONS} already"), "use one of those").into()));
            }
            named.entry(name.into()).or_default().clone()
        };
        let slot = session.lock().await;
        let before = slot.state();
        let mut result = run.in_slot(slot.clone()).await?;
        let bytes = &mut *self.bytes.lock();
        match *bytes - before.size() + slot.state().size() {
            total @ ..=MAX_BYTES => *bytes = total,
            _ => {
                slot.change(|_| Ok(before))?;
                result.lose_state(format!("all sessions may hold {}; keep less", format_size(MAX_BYTES as u64)));
            }
        }
        Ok(result)
    }
}
