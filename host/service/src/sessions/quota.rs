//! Counts what each tenant keeps.
//!
//! Other processes write too, so the count comes from listing the store. A process adds its own changes in between,
//! and spends at most a small share of its time on listing.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use object_store::path::Path;
use pysolate_config::SessionQuota;
use pysolate_contract::format_size;

use super::objects::Objects;
use crate::refusal::Refusal;

/// A count is good for this many times as long as it took.
const REST: u32 = 20;
/// A change as small as this relies on a count up to that old.
const SMALL: (i64, Duration) = (256 << 10, Duration::from_secs(60));

#[derive(Default)]
pub(super) struct Tally {
    sessions: u64,
    bytes: u64,
    /// When it was counted, and how long that took.
    counted: Option<(Instant, Duration)>,
}

impl Tally {
    /// Counts a change, unless it grows past the quota.
    pub async fn admit(
        &mut self,
        objects: &Objects,
        tenant: &str,
        quota: SessionQuota,
        [sessions, bytes]: [i64; 2],
    ) -> Result<(), Refusal> {
        let is_due = self.counted.is_none_or(|(when, cost)| match self.refusal(quota, [sessions, bytes]) {
            Some(_) => when.elapsed() > cost,
            None => when.elapsed() > cost * REST && (sessions > 0 || bytes > SMALL.0 || when.elapsed() > SMALL.1),
        });
        if is_due {
            *self = Self::count(objects, tenant).await?;
        }
        self.refusal(quota, [sessions, bytes]).map_or(Ok(()), Err)?;
        self.add([sessions, bytes]);
        Ok(())
    }

    pub fn add(&mut self, [sessions, bytes]: [i64; 2]) {
        self.sessions = self.sessions.saturating_add_signed(sessions);
        self.bytes = self.bytes.saturating_add_signed(bytes);
    }

    fn refusal(&self, quota: SessionQuota, [sessions, bytes]: [i64; 2]) -> Option<Refusal> {
        let message = if sessions > 0 && self.sessions >= quota.max_sessions {
            format!("the tenant has its {} sessions; delete some, or raise its max_sessions", quota.max_sessions)
        } else if bytes > 0 && self.bytes.saturating_add_signed(bytes) > quota.session_bytes {
            let most = format_size(quota.session_bytes);
            format!("the tenant's sessions would take more than {most}; delete some, or raise its session_bytes")
        } else {
            return None;
        };
        Some(Refusal::SessionQuota(message))
    }

    async fn count(objects: &Objects, tenant: &str) -> object_store::Result<Self> {
        let (began, mut ids, mut bytes) = (Instant::now(), HashSet::new(), 0);
        let mut listed = objects.quick.list(Some(&Path::from(tenant)));
        while let Some(object) = listed.try_next().await? {
            ids.extend(object.location.parts().nth(1).map(|id| id.as_ref().to_owned()));
            bytes += object.size;
        }
        Ok(Self { sessions: ids.len() as u64, bytes, counted: Some((Instant::now(), began.elapsed())) })
    }
}
