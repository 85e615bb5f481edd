//! Physical work that may have several waiters. It runs while any of them polls it, and ends with the last.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use pysolate_abi::{Value, weight};
use pysolate_contract::{Call, Contract, Failure, Reply, Staged, Temporal, Tool};

use crate::lane::{Grant, Lane, Miss};
use crate::ledger::WorkKind;
use crate::question::Question;
use crate::work::{Priority, Ticket, Work};

/// The planner would not keep a heavier value than this.
const MAX_KEPT_WEIGHT: usize = 32 << 20;

/// A result, ready for the guest.
#[derive(Debug)]
pub struct Delivery {
    /// The value, unless it takes too much memory to keep beside its encoding.
    pub value: Option<Arc<Value>>,
    /// What it counts for in budgets: the larger of its two forms.
    pub weight: usize,
    /// Its encoding on the wire.
    pub encoded: Vec<u8>,
    /// It is the recorded result of a tool that ended its run.
    pub ends_run: bool,
    pub(crate) version: Option<String>,
}

impl Delivery {
    pub(crate) fn new(reply: Reply, call: &Call) -> Result<Arc<Self>, Failure> {
        let unfit = |error| Failure::definite(format!("the result cannot be delivered: {error}"));
        let encoded = reply.value.encode().map_err(unfit)?;
        if encoded.len() as u64 > call.max_result_bytes {
            return Err(Failure::too_large(call.max_result_bytes));
        }
        let kept = Some(weight(&reply.value)).filter(|weight| *weight <= MAX_KEPT_WEIGHT);
        let (value, weight) = (kept.map(|_| Arc::new(reply.value)), encoded.len().max(kept.unwrap_or(0)));
        Ok(Arc::new(Self { value, weight, encoded, ends_run: reply.ends_run, version: reply.version }))
    }
}

#[derive(Clone)]
pub(crate) enum Product {
    Read(Arc<Delivery>),
    /// Whoever takes it may commit it.
    Staged(Arc<Mutex<Option<Box<dyn Staged>>>>),
}

#[derive(Clone)]
pub(crate) struct Landing {
    /// The snapshot that was read from.
    pub snapshot: Option<String>,
    pub result: Result<Product, Miss>,
}

impl Landing {
    pub fn delivery(&self) -> Option<&Arc<Delivery>> {
        match &self.result {
            Ok(Product::Read(delivery)) => Some(delivery),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Flight<F = Shared<BoxFuture<'static, Landing>>> {
    lane: Arc<Lane>,
    pub grant: Grant,
    /// The read or the staging.
    pub work: Arc<Work>,
    /// The request for a snapshot, when the flight had to take its own.
    pub snapshot_work: Option<Arc<Work>>,
    landing: F,
}

pub(crate) type WeakFlight = Flight<WeakShared<BoxFuture<'static, Landing>>>;

impl Flight {
    /// Describes the silent part of a call: a read, or the staging of an effect. Nothing starts until it is polled.
    /// With a `question`, the result is its answer.
    pub fn new(
        lane: &Arc<Lane>,
        contract: &Contract,
        mut call: Call,
        priority: Priority,
        question: Option<Arc<Question>>,
    ) -> Self {
        let (kept, lane) = (lane.clone(), lane.clone());
        let unbound = contract.temporal == Temporal::Snapshot && call.snapshot.is_none();
        let snapshot_ticket = unbound.then(|| Ticket::new(&lane.order, priority, None));
        let ticket = Ticket::new(&lane.order, priority, question);
        let (work, snapshot_work) = (ticket.work.clone(), snapshot_ticket.as_ref().map(|ticket| ticket.work.clone()));
        let (grant, kind) = (lane.grant(), WorkKind::silent_part(contract));
        let landing = async move {
            if let Some(ticket) = snapshot_ticket {
                match lane.perform(ticket, WorkKind::Snapshot, async |tool| tool.snapshot().await).await {
                    Ok(snapshot) => call.snapshot = Some(snapshot),
                    Err(_) => return Landing { snapshot: None, result: Err(Miss::Interrupted) },
                }
            }
            let request = async |tool: Arc<dyn Tool>| {
                Ok(if kind == WorkKind::Stage {
                    Product::Staged(Arc::new(Mutex::new(Some(tool.stage(&call).await?))))
                } else {
                    Product::Read(Delivery::new(tool.call(&call).await?, &call)?)
                })
            };
            let work = ticket.work.clone();
            let result = lane.perform(ticket, kind, request).await;
            lane.observe(&work);
            Landing { snapshot: call.snapshot, result }
        };
        Self { lane: kept, grant, work, snapshot_work, landing: landing.boxed().shared() }
    }

    pub async fn land(&self) -> Landing {
        self.landing.clone().await
    }

    pub fn landed(&self) -> Option<&Landing> {
        self.landing.peek()
    }

    /// Its requests, in the order that they are sent.
    pub fn works(&self) -> impl Iterator<Item = &Arc<Work>> {
        self.snapshot_work.iter().chain([&self.work])
    }

    pub fn is_unsent(&self) -> bool {
        self.works().all(|work| work.sent.get().is_none())
    }

    /// Whether it ended before any request was sent, and so cost its tool nothing.
    pub fn was_shed(&self) -> bool {
        self.landed().is_some() && self.is_unsent()
    }

    pub fn promote(&self, priority: Priority) {
        for work in self.works() {
            self.lane.slots.promote(work, priority);
        }
    }

    pub fn downgrade(&self) -> Option<WeakFlight> {
        Some(self.with(self.landing.downgrade()?))
    }
}

impl WeakFlight {
    pub fn upgrade(&self) -> Option<Flight> {
        Some(self.with(self.landing.upgrade()?))
    }
}

impl<F> Flight<F> {
    fn with<G>(&self, landing: G) -> Flight<G> {
        let (work, snapshot_work) = (self.work.clone(), self.snapshot_work.clone());
        Flight { lane: self.lane.clone(), grant: self.grant, work, snapshot_work, landing }
    }
}
