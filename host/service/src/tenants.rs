//! The tenants, and the tokens that name them.
//!
//! Invariant: a reload changes every tenant or none. A token is looked up by its digest, and digests compare in
//! constant time, so how long a refusal takes says nothing of any token.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::http::HeaderMap;
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use pysolate::{Config, Engine, Runtime};
use pysolate_config::{ServiceConfig, ServiceOptions, SessionQuota, TenantConfig};
use tokio::sync::watch;

use crate::admission::Queue;
use crate::metrics::Counters;
use crate::refusal::Refusal;
use crate::{Error, log, request};

/// One configuration's tenants. It never changes; a reload makes another.
pub(crate) struct Tenants {
    pub options: ServiceOptions,
    /// Each tenant by name, with the configuration that holds its MCP servers. Its runtime has the tools.
    members: BTreeMap<String, (Arc<Tenant>, Config)>,
    /// By the digest of the token. The anonymous tenant's has none.
    credentials: HashMap<Option<blake3::Hash>, Arc<Credential>>,
}

/// What lasts through reloads, for as long as the name does.
pub(crate) struct Tenant {
    pub name: String,
    pub runtime: Runtime,
    pub queue: Arc<Queue>,
    pub sessions: Mutex<SessionQuota>,
    pub request_secrets: Mutex<Vec<String>>,
    pub counters: Counters,
}

/// The right to run as a tenant.
pub(crate) struct Credential {
    pub tenant: Arc<Tenant>,
    revoked: watch::Sender<bool>,
}

impl Credential {
    /// Completes when a reload removes the token or its tenant.
    pub async fn revoked(&self) {
        let _ = self.revoked.subscribe().wait_for(|revoked| *revoked).await;
    }
}

impl Tenants {
    pub fn empty(options: ServiceOptions) -> Self {
        Self { options, members: BTreeMap::new(), credentials: HashMap::new() }
    }

    pub fn is_anonymous(&self) -> bool {
        self.credentials.contains_key(&None)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        self.members.values().map(|(tenant, _)| tenant)
    }

    pub fn config_of(&self, tenant: &Tenant) -> Option<&Config> {
        self.members.get(&tenant.name).map(|(_, config)| config)
    }

    pub fn identify(&self, headers: &HeaderMap) -> Result<Arc<Credential>, Refusal> {
        if let Some(anonymous) = self.credentials.get(&None) {
            return request::refuse_web_pages(headers).map(|()| anonymous.clone());
        }
        let digest = request::token(headers).ok_or(Refusal::NoToken)?;
        self.credentials.get(&Some(digest)).cloned().ok_or(Refusal::UnknownToken)
    }

    /// Moves the tenants to `config`, and gives their new tenants with a line for each change.
    pub async fn succeed(&self, config: ServiceConfig, engine: &Engine) -> Result<(Self, Vec<String>), Error> {
        let checked = try_join_all(config.tenants.into_iter().map(|tenant| self.check(tenant, engine))).await?;

        // From here on nothing waits, and nothing fails.
        let (mut next, mut changes) = (Self::empty(config.options), Vec::new());
        for (TenantConfig { name, tokens, quota, sessions, request_secrets, mut config, .. }, runtime) in checked {
            let tenant = match self.members.get(&name) {
                Some((tenant, _)) => {
                    tenant.queue.set_quota(quota);
                    (*tenant.sessions.lock(), *tenant.request_secrets.lock()) = (sessions, request_secrets);
                    changes.extend(tenant.reload(config.clone()));
                    tenant.clone()
                }
                None => {
                    changes.push(format!("tenant {name:?}: added"));
                    Arc::new(Tenant {
                        name: name.clone(),
                        runtime: runtime.expect("the tenant is new"),
                        queue: Queue::new(quota),
                        sessions: sessions.into(),
                        request_secrets: request_secrets.into(),
                        counters: Counters::default(),
                    })
                }
            };
            let anonymous = tokens.is_empty().then_some(None);
            for digest in tokens.into_iter().map(Some).chain(anonymous) {
                let kept = self.credentials.get(&digest).filter(|old| Arc::ptr_eq(&old.tenant, &tenant)).cloned();
                let new = || Arc::new(Credential { tenant: tenant.clone(), revoked: watch::Sender::new(false) });
                next.credentials.insert(digest, kept.unwrap_or_else(new));
            }
            config.tools = Vec::new();
            next.members.insert(name, (tenant, config));
        }
        for (digest, old) in &self.credentials {
            if !next.credentials.get(digest).is_some_and(|new| Arc::ptr_eq(old, new)) {
                old.revoked.send_replace(true);
            }
        }
        for tenant in self.iter().filter(|tenant| !next.members.contains_key(&tenant.name)) {
            tenant.reload(Config::default());
            changes.push(format!("tenant {:?}: removed", tenant.name));
        }
        Ok((next, changes))
    }

    /// Connects a tenant's MCP servers, and shows by making a runtime that its configuration is sound.
    /// Only a new tenant keeps that runtime.
    async fn check(&self, mut tenant: TenantConfig, engine: &Engine) -> Result<(TenantConfig, Option<Runtime>), Error> {
        if let Some((_, previous)) = self.members.get(&tenant.name) {
            tenant.config = tenant.config.reusing(previous);
        }
        let mut tenant = tenant.connect().await?;
        for warning in &tenant.config.warnings {
            crate::log::log(format_args!("warning: for tenant {:?}, {warning}", tenant.name));
        }
        match Runtime::new(engine, tenant.config.clone()) {
            Ok(_) if self.members.contains_key(&tenant.name) => Ok((tenant, None)),
            Ok(runtime) => {
                tenant.config.tools = Vec::new();
                Ok((tenant, Some(runtime)))
            }
            Err(error) => Err(Error::Tenant(tenant.name, error)),
        }
    }

    /// Lets the MCP servers exit in their own way.
    pub async fn close(&self) {
        join_all(self.members.values().map(|(_, config)| config.servers.close())).await;
    }
}

impl Tenant {
    /// Takes a configuration that `Runtime::new` accepts, and says which tools changed, if any did.
    fn reload(&self, config: Config) -> Option<String> {
        let reloaded =
            self.runtime.reload(config).map_err(|error| log(Error::Tenant(self.name.clone(), error))).ok()?;
        let same = reloaded.added.is_empty() && reloaded.changed.is_empty() && reloaded.removed.is_empty();
        (!same).then(|| format!("tenant {:?}: {reloaded}", self.name))
    }
}
