//! A real guest's tool calls, on their way through the plan, the journal, the scout and the job table.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, CallLimit, Failure, FailureKind, Toolset, weight_of};
use pysolate_jobs::{self as jobs, Handles, JobId, Jobs, MAX_OPEN_CALLS, Served};
use pysolate_plan::SiteId;

use crate::Event;
use crate::foresight::{Foreseeing, Foresight};
use crate::guest::pysolate::guest::plm::Refusal;
use crate::journal::Tape;
use crate::result::{Limit, Stop};
use crate::source::after;
use crate::wasi::Output;

/// Open calls' arguments may take this many times the limit on one call's in memory, and at least the second. That is
/// room for any one call, and for text of the greatest size in all of them.
const OPEN_WEIGHT_PER_BYTE: u64 = 64;
const MIN_OPEN_WEIGHT: u64 = 16 << 20;

pub(crate) struct Calls {
    pub jobs: Arc<Jobs>,
    foreseeing: Foreseeing,
    tape: Option<Arc<Tape>>,
    output: Arc<Output>,
    made: usize,
    open_weight: u64,
    pub max_argument_bytes: u64,
    pub candidates: Handles<JobId>,
    pub open: Handles<OpenCall>,
}

/// A call that is linearized and not yet materialized.
pub(crate) struct OpenCall {
    job: JobId,
    /// Among the run's logical calls.
    index: usize,
    weight: u64,
    tool: ToolId,
    line: u32,
    site: Option<SiteId>,
    /// In the journal.
    place: Option<usize>,
    foresight: Arc<Foresight>,
}

impl Calls {
    pub fn new(
        jobs: Arc<Jobs>,
        foreseeing: Foreseeing,
        tape: Option<Arc<Tape>>,
        output: Arc<Output>,
        max_argument_bytes: u64,
    ) -> Self {
        let (candidates, open) = Default::default();
        Self { jobs, foreseeing, tape, output, made: 0, open_weight: 0, max_argument_bytes, candidates, open }
    }

    pub fn tools(&self) -> &Toolset {
        self.jobs.broker().tools()
    }

    /// Whether a limit raises in the program, in place of stopping it.
    pub fn limits_raise(&self) -> bool {
        self.tape.as_ref().is_some_and(|tape| tape.replays_version_one())
    }

    /// The outer error ends a run that has reached a limit, or a replay that has left its recording.
    pub async fn linearize(
        &mut self,
        tool: ToolId,
        args: Arguments,
        line: u32,
    ) -> wasmtime::Result<Result<OpenCall, Refusal>> {
        let weight = weight_of(&args) as u64;
        let room = self.max_argument_bytes.saturating_mul(OPEN_WEIGHT_PER_BYTE).max(MIN_OPEN_WEIGHT);
        if self.open_weight + weight > room {
            return Err(Stop { limit: Limit::Arguments("all the calls under way".into()), line }.into());
        }
        let foresight = self.foreseeing.clone().await;
        let linearized = match &foresight.follower {
            Some(follower) => follower.linearize(tool, args.clone(), line),
            None => self.jobs.linearize(tool, args.clone(), line).map(|job| (job, None)),
        };
        let (job, site) = match linearized {
            Ok(linearized) => linearized,
            Err(refusal) => return Ok(Err(Refusal::ToolError(self.failure(tool, line, refusal)?))),
        };
        let place =
            self.tape.as_ref().map_or(Ok(None), |tape| tape.begin_call(tool, &self.tools()[tool], &args, line))?;
        if let Some(lookout) = &foresight.lookout {
            lookout.called((tool, args.digest()), place, job, line);
        }
        let index = self.made;
        self.made += 1;
        self.open_weight += weight;
        self.output
            .tell(|| Event::Call { index, tool: self.tools()[tool].name.clone(), args: args.to_dict(), line })
            .await;
        Ok(Ok(OpenCall { job, index, weight, tool, line, site, place, foresight }))
    }

