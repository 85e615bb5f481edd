//! Keeps tenants' quotas in Valkey or Redis, so that they hold across processes.
//!
//! Invariant: no run starts without a lease. A lease expires by the store's clock unless its process renews it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use pysolate_config::Quota;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisError, RedisResult, Script};

use crate::refusal::Refusal;
use crate::{Error, log};

/// A store that takes longer than this to connect or to answer is taken to be lost.
const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_BEAT: Duration = Duration::from_millis(500);
/// After a loss, this many renewals pass before a new lease is taken. By then the other processes have put back theirs.
const BEATS_TO_RECOVER: u32 = 4;

pub(crate) struct Store {
    client: Client,
    lease_ms: u64,
    take: Script,
    renew: Script,
    /// Sets this process's leases apart from all others.
    process: u128,
    issued: AtomicU64,
    link: Mutex<Link>,
    /// The names of the leases in use, under their tenants' keys.
    held: Mutex<HashMap<String, HashSet<String>>>,
    /// The keys and names of leases that ended while the store was lost. None is taken then, so they are few.
    owed: Mutex<Vec<(String, String)>>,
}

#[derive(Default)]
struct Link {
    connection: Option<MultiplexedConnection>,
    /// How many renewals must still succeed before the store is trusted.
    recovering: u32,
}

/// One of a tenant's slots.
pub(crate) struct Lease {
    store: Arc<Store>,
    key: String,
    /// Absent once there is nothing to give back.
    name: Option<String>,
}

impl Store {
    /// A store that cannot be reached yet is no error: it is tried again for as long as the service runs.
    pub async fn open(url: &str, lease: Duration) -> Result<Arc<Self>, Error> {
        let fix = "store under [service] is not a valid URL; write one like \"redis://:PASSWORD@127.0.0.1:6379/0\"";
        let store = Arc::new(Self {
            client: Client::open(url).map_err(|_| Error::Setting(fix.into()))?,
            lease_ms: lease.as_millis() as u64,
            take: Script::new(include_str!("take.lua")),
            renew: Script::new(include_str!("renew.lua")),
            process: fastrand::u128(..) ^ std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos(),
            issued: AtomicU64::new(0),
            link: Mutex::default(),
            held: Mutex::default(),
            owed: Mutex::default(),
        });
        store.beat().await;
        tokio::spawn(keep(Arc::downgrade(&store), (lease / 4).min(LONGEST_BEAT)));
        Ok(store)
    }

    pub fn is_up(&self) -> bool {
        self.link.lock().recovering == 0
    }

    /// A lease, or none if all of the tenant's slots are in use.
    pub async fn take(self: &Arc<Self>, tenant: &str, quota: Quota) -> Result<Option<Lease>, Refusal> {
        let mut connection = self.connection().filter(|_| self.is_up()).ok_or(Refusal::StoreUnavailable)?;
        let name = format!("{:x}-{}", self.process, self.issued.fetch_add(1, Ordering::Relaxed));
        // It exists before the store is asked, so that a request which is dropped meanwhile still gives it back.
        let mut lease =
            Lease { store: self.clone(), key: format!("pysolate:{{{tenant}}}:runs"), name: Some(name.clone()) };
        let (runs, period) = quota.rate.map_or((0, 0), |rate| (rate.runs, rate.per.as_millis() as u64));
        let mut script = self.take.key(&lease.key);
        script.key(format!("pysolate:{{{tenant}}}:rate")).arg((&name, self.lease_ms, quota.max_runs, runs, period));
        let answer: i64 = script.invoke_async(&mut connection).await.map_err(|error| {
            self.lose(&error);
            Refusal::StoreUnavailable
        })?;
        if answer == 0 {
            self.held.lock().entry(lease.key.clone()).or_default().insert(name);
            return Ok(Some(lease));
        }
        lease.name = None;
        u64::try_from(answer).map_or(Ok(None), |wait| Err(Refusal::RateLimited(Duration::from_millis(wait))))
    }

    fn connection(&self) -> Option<MultiplexedConnection> {
        self.link.lock().connection.clone()
    }

    fn lose(&self, error: &RedisError) {
        let old = std::mem::replace(&mut *self.link.lock(), Link { connection: None, recovering: BEATS_TO_RECOVER });
        if old.recovering == 0 {
            log(format_args!("the quota store cannot be used, so new runs are refused until it is back: {error}"));
        }
    }

    async fn beat(&self) {
        if let Err(error) = self.renew().await {
            return self.lose(&error);
        }
        let mut link = self.link.lock();
        let recovered = link.recovering == 1;
        link.recovering = link.recovering.saturating_sub(1);
        drop(link);
        if recovered {
            log("the quota store is back");
        }
    }

    async fn renew(&self) -> RedisResult<()> {
        let connection = match self.connection() {
            Some(connection) => connection,
            None => {
                let config = AsyncConnectionConfig::new();
                let config = config.set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE));
                let connection = self.client.get_multiplexed_async_connection_with_config(&config).await?;
                self.link.lock().connection.insert(connection).clone()
            }
        };
        // Renewing a lease of the process's own shows that the store takes scripts and writes, which a replica does not.
        let mut held = self.held.lock().clone();
        held.insert(format!("pysolate:process:{:x}", self.process), HashSet::from(["alive".into()]));
        let renewals = held.iter().map(|(key, names)| self.renew_some(connection.clone(), key, names));
        try_join_all(renewals).await?;
        let owed = std::mem::take(&mut *self.owed.lock());
        join_all(owed.into_iter().map(|(key, name)| self.give_back(key, name))).await;
        Ok(())
    }

    async fn give_back(&self, key: String, name: String) {
        if let Some(mut connection) = self.connection()
            && redis::cmd("ZREM").arg(&key).arg(&name).exec_async(&mut connection).await.is_ok()
        {
            return;
        }
        self.owed.lock().push((key, name));
    }

    async fn renew_some(
        &self,
        mut connection: MultiplexedConnection,
        key: &str,
        names: &HashSet<String>,
    ) -> RedisResult<()> {
        self.renew.key(key).arg(self.lease_ms).arg(names).invoke_async::<()>(&mut connection).await?;
        // A lease that was given back meanwhile may have just been put back.
        let ended: Vec<_> = match self.held.lock().get(key) {
            Some(held) => names.difference(held).cloned().collect(),
            None => names.iter().cloned().collect(),
        };
        if ended.is_empty() {
            return Ok(());
        }
        redis::cmd("ZREM").arg(key).arg(ended).exec_async(&mut connection).await
    }
}

async fn keep(store: Weak<Store>, beat: Duration) {
    loop {
        tokio::time::sleep(beat).await;
        let Some(store) = store.upgrade() else { return };
        store.beat().await;
    }
}

impl Lease {
    pub async fn release(mut self) {
        if let Some(release) = self.end() {
            // As a task, it goes on if the client leaves.
            let _ = release.await;
        }
    }

    fn end(&mut self) -> Option<tokio::task::JoinHandle<()>> {
        let (name, key) = (self.name.take()?, std::mem::take(&mut self.key));
        let mut held = self.store.held.lock();
        if held.get_mut(&key).is_some_and(|names| names.remove(&name) && names.is_empty()) {
            held.remove(&key);
        }
        drop(held);
        let store = self.store.clone();
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move { store.give_back(key, name).await }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.end();
    }
}
