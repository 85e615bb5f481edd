//! Where runs leave messages for Python's threads, and get their answers.
//!
//! Invariant: a message is taken once and answered at most once. One that is dropped unanswered fails.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use pysolate::tool::{Arguments, Failure, FailureKind};
use pysolate::{Event, Proposal, RunResult, Value};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::outcome::{self, Outcome};
use crate::values::{self, Unfit};
use crate::{config_error, library_error, lock};

/// Waking a thread takes longer than a quick tool does, so each side looks for the other this long before it sleeps.
const SPIN: Duration = Duration::from_micros(50);
/// A tool that took less than this last time is waited for on the spot, for up to twice as long.
const QUICK: Duration = Duration::from_micros(250);
/// A spare thread ends after this long with nothing to do.
const LINGER: Duration = Duration::from_secs(30);

/// The Python object that serves a message: the run's `Host`, or a callback.
pub type Recipient = Arc<Py<PyAny>>;
type Answer = Result<Value, Failure>;

pub enum Message {
    Call {
        tool: u64,
        args: Arguments,
    },
    /// With the position of the hook to ask.
    Approve(Proposal, usize),
    Events(Vec<Event>),
    Finish(Box<Result<RunResult, pysolate::Error>>),
    Abandon,
}

/// What a tool's call holds until its function has really ended.
pub struct Occupancy {
    pub _slot: OwnedSemaphorePermit,
    pub max_result_bytes: u64,
    /// Whether the tool's last call was quick.
    pub quick: Arc<AtomicBool>,
}

pub struct Mailbox {
    queue: Mutex<Queue>,
    /// The queue's length, for the thread that spins.
    length: AtomicUsize,
    arrival: Condvar,
    spin: Duration,
}

#[derive(Default)]
struct Queue {
    requests: VecDeque<Request>,
    idle: usize,
    spinning: bool,
}

#[pyclass(frozen, module = "pysolate._native")]
pub struct Request {
    recipient: Recipient,
    message: Mutex<Option<Message>>,
    reply: Mutex<Option<ReplyTo>>,
    interest: Arc<Mutex<Interest>>,
    taken: Instant,
}

struct ReplyTo {
    sender: oneshot::Sender<Answer>,
    waiter: Option<Thread>,
    occupancy: Option<Occupancy>,
}

#[derive(Default)]
struct Interest {
    abandoned: bool,
    on_abandon: Option<Py<PyAny>>,
}

/// Tells Python when nobody waits for an answer any longer.
struct Asking<'a>(&'a Mailbox, Arc<Mutex<Interest>>);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let before = std::mem::replace(&mut *lock(&self.1), Interest { abandoned: true, on_abandon: None });
        if let Some(callback) = before.on_abandon {
            self.0.tell(callback.into(), Message::Abandon);
        }
    }
}

impl Mailbox {
    pub fn new() -> Self {
        let parallel = thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        let (queue, length, arrival) = Default::default();
        Self { queue, length, arrival, spin: if parallel { SPIN } else { Duration::ZERO } }
    }

    /// Leaves a message that needs no answer.
    pub fn tell(&self, recipient: Recipient, message: Message) {
        self.post(recipient, message, None);
    }

    /// Leaves a message, and waits for its answer. Dropping the future abandons it.
    pub async fn ask(&self, recipient: Recipient, message: Message, occupancy: Option<Occupancy>) -> Answer {
        let (sender, mut receiver) = oneshot::channel();
        let quick = occupancy.as_ref().map(|occupancy| occupancy.quick.clone()).filter(|quick| quick.load(Relaxed));
        let reply = ReplyTo { sender, waiter: quick.is_some().then(thread::current), occupancy };
        let _asking = Asking(self, self.post(recipient, message, Some(reply)));
        // An answer at the first poll spares the guest its suspension, and two more threads their waking.
        if let Some(quick) = quick {
            let began = Instant::now();
            while let Some(left) = (2 * QUICK).checked_sub(began.elapsed()).filter(|_| receiver.is_empty()) {
                if began.elapsed() < self.spin { std::hint::spin_loop() } else { thread::park_timeout(left) }
            }
            if receiver.is_empty() {
                quick.store(false, Relaxed);
            } else if let Ok(answer) = receiver.try_recv() {
                return answer;
            }
        }
        receiver.await.unwrap_or_else(|_| Err(Failure::new(FailureKind::Unknown, "it ended with no answer")))
    }

    fn post(&self, recipient: Recipient, message: Message, reply: Option<ReplyTo>) -> Arc<Mutex<Interest>> {
        let (message, interest) = (Mutex::new(Some(message)), Arc::<Mutex<Interest>>::default());
        let request =
            Request { recipient, message, reply: reply.into(), interest: interest.clone(), taken: Instant::now() };
        let mut queue = lock(&self.queue);
        queue.requests.push_back(request);
        self.length.store(queue.requests.len(), Relaxed);
        let noticed = queue.spinning && queue.requests.len() == 1;
        drop(queue);
        if !noticed {
            self.arrival.notify_one();
        }
        interest
    }

