//! What all of one tenant's runs share: the tools, their grants, their slots and their shared results.
//!
//! Invariant: every request to a tool passes through [`Broker::perform`], which checks the grant as it sends.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::Abortable;
use pysolate_abi::ToolId;
use pysolate_contract::{Failure, FailureKind, Toolset};
use tokio::time::Instant;

use crate::lock;
use crate::share::SharedFlights;
use crate::slots::Slots;
use crate::work::{Moment, Priority, Ticket, Work};

/// How long a tool gets no early work after its provider asks for fewer calls.
const COOL_DOWN: Duration = Duration::from_secs(10);

/// One tenant's access to a set of tools.
#[derive(Debug)]
pub struct Broker {
    tools: Arc<Toolset>,
    lanes: Vec<Lane>,
    order: AtomicU64,
    pub(crate) shared: SharedFlights,
}

#[derive(Debug)]
struct Lane {
    slots: Slots,
    state: Mutex<LaneState>,
}

#[derive(Debug, Default)]
struct LaneState {
    grant: Grant,
    latency: Option<Duration>,
    cooling_until: Option<Instant>,
}

/// A tool's grant at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Grant {
    pub revoked: bool,
    /// Rises with each revocation.
    pub revocations: u64,
    /// Rises with each revocation or renewal.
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

impl Broker {
    /// Grants every tool in the set.
    pub fn new(tools: Arc<Toolset>) -> Self {
        let lane = |limit| Lane { slots: Slots::new(limit), state: Mutex::default() };
        let lanes = tools.iter().map(|tool| lane(tool.contract.concurrency)).collect();
        Self { tools, lanes, order: AtomicU64::new(1), shared: SharedFlights::default() }
    }

    /// The tools.
    pub fn tools(&self) -> &Arc<Toolset> {
        &self.tools
    }

    /// Withdraws a tool from every run, including those under way, and stops its early work.
    pub fn revoke(&self, tool: ToolId) {
        let lane = self.lane(tool);
        {
            let grant = &mut lock(&lane.state).grant;
            *grant = Grant { revoked: true, revocations: grant.revocations + 1, epoch: grant.epoch + 1 };
        }
        lane.slots.interrupt_early();
        self.shared.forget_tool(tool);
    }

    /// Grants a tool again, or renews its grant. Either begins a new epoch.
    pub fn grant(&self, tool: ToolId) {
        let grant = &mut lock(&self.lane(tool).state).grant;
        *grant = Grant { revoked: false, epoch: grant.epoch + 1, ..*grant };
    }

    /// A moving average of how long the tool's calls have taken.
    pub fn latency(&self, tool: ToolId) -> Option<Duration> {
        lock(&self.lane(tool).state).latency
    }

    fn lane(&self, tool: ToolId) -> &Lane {
        &self.lanes[tool.index()]
    }

    pub(crate) fn current_grant(&self, tool: ToolId) -> Grant {
        lock(&self.lane(tool).state).grant
    }

    pub(crate) fn accepts_early_work(&self, tool: ToolId) -> bool {
        let state = lock(&self.lane(tool).state);
        !state.grant.revoked && state.cooling_until.is_none_or(|until| until <= Instant::now())
    }

    pub(crate) fn now(&self) -> Moment {
        Moment { at: Instant::now(), order: self.order.fetch_add(1, Ordering::SeqCst) }
    }

    pub(crate) fn ticket(&self, priority: Priority) -> Ticket {
        Ticket::new(self.order.fetch_add(1, Ordering::SeqCst), priority)
    }

    pub(crate) fn promote(&self, tool: ToolId, work: &Work, priority: Priority) {
        self.lane(tool).slots.promote(work, priority);
    }

    /// Folds a finished call's duration into the tool's latency.
    pub(crate) fn observe(&self, tool: ToolId, work: &Work) {
        if let (Some(sent), Some((ended, true))) = (work.sent.get(), work.ended.get()) {
            let took = *ended - sent.at;
            let latency = &mut lock(&self.lane(tool).state).latency;
            *latency = Some(latency.map_or(took, |average| (average * 3 + took) / 4));
        }
    }

    /// Runs one request in one of the tool's slots, under its timeout.
    pub(crate) async fn perform<T>(
        &self,
        tool: ToolId,
        ticket: Ticket,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Miss> {
        let (lane, work) = (self.lane(tool), &ticket.work);
        let attempt = async {
            let _slot = lane.slots.acquire(work).await;
            if work.priority() < Priority::Demand && !self.accepts_early_work(tool) {
                return Err(Miss::Interrupted);
            }
            if self.current_grant(tool).revoked {
                return Err(Miss::Failed(revoked()));
            }
            work.sent.get_or_init(|| self.now());
            let _unanswered = EndOnDrop(work);
            let result = guarded(self.tools[tool].timeout, request).await;
            work.ended.get_or_init(|| (Instant::now(), true));
            if result.as_ref().is_err_and(|failure| failure.kind == FailureKind::Throttled) {
                lock(&lane.state).cooling_until = Some(Instant::now() + COOL_DOWN);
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
            Err(_) => return unknown(format!("no answer within {limit:?}; try again, or raise the tool's timeout")),
        },
    };
    caught.unwrap_or_else(|_| unknown("the tool crashed".into()))
}
