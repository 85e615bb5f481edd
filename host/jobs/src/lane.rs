//! One tool of one tenant, for as long as it is offered: its handler, its grant and its slots.
//!
//! Invariant: every request to a tool passes through [`Lane::perform`], which checks the grant as it sends.

use std::hash::{BuildHasher, RandomState};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use futures::future::Abortable;
use parking_lot::Mutex;
use pysolate_contract::{Failure, FailureKind, Tool, ToolDef};
use tokio::time::Instant;
use tracing::Instrument;

use crate::latency::Latency;
use crate::ledger::WorkKind;
use crate::provider::{Provider, Providers};
use crate::rate::{Limiter, Rates, rates_of};
use crate::slots::{Occupancy, Slots};
use crate::work::{Order, Priority, Ticket, Work};

pub(crate) struct Lane {
    /// Unique within its tenant.
    pub id: u64,
    /// Tells it from every lane of any other tenant or process.
    nonce: u64,
    pub order: Order,
    pub slots: Slots,
    limiter: Arc<Limiter>,
    state: Mutex<State>,
}

struct State {
    /// A reload replaces it, so that nothing keeps the old definitions' pages of memory in use.
    name: Arc<str>,
    handler: Arc<dyn Tool>,
    timeout: Option<Duration>,
    rates: Rates,
    grant: Grant,
    latency: Latency,
    /// What its next result is expected to hold.
    result_size: usize,
    provider: Arc<Provider>,
}

/// A tool's grant at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Grant {
    pub revoked: bool,
    /// Rises with each revocation.
    pub revocations: u64,
    /// Rises with each change of the tool's definition.
    pub edition: u64,
    /// Rises with either of those, and with each renewal.
    pub epoch: u64,
}

/// Why a request has no result.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    Failed(Failure),
    /// The Host stopped it, which says nothing about the tool.
    Interrupted,
}

impl Miss {
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::Interrupted => Failure::new(FailureKind::Unknown, "the Host interrupted the call"),
        }
    }
}

pub(crate) fn revoked() -> Failure {
    Failure::new(FailureKind::Transient, "this run's access to the tool was revoked; ask the operator to grant it")
}

impl Lane {
    pub fn new(tool: &ToolDef, order: &Order, providers: &Providers, revoked: bool) -> Arc<Self> {
        let state = State {
            name: tool.name.clone(),
            handler: tool.tool.clone(),
            timeout: tool.timeout,
            rates: rates_of(tool),
            grant: Grant { revoked, ..Grant::default() },
            latency: Latency::default(),
            result_size: 0,
            provider: providers.of(tool),
        };
        let slots = Slots::new(tool.contract.concurrency);
        let nonce = RandomState::new().hash_one(std::time::SystemTime::now());
        Arc::new(Self {
            id: order.next(),
            nonce,
            order: order.clone(),
            slots,
            limiter: providers.limiter.clone(),
            state: state.into(),
        })
    }

    pub fn handler(&self) -> Arc<dyn Tool> {
        self.state.lock().handler.clone()
    }

    /// Changes whenever its grant or its definition does.
    pub fn edition_mark(&self) -> [u64; 2] {
        [self.nonce, self.grant().epoch]
    }

    pub fn provider(&self) -> Arc<Provider> {
        self.state.lock().provider.clone()
    }

    pub fn grant(&self) -> Grant {
        self.state.lock().grant
    }

    pub fn latency(&self) -> Option<Duration> {
        self.state.lock().latency.recent()
    }

    pub fn result_size(&self) -> u64 {
        self.state.lock().result_size as u64
    }

    pub fn observe_size(&self, size: usize) {
        let expected = &mut self.state.lock().result_size;
        *expected = size.max(*expected / 2);
    }

    pub fn revoke(&self) {
        {
            let grant = &mut self.state.lock().grant;
            *grant = Grant { revoked: true, revocations: grant.revocations + 1, epoch: grant.epoch + 1, ..*grant };
        }
        self.slots.interrupt_early();
    }

    pub fn renew(&self) {
        let grant = &mut self.state.lock().grant;
        *grant = Grant { revoked: false, epoch: grant.epoch + 1, ..*grant };
    }

