//! Physical work that may have several waiters. It runs while any of them polls it, and ends with the last.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use pysolate_contract::{Call, Contract, Staged, Temporal, Tool};

use crate::delivery::Delivery;
use crate::lane::{Grant, Lane, Miss};
use crate::ledger::WorkKind;
use crate::question::Question;
use crate::room::{Claim, EndOfTurn};
use crate::work::{Priority, Ticket, Work};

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
        claim: Arc<Claim>,
    ) -> Self {
        call.allowance = Some(claim.clone());
        let (kept, lane) = (lane.clone(), lane.clone());
        let unbound = contract.temporal == Temporal::Snapshot && call.snapshot.is_none();
        let snapshot_ticket = unbound.then(|| Ticket::new(&lane.order, priority, None));
        let ticket = Ticket::new(&lane.order, priority, question);
        let (work, snapshot_work) = (ticket.work.clone(), snapshot_ticket.as_ref().map(|ticket| ticket.work.clone()));
        let (grant, kind) = (lane.grant(), WorkKind::silent_part(contract));
        let landing = async move {
            let (_turn, encoder) = (EndOfTurn(claim.clone()), claim.encoder());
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
                    let delivery = encoder.deliver(encoder.paced(tool.call(&call)).await?, &call).await?;
                    lane.observe_size(delivery.size());
                    Product::Read(delivery)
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
