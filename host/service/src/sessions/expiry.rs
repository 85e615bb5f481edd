//! Deletes the sessions that have expired. Any process may, and several may at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;

use super::head::{Head, now};
use super::objects::Key;
use super::saved::Sessions;
use super::turn::Turn;
use crate::refusal::Refusal;

const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(300)];
/// What has no head, and has not changed for this long, is left from a process that died.
const ABANDONED: Duration = Duration::from_secs(3600);

/// `expiries` gives the default expiry, and each tenant's by its name. It never ends.
pub(crate) async fn sweep(sessions: Arc<Sessions>, expiries: impl Fn() -> (Duration, Vec<(String, Duration)>)) {
    loop {
        let (default, tenants) = expiries();
        let shortest = tenants.iter().map(|(_, expiry)| *expiry).fold(default, Duration::min);
        let tenants = tenants.into_iter().map(|(name, expiry)| (Key::tenant_part(&name), expiry)).collect();
        // A failure has been logged, and the next round tries again.
        let _ = sweep_once(&sessions, default, &tenants).await;
        let idle = sessions.cache.lock().trim();
        drop(idle);
        tokio::time::sleep((shortest / 2).clamp(PAUSES[0], PAUSES[1])).await;
    }
}

async fn sweep_once(
    sessions: &Arc<Sessions>,
    default: Duration,
    tenants: &HashMap<String, Duration>,
) -> Result<(), Refusal> {
    let (mut changed, mut listed) = (HashMap::new(), sessions.objects.quick.list(None));
    while let Some(object) = listed.try_next().await? {
        let mut parts = object.location.parts().map(|part| part.as_ref().to_owned());
        let Some(key) = parts.next().zip(parts.next()).map(|(tenant, id)| Key { tenant, id }) else { continue };
        let time = Duration::from_millis(object.last_modified.timestamp_millis().try_into().unwrap_or(0));
        changed.entry(key).and_modify(|last: &mut Duration| *last = time.max(*last)).or_insert(time);
    }
    for (key, last) in changed {
        let idle = now().saturating_sub(last);
        if idle > *tenants.get(&key.tenant).unwrap_or(&default) {
            let _ = expire(sessions, key, idle).await;
        }
    }
    Ok(())
}

/// The head has the last word, since another service may keep its sessions for longer.
async fn expire(sessions: &Arc<Sessions>, key: Key, idle: Duration) -> Result<(), Refusal> {
    let turn = match Turn::take(sessions.clone(), key.clone()).await {
        Err(Refusal::NoSession) if idle > ABANDONED => return sessions.purge(&key).await,
        turn => turn?,
    };
    let head = sessions.objects.read(&key.record(turn.head())).await?;
    let is_alive = head.and_then(|object| Head::decode(&object).ok()).is_some_and(|(head, _)| head.expires >= now());
    if is_alive { Ok(()) } else { turn.delete().await }
}
