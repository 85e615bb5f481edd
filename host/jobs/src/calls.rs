//! The calls that a program makes: `linearize` gives each its place in the order, and `materialize` its outcome.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::{maybe_done, poll_fn};
use pysolate_abi::ToolId;
use pysolate_contract::{Arguments, Failure, Temporal};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::delivery::Delivery;
use crate::jobs::Jobs;
use crate::ledger::Served;
use crate::resolve::Resolver;
use crate::share::Key;
use crate::state::{Event, JobState};
use crate::table::{Job, JobId, OpenCall, Progress};

/// How many calls may be linearized and not yet materialized: 32 from threads, and the program's own.
pub const MAX_OPEN_CALLS: usize = 33;

/// Why a call has no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// The run's budget of calls is spent.
    #[error("this run has used all {0} of its tool calls; make fewer, or raise the calls limit (--max-calls)")]
    OutOfCalls(u64),
    /// Too many calls await `materialize`.
    #[error("{MAX_OPEN_CALLS} calls are waiting to be materialized; collect one first")]
    TooManyOpen,
    /// The job is not a call that awaits `materialize`.
    #[error("this run has no such call waiting")]
    NoSuchCall,
    /// The tool failed.
    #[error(transparent)]
    Failed(#[from] Failure),
}

impl Jobs {
    /// Whether the run has room for another call.
    pub fn admit(&self) -> Result<(), Refusal> {
        match &*self.run.table.lock() {
            table if table.ledger.calls.len() as u64 >= self.run.policy.calls => {
                Err(Refusal::OutOfCalls(self.run.policy.calls))
            }
            table if table.open_calls >= MAX_OPEN_CALLS => Err(Refusal::TooManyOpen),
            _ => Ok(()),
        }
    }

    /// Makes a logical call: it takes the oldest matching candidate to judge, or else starts the tool.
    pub fn linearize(&self, tool: ToolId, args: Arguments, line: u32) -> Result<JobId, Refusal> {
        self.admit()?;
        let call = self.run.call(args);
        let (done, outcome) = oneshot::channel();
        let mut table = self.run.table.lock();
        table.open_calls += 1;
        let record = table.ledger.call(tool, &call.args, line, Instant::now());
        let key = Key::new(self.run.broker.lane(tool), &call);
        if let Temporal::Leased(_) = self.run.broker.tools()[tool].contract.temporal {
            table.effects.asked(key, self.run.broker.order.next());
        }
        let id = table.queues.get_mut(&key).and_then(VecDeque::pop_front).unwrap_or_else(|| {
            table.jobs.push(Job { state: JobState::Created, candidate: None, call: None });
            JobId(table.jobs.len() - 1)
        });
        table.step(id, Event::Linearize);
        table.jobs[id.0].call = Some(OpenCall { record, outcome: maybe_done(outcome) });
        let candidate = table.take_candidate(id);
        if self.run.policy.suspends {
            table.progress.insert(record, Progress::Begun);
        }
        if table.repetition.is_some() {
            self.repeat(&mut table, id, record, call, done);
            return Ok(id);
        }
        drop(table);
        self.start(Resolver::new(self.run.clone(), id, record, tool, key, line).resolve_to(done, call, candidate));
        Ok(id)
    }

    /// An answer that needs no waiting, such as a finished candidate's, skips the scheduler.
    pub(crate) fn start(&self, resolving: impl Future<Output = ()> + Send + 'static) {
        let mut resolving = Box::pin(resolving);
        if resolving.as_mut().now_or_never().is_none() {
            self.spawn(resolving);
        }
    }

    /// Waits until `materialize` would not wait for one of these, and gives its position.
    pub async fn any_outcome(&self, ids: &[Option<JobId>]) -> usize {
        poll_fn(|context| {
            let jobs = &mut self.run.table.lock().jobs;
            let mut ready =
                |id: JobId| jobs[id.0].call.as_mut().is_none_or(|it| it.outcome.poll_unpin(context).is_ready());
            ids.iter().position(|id| id.is_none_or(&mut ready)).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Waits for a logical call's outcome. Each call has one.
    pub async fn materialize(&self, id: JobId) -> Result<Arc<Delivery>, Refusal> {
        let mut call = self.run.table.lock().jobs[id.0].call.take().ok_or(Refusal::NoSuchCall)?;
        (&mut call.outcome).await;
        let outcome = Pin::new(&mut call.outcome).take_output().and_then(Result::ok).ok_or(Refusal::NoSuchCall)?;
        let mut table = self.run.table.lock();
        table.open_calls -= 1;
        table.progress.remove(&call.record);
        table.step(id, if outcome.is_ok() { Event::Return } else { Event::Raise });
        let record = &mut table.ledger.calls[call.record];
        record.end = Some(Instant::now());
        record.error = outcome.as_ref().err().map(|failure| failure.message.chars().take(500).collect());
        Ok(outcome?)
    }

    /// How the run's nth logical call was served, and the error that it raised, once it has been materialized.
    pub fn outcome_of(&self, index: usize) -> Option<(Served, Option<String>)> {
        self.run.table.lock().ledger.calls.get(index).map(|call| (call.served, call.error.clone()))
    }
}
