//! One physical request to a tool: its priority, its times, and the means to interrupt it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use futures::future::{AbortHandle, AbortRegistration};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::question::Question;

/// Who gets a tool's next free slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    Guess,
    SamePath,
    /// Early work that queues on equal terms with demand, in a run without promotion.
    Unranked,
    /// A program is waiting for it.
    Demand,
}

/// A point in time. `order` tells apart two that the clock cannot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub at: Instant,
    pub order: u64,
}

/// Numbers all that happens in one tenant.
#[derive(Clone, Default)]
pub(crate) struct Order(Arc<AtomicU64>);

impl Order {
    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub fn now(&self) -> Moment {
        Moment { at: Instant::now(), order: self.next() }
    }
}

#[derive(Debug)]
pub(crate) struct Work {
    pub id: u64,
    pub sent: OnceLock<Moment>,
    /// When it ended, and whether the tool had answered by then.
    pub ended: OnceLock<(Instant, bool)>,
    /// Whether a call has adopted it. Shared work may serve a call other than the one that it was started for.
    pub adopted: AtomicBool,
    /// Whether a report has listed it. Shared work may be in several ledgers, and belongs in one report.
    pub reported: AtomicBool,
    /// Whether its tool had nothing else in flight when it was sent.
    pub alone: AtomicBool,
    /// What stands in for the request, if that is for the run's caller to answer.
    pub question: Option<Arc<Question>>,
    priority: Mutex<Priority>,
    interrupt: AbortHandle,
}

/// The right to perform a [`Work`] once.
pub(crate) struct Ticket {
    pub work: Arc<Work>,
    pub interrupts: AbortRegistration,
}

impl Ticket {
    pub fn new(order: &Order, priority: Priority, question: Option<Arc<Question>>) -> Self {
        let (interrupt, interrupts) = AbortHandle::new_pair();
        let (sent, ended, adopted, reported, alone) = Default::default();
        let work = Work {
            id: order.next(),
            sent,
            ended,
            adopted,
            reported,
            alone,
            question,
            priority: priority.into(),
            interrupt,
        };
        Self { work: Arc::new(work), interrupts }
    }
}

impl Work {
    pub fn open_question(&self) -> Option<&Arc<Question>> {
        self.question.as_ref().filter(|question| question.is_open())
    }

    pub fn priority(&self) -> Priority {
        *self.priority.lock()
    }

    /// The priority that it queues by.
    pub fn rank(&self) -> Priority {
        match self.priority() {
            Priority::Unranked => Priority::Demand,
            priority => priority,
        }
    }

    /// Only the slots may call this, since they sort by it.
    pub fn set_priority(&self, priority: Priority) {
        *self.priority.lock() = priority;
    }

    pub fn interrupt(&self) {
        self.interrupt.abort();
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.is_aborted()
    }
}