    /// The position of a call that has its outcome. One that this run does not have open counts as such.
    pub async fn await_any(&mut self, handles: &[u64], timeout: Option<Duration>) -> Option<u32> {
        let open = handles.iter().take(MAX_OPEN_CALLS).map(|handle| self.open.get(*handle).map(|call| call.job));
        let (jobs, foresight): (Vec<_>, _) = (open.collect(), self.foreseeing.clone().await);
        let mut waiting = pin!(self.jobs.any_outcome(&jobs));
        let first = match (futures::poll!(waiting.as_mut()), timeout) {
            (Poll::Ready(first), _) => Some(first as u32),
            (_, Some(Duration::ZERO)) => tokio::task::yield_now().map(|()| None).await,
            _ => {
                foresight.lookout.iter().for_each(|lookout| lookout.blocked());
                let first = tokio::time::timeout_at(after(timeout.unwrap_or(Duration::MAX)), waiting).await;
                foresight.lookout.iter().for_each(|lookout| lookout.returned());
                first.ok().map(|first| first as u32)
            }
        };
        self.tape.iter().for_each(|tape| tape.keep_wake(first));
        first
    }

    /// The outer error ends a run that has reached a limit, or a replay of one that never had this call's outcome.
    pub async fn materialize(&mut self, call: OpenCall) -> wasmtime::Result<Result<Vec<u8>, Refusal>> {
        let OpenCall { job, index, weight, tool, line, site, place, foresight } = call;
        self.open_weight -= weight;
        if let (Some(tape), Some(place)) = (&self.tape, place) {
            tape.expect_outcome(place)?;
        }
        let mut waiting = pin!(self.jobs.materialize(job));
        let outcome = match futures::poll!(waiting.as_mut()) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => {
                foresight.lookout.iter().for_each(|lookout| lookout.blocked());
                waiting.await
            }
        };
        foresight.follower.iter().for_each(|follower| follower.returned(site, outcome.as_deref().ok()));
        let encoded = match outcome {
            Ok(delivery) => Ok(delivery.encoded.clone()),
            Err(refusal) => Err(self.failure(tool, line, refusal)?),
        };
        if let (Some(tape), Some(place)) = (&self.tape, place) {
            tape.end_call(place, encoded.as_deref().map_err(Vec::as_slice));
        }
        foresight.lookout.iter().for_each(|lookout| lookout.returned());
        let returned = || {
            let (served, error) = self.jobs.outcome_of(index).unwrap_or((Served::Direct, None));
            Event::Return { index, tool: self.tools()[tool].name.clone(), served, error }
        };
        self.output.tell(returned).await;
        Ok(encoded.map_err(Refusal::ToolError))
    }

    fn failure(&self, tool: ToolId, line: u32, refusal: jobs::Refusal) -> Result<Vec<u8>, Stop> {
        let name = &self.tools()[tool].name;
        let message = format!("{name}: {refusal}");
        let limit = match refusal {
            jobs::Refusal::OutOfCalls(_) if !self.limits_raise() => Limit::Calls,
            jobs::Refusal::Failed(Failure { limit: Some(CallLimit::Result), .. }) => Limit::Result(name.clone()),
            jobs::Refusal::Failed(Failure { limit: Some(CallLimit::Tool), .. }) => Limit::Tool(message),
            jobs::Refusal::Failed(Failure { kind, detail, .. }) => return Ok(encode_failure(&message, detail, kind)),
            _ => return Ok(encode_failure(&message, Value::None, FailureKind::Definite)),
        };
        Err(Stop { limit, line })
    }
}

/// What the guest makes a `ToolError` from.
pub(crate) fn encode_failure(message: &str, detail: Value, kind: FailureKind) -> Vec<u8> {
    let encode = |detail| Value::List(vec![message.into(), detail, kind.name().into()]).encode();
    encode(detail).or_else(|_| encode(Value::None)).unwrap_or_default()
}