    /// Sends later requests to `tool`. If that is a change, no work from before can be adopted.
    pub fn redefine(&self, tool: &ToolDef, providers: &Providers, changed: bool) {
        let _dropped_after_the_lock;
        let provider = providers.of(tool);
        {
            let state = &mut *self.state.lock();
            _dropped_after_the_lock = std::mem::replace(&mut state.handler, tool.tool.clone());
            state.name = tool.name.clone();
            (state.timeout, state.rates, state.provider) = (tool.timeout, rates_of(tool), provider);
            if changed {
                state.grant.edition += 1;
                state.grant.epoch += 1;
                state.latency = Latency::default();
            }
        }
        if changed {
            self.slots.interrupt_early();
        }
        self.slots.resize(tool.contract.concurrency);
    }

    /// Early work is the first thing to go when a tool is overloaded: when the calls that programs wait for nearly
    /// fill its slots, or when several programs wait and its answers have slowed.
    pub fn accepts_early_work(&self) -> bool {
        let Occupancy { demanded, limit, .. } = self.slots.occupancy();
        let state = self.state.lock();
        let overloaded = demanded > 1 && (demanded * 4 >= limit.saturating_mul(3) || state.latency.is_congested());
        !state.grant.revoked && !overloaded && !state.provider.is_cooling()
    }

    /// Folds a finished call's duration into the tool's latency.
    pub fn observe(&self, work: &Work) {
        if let (Some(sent), Some((ended, true)), None) = (work.sent.get(), work.ended.get(), &work.question) {
            self.state.lock().latency.observe(*ended - sent.at, work.alone.load(Relaxed));
        }
    }

    /// Makes one request of the tool's present handler, in one of its slots, within its rates and under its timeout.
    pub async fn perform<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        ticket: Ticket,
        kind: WorkKind,
        request: impl FnOnce(Arc<dyn Tool>) -> F,
    ) -> Result<T, Miss> {
        let work = &ticket.work;
        if let Some(question) = &work.question {
            let result = request(question.clone()).await;
            work.ended.get_or_init(|| (Instant::now(), true));
            return result.map_err(Miss::Failed);
        }
        let attempt = async {
            let _slot = self.slots.acquire(work).await;
            let early = work.priority() < Priority::Demand;
            let Occupancy { running, demanded, guessed, .. } = self.slots.occupancy();
            let rash = || demanded > 1 && guessed > self.state.lock().latency.room_for_guesses();
            if early && !self.accepts_early_work() || work.priority() == Priority::Guess && rash() {
                return Err(Miss::Interrupted);
            }
            let rates = Some(self.state.lock().rates.clone()).filter(|rates| !rates.is_empty());
            let _permit = match rates {
                Some(rates) => Some(self.limiter.clone().acquire(rates, work).await.ok_or(Miss::Interrupted)?),
                None => None,
            };
            work.alone.store(running == 1, Relaxed);
            let (name, handler, timeout, provider) = match &*self.state.lock() {
                state if state.grant.revoked => return Err(Miss::Failed(revoked())),
                state => (state.name.clone(), state.handler.clone(), state.timeout, state.provider.clone()),
            };
            if early {
                provider.sent_early();
            }
            work.sent.get_or_init(|| self.order.now());
            let _unanswered = EndOnDrop(work);
            let span = tracing::info_span!("pysolate.request", tool = &*name, ?kind, early);
            let result = guarded(timeout, async { request(handler).await }).instrument(span).await;
            work.ended.get_or_init(|| (Instant::now(), true));
            if let Some(failure) = result.as_ref().err().filter(|failure| failure.asks_for_pause()) {
                provider.throttled(failure.retry_after);
            }
            result.map_err(Miss::Failed)
        };
        Abortable::new(attempt, ticket.interrupts).await.unwrap_or(Err(Miss::Interrupted))
    }
}

struct EndOnDrop<'a>(&'a Work);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.ended.get_or_init(|| (Instant::now(), false));
    }
}

/// Turns a timeout or a panic into a failure.
async fn guarded<T>(limit: Option<Duration>, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let unknown = |message| Err(Failure::new(FailureKind::Unknown, message));
    let request = AssertUnwindSafe(request).catch_unwind();
    let caught = match limit {
        None => request.await,
        Some(limit) => match tokio::time::timeout(limit, request).await {
            Ok(caught) => caught,
            Err(_) => return unknown(format!("no answer within {limit:?}, the tool's timeout")),
        },
    };
    caught.unwrap_or_else(|_| unknown("the tool crashed".into()))
}
