//! Keeps a suspended cell's guest for a few seconds, so that a quick answer costs no replay.
//!
//! Invariant: the state is whole without it. It is used only by a run that would have replayed to the very same place.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pysolate_state::Suspension;
use tokio::runtime::{Handle, Id};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::execution::Underway;
use crate::result::RunResult;
use crate::run::Run;

const KEPT_FOR: Duration = Duration::from_secs(3);
/// What a guest counts for beside its memory, which bounds how many a tenant has.
const OVERHEAD_MIB: u64 = 8;

/// What a suspension holds its guest in.
#[derive(Default)]
pub(super) struct Place(Mutex<Option<Kept>>);

struct Kept {
    underway: Underway,
    /// Its calls are tasks of this executor.
    executor: Id,
    secrets: Option<[u8; 32]>,
    _room: OwnedSemaphorePermit,
    _wanted: oneshot::Sender<()>,
}

/// Empties a place, also if its executor shuts down.
struct Eviction(std::sync::Weak<Place>);

impl Drop for Eviction {
    fn drop(&mut self) {
        let _dropped_after_the_lock = self.0.upgrade().and_then(|place| place.0.lock().take());
    }
}

fn place(suspension: &Suspension) -> Option<Arc<Place>> {
    suspension.guest.clone()?.downcast().ok()
}

/// Keeps the guest of the cell that has this result, if there is room.
pub(crate) fn keep(underway: Underway, result: &RunResult) {
    let Some(state) = result.state() else { return };
    let Some(place) = state.0.suspension.as_deref().and_then(place) else { return };
    let (run, tenant) = (&underway.execution.run, underway.execution.run.options.tenant.clone());
    let size = ((run.usage.growth() + state.size() as u64) >> 20) + OVERHEAD_MIB;
    let Ok(room) = tenant.kept.clone().try_acquire_many_owned(size.try_into().unwrap_or(u32::MAX)) else { return };
    if tenant.images.engine().is_crowded() {
        return;
    }
    let secrets = run.jobs.caller().secrets.digest().copied();
    run.jobs.serve(Default::default());
    let ((wanted, unwanted), eviction) = (oneshot::channel(), Eviction(Arc::downgrade(&place)));
    *place.0.lock() = Some(Kept { underway, executor: Handle::current().id(), secrets, _room: room, _wanted: wanted });
    tokio::spawn(async move {
        let _eviction = eviction;
        tokio::select! {
            _ = tokio::time::timeout(KEPT_FOR, unwanted) => {}
            () = tenant.images.engine().crowded() => {}
        }
    });
}

/// The suspension's guest, if it suits the run. Either way it is kept no longer.
pub(super) fn take(suspension: &Suspension, run: &Run) -> Option<Underway> {
    let Kept { underway, executor, secrets, .. } = place(suspension)?.0.lock().take()?;
    let (then, now) = (&underway.execution.run.options, &run.options);
    let suits = Arc::ptr_eq(&then.tenant, &now.tenant)
        && (&then.limits, then.plm, then.optimizations) == (&now.limits, now.plm, now.optimizations)
        && (then.capture, then.commit) == (now.capture, now.commit)
        && !now.playback.observed
        && (executor, secrets.as_ref()) == (Handle::current().id(), run.caller.secrets.digest());
    suits.then_some(underway)
}
