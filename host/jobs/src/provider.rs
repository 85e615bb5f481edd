//! What a service's throttling means for the tools that it is behind.
//!
//! Invariant: a program waits out only a pause that early work may have caused. Any other throttling is its own.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pysolate_contract::ToolDef;
use tokio::time::Instant;

use crate::rate::Limiter;

/// How long a provider gets no early work after it asks for fewer calls, unless it names a longer time.
const COOL_DOWN: Duration = Duration::from_secs(10);
/// How long an early request is taken to count against a rate limit.
const RATE_WINDOW: Duration = Duration::from_secs(60);
/// The pause for a provider that names none.
pub(crate) const PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// One tenant's providers, by name.
#[derive(Default)]
pub(crate) struct Providers {
    named: Mutex<HashMap<String, Weak<Provider>>>,
    pub limiter: Arc<Limiter>,
}

#[derive(Default)]
pub(crate) struct Provider(Mutex<State>);

#[derive(Default)]
struct State {
    last_early: Option<Instant>,
    cooling_until: Option<Instant>,
    paused_until: Option<Instant>,
}

impl Providers {
    pub fn of(&self, tool: &ToolDef) -> Arc<Provider> {
        let name = tool.tool.provider().unwrap_or_else(|| format!("tool {}", tool.name));
        let mut providers = self.named.lock();
        let known = providers.entry(name).or_default();
        let provider = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&provider);
        provider
    }

    pub fn forget_unused(&self) {
        self.named.lock().retain(|_, provider| provider.strong_count() > 0);
    }
}

impl Provider {
    pub fn sent_early(&self) {
        self.0.lock().last_early = Some(Instant::now());
    }

    pub fn throttled(&self, retry_after: Option<Duration>) {
        let (pause, now) = (retry_after.unwrap_or(PAUSE).min(MAX_PAUSE), Instant::now());
        let blamed = self.had_early_work();
        let state = &mut *self.0.lock();
        state.cooling_until = state.cooling_until.max(Some(now + pause.max(COOL_DOWN)));
        state.paused_until = state.paused_until.max(blamed.then(|| now + pause));
    }

    /// Whether early requests may still count against its rate limit.
    pub fn had_early_work(&self) -> bool {
        self.0.lock().last_early.is_some_and(|sent| sent.elapsed() < RATE_WINDOW)
    }

    pub fn is_cooling(&self) -> bool {
        self.0.lock().cooling_until.is_some_and(|until| until > Instant::now())
    }

    /// The end of a pause that is under way.
    pub fn paused_until(&self) -> Option<Instant> {
        self.0.lock().paused_until.filter(|until| *until > Instant::now())
    }
}