    /// Waits for a message, and says whether this was the last idle thread. That one never gives up.
    pub fn take(&self) -> Option<(Request, bool)> {
        let mut queue = lock(&self.queue);
        queue.idle += 1;
        if queue.requests.is_empty() && !queue.spinning {
            queue.spinning = true;
            drop(queue);
            let began = Instant::now();
            while self.length.load(Relaxed) == 0 && began.elapsed() < self.spin {
                std::hint::spin_loop();
            }
            queue = lock(&self.queue);
            queue.spinning = false;
        }
        while queue.requests.is_empty() {
            let waited;
            (queue, waited) = self.arrival.wait_timeout(queue, LINGER).unwrap_or_else(PoisonError::into_inner);
            if waited.timed_out() && queue.idle > 1 {
                break;
            }
        }
        queue.idle -= 1;
        let request = queue.requests.pop_front()?;
        self.length.store(queue.requests.len(), Relaxed);
        Some((Request { taken: Instant::now(), ..request }, queue.idle == 0))
    }
}

impl Request {
    fn answer(&self, answer: Answer) {
        let _callback = lock(&self.interest).on_abandon.take();
        let Some(ReplyTo { sender, waiter, occupancy }) = lock(&self.reply).take() else { return };
        if let Some(occupancy) = occupancy {
            occupancy.quick.store(self.taken.elapsed() < QUICK, Relaxed);
        }
        let _unless_abandoned = sender.send(answer);
        waiter.iter().for_each(Thread::unpark);
    }

    fn convert(&self, value: &Bound<'_, PyAny>, what: &str) -> Answer {
        let limit = lock(&self.reply).as_ref().and_then(|reply| Some(reply.occupancy.as_ref()?.max_result_bytes));
        let limit = limit.unwrap_or_default();
        values::from_python(value, limit).map_err(|unfit| match unfit {
            Unfit::TooLarge => Failure::too_large(limit),
            other => Failure::new(FailureKind::Unknown, format!("{what} cannot be delivered: {other}")),
        })
    }
}

#[pymethods]
impl Request {
    /// Its recipient, its kind, and what comes with that kind.
    fn open<'py>(&self, py: Python<'py>) -> PyResult<(Py<PyAny>, &'static str, Bound<'py, PyAny>)> {
        let message = lock(&self.message).take().unwrap_or(Message::Abandon);
        let (kind, contents) = match message {
            Message::Call { tool, args } => {
                let keywords = PyDict::new(py);
                args.iter().try_for_each(|(key, value)| keywords.set_item(key, values::to_python(py, value)?))?;
                ("call", (tool, keywords).into_pyobject(py)?.into_any())
            }
            Message::Approve(Proposal { tool, args, line, .. }, hook) => {
                ("approve", (&*tool, values::to_python(py, &args)?, line, hook).into_pyobject(py)?.into_any())
            }
            Message::Events(events) => ("events", outcome::events(py, &events)?),
            Message::Finish(result) => match *result {
                Ok(result) => ("finish", Bound::new(py, Outcome(result))?.into_any()),
                Err(cause) => ("finish", library_error(cause).into_value(py).into_bound(py).into_any()),
            },
            Message::Abandon => ("abandon", py.None().into_bound(py)),
        };
        Ok((self.recipient.clone_ref(py), kind, contents))
    }

    #[getter]
    fn abandoned(&self) -> bool {
        lock(&self.interest).abandoned
    }

    /// Has `callback` called if it is abandoned later, and says whether anyone still waits.
    fn on_abandon(&self, callback: Py<PyAny>) -> bool {
        let mut interest = lock(&self.interest);
        if !interest.abandoned {
            interest.on_abandon = Some(callback);
        }
        !interest.abandoned
    }

    fn succeed(&self, value: &Bound<'_, PyAny>) {
        self.answer(if value.is_none() { Ok(Value::None) } else { self.convert(value, "the result") });
    }

    #[pyo3(signature = (kind, message, detail, retry_after = None))]
    fn fail(
        &self,
        kind: &str,
        message: &Bound<'_, pyo3::types::PyString>,
        detail: &Bound<'_, PyAny>,
        retry_after: Option<f64>,
    ) -> PyResult<()> {
        let kind =
            FailureKind::named(kind).ok_or_else(|| config_error(format!("no failure is of the kind {kind:?}")))?;
        let message = message.to_string_lossy();
        let detail = if detail.is_none() { Ok(Value::None) } else { self.convert(detail, "its detail") };
        let mut failure = match detail {
            Ok(detail) => Failure::new(kind, message).with_detail(detail),
            Err(unfit) => Failure::new(kind, format!("{message} ({unfit})")),
        };
        failure.retry_after = retry_after.and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
        self.answer(Err(failure));
        Ok(())
    }
}
