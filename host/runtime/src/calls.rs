//! What a run's real guest asks for: its tool calls on their way to the job table and back, its output and its arrays.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, CallLimit, Failure, weight_of};
use pysolate_jobs::{Activity, Delivery, MAX_OPEN_CALLS, Refusal};
use pysolate_sandbox::{Body, Host, Limit, Occurrence, Outcome, Stop, Stream, encode_failure, encode_final};
use tokio::time::Instant;

use crate::execution::Execution;
use crate::extension::Call;
use crate::result::Output;

/// Open calls' arguments may take this many times the limit on one call's in memory, and at least the second. That is
/// room for any one call, and for text of the greatest size in all of them.
const OPEN_WEIGHT_PER_BYTE: u64 = 64;
const MIN_OPEN_WEIGHT: u64 = 16 << 20;
/// A program that has polled for this long, for calls that need an answer from outside, is taken to wait for them.
const POLLING: Duration = Duration::from_millis(50);

impl Execution {
    /// What the program is told of a call that has no result, unless a limit is the cause.
    fn failure(&self, call: &Call, refusal: Refusal) -> Result<Vec<u8>, Stop> {
        let name = &self.run.tools()[call.tool].name;
        let limit = match refusal {
            Refusal::OutOfCalls(_) if !self.run.options.playback.legacy => Limit::Calls,
            Refusal::Failed(Failure { limit: Some(CallLimit::Result), .. }) => Limit::Result(name.clone()),
            Refusal::Failed(Failure { limit: Some(CallLimit::Tool), .. }) => Limit::Tool(format!("{name}: {refusal}")),
            Refusal::Failed(Failure { limit: Some(CallLimit::Approval), .. }) => Limit::Approval(name.clone()),
            Refusal::Failed(failure) => return Ok(encode_failure(failure)),
            _ => return Ok(encode_failure(Failure::definite(refusal.to_string()))),
        };
        Err(Stop { limit, line: call.line })
    }

    /// What the program is told in the place of a result that ends the run. The first such result is the run's value.
    fn ending(&self, call: &Call, delivery: &Delivery) -> Option<Vec<u8>> {
        let tool = &self.run.tools()[call.tool];
        (tool.contract.ends_run || delivery.ends_run).then(|| {
            self.run.jobs.end_early_work();
            let value = Value::decode(&delivery.encoded).unwrap_or_default();
            self.calls.lock().last.get_or_insert_with(|| (tool.name.clone(), value.clone()));
            encode_final(value)
        })
    }

    async fn blocked_on<T>(&self, waiting: impl Future<Output = T>) -> T {
        self.run.jobs.timer().set_blocked(true);
        self.each(|extension| extension.blocked());
        let outcome = waiting.await;
        self.run.jobs.timer().set_blocked(false);
        outcome
    }

    fn polls_in_vain(&self) -> bool {
        self.run.options.may_suspend()
            && self.run.jobs.activity() != Activity::Moving
            && self.calls.lock().polled_since.get_or_insert_with(Instant::now).elapsed() > POLLING
    }
}

#[async_trait::async_trait]
impl Host for Execution {
    async fn linearize(&self, tool: ToolId, args: Arguments, line: u32) -> Result<Result<u64, Vec<u8>>, Stop> {
        self.await_plan().await;
        let (run, weight) = (&*self.run, weight_of(&args) as u64);
        let handle = {
            let calls = &mut *self.calls.lock();
            if calls.last.is_some() {
                return Ok(Err(encode_final(Value::None)));
            }
            let room = run.options.limits.arguments.saturating_mul(OPEN_WEIGHT_PER_BYTE).max(MIN_OPEN_WEIGHT);
            if calls.open_weight + weight > room {
                return Err(Stop { limit: Limit::Arguments("all the calls under way".into()), line });
            }
            let call = Call { index: calls.made, tool, args, line };
            let admitted = run.jobs.admit().inspect(|()| self.each(|extension| extension.reached(run, &call)));
            let job = match admitted.and_then(|()| run.jobs.linearize(tool, call.args.clone(), line)) {
                Ok(job) => job,
                Err(refusal) => return self.failure(&call, refusal).map(Err),
            };
            self.extensions.iter().try_for_each(|extension| extension.linearized(run, &call, job))?;
            (calls.made, calls.open_weight) = (calls.made + 1, calls.open_weight + weight);
            calls.open.issue((call, job))
        };
        self.await_room().await;
        Ok(Ok(handle))
    }

    async fn materialize(&self, handle: u64) -> Result<Outcome, Stop> {
        let Some((call, job)) = self.calls.lock().open.redeem(handle) else {
            return Ok(Err(encode_failure(Failure::definite(Refusal::NoSuchCall.to_string()))));
        };
        {
            let calls = &mut *self.calls.lock();
            (calls.open_weight, calls.polled_since) = (calls.open_weight - weight_of(&call.args) as u64, None);
        }
        if self.run.jobs.is_deferred(job) {
            self.caught_up().await?;
        }
        self.extensions.iter().try_for_each(|extension| extension.materializing(&call))?;
        let mut waiting = pin!(self.run.jobs.materialize(job));
        let outcome = match futures::poll!(waiting.as_mut()) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => self.blocked_on(waiting).await,
        };
        let outcome = match outcome {
            Ok(delivery) => self.ending(&call, &delivery).map_or(Ok(delivery), Err),
            Err(refusal) => Err(self.failure(&call, refusal)?),
        };
        self.each(|extension| extension.materialized(&self.run, &call, outcome.as_deref().map_err(Vec::as_slice)));
        self.each(|extension| extension.resumed(&self.run));
        self.await_room().await;
        Ok(outcome.map(|delivery| delivery.encoded.clone()))
    }

    /// A handle that this run does not have open counts as a call that has its outcome.
    async fn await_any(&self, handles: &[u64], timeout: Option<Duration>) -> Result<Option<u32>, Stop> {
        // The journal has answered every earlier wait.
        if self.run.jobs.is_repeating() {
            self.caught_up().await?;
        }
        let job = |handle: &u64| self.calls.lock().open.get(*handle).map(|(_, job)| *job);
        let jobs: Vec<_> = handles.iter().take(MAX_OPEN_CALLS).map(job).collect();
        let mut waiting = pin!(self.run.jobs.any_outcome(&jobs));
        let timeout = match (futures::poll!(waiting.as_mut()), timeout) {
            (Poll::Ready(first), _) => return Ok(Some(first as u32)),
            (_, Some(Duration::ZERO)) if self.polls_in_vain() => Duration::MAX,
            (_, Some(Duration::ZERO)) => return tokio::task::yield_now().map(|()| Ok(None)).await,
            (_, timeout) => timeout.unwrap_or(Duration::MAX),
        };
        let first = async {
            tokio::select! {
                biased;
                first = waiting => Some(first as u32),
                () = self.run.jobs.timer().sleep(timeout) => None,
            }
        };
        let first = self.blocked_on(first).await;
        self.each(|extension| extension.resumed(&self.run));
        Ok(first)
    }

    async fn offer(&self, line: u32, path: &str) -> Option<u64> {
        let offers = self.extensions.iter().map(|extension| extension.offer(line, path));
        futures::future::join_all(offers).await.into_iter().flatten().next()
    }

    async fn claim(&self, token: u64, occurrence: &Occurrence) -> Option<Body> {
        let claims = self.extensions.iter().map(|extension| extension.claim(&self.run, token, occurrence));
        futures::future::join_all(claims).await.into_iter().flatten().next()
    }

    /// One byte more than the limit allows is enough to reach it, so no write within the limit is ever cut short.
    fn room(&self, stream: Stream) -> Option<usize> {
        let is_behind = self.extensions.iter().any(|extension| extension.backlog().is_some());
        let left = self.run.options.limits.output - self.output.lock().written;
        let room = if is_behind { 0 } else { usize::try_from(left.saturating_add(1)).unwrap_or(usize::MAX) };
        self.extensions.iter().all(|extension| !extension.is_closed(stream)).then_some(room)
    }

    async fn await_room(&self) {
        while let Some(backlog) = self.extensions.iter().find_map(|extension| extension.backlog()) {
            backlog.await;
        }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) -> Result<(), Stop> {
        let (output, options) = (&mut *self.output.lock(), &self.run.options);
        let kept = &bytes[..(options.limits.output - output.written).min(bytes.len() as u64) as usize];
        output.written += kept.len() as u64;
        if options.capture && !self.run.jobs.is_repeating() {
            output.captured[stream as usize].extend_from_slice(kept);
        }
        self.each(|extension| extension.wrote(&self.run, stream, kept));
        if kept.len() < bytes.len() { Err(Limit::Output.into()) } else { Ok(()) }
    }

    fn display(&self, bundle: &[u8]) -> Result<bool, Stop> {
        let output = &mut *self.output.lock();
        let left = self.run.options.limits.output - output.written;
        let within = |size: usize| Some(size as u64).filter(|size| *size <= left).ok_or(Limit::Output);
        within(bundle.len())?;
        let Some(shown) = Output::decode(bundle) else { return Ok(false) };
        output.written += within(shown.weight())?;
        if !self.run.jobs.is_repeating() {
            self.each(|extension| extension.displayed(&shown));
            output.shown.push(shown);
        }
        Ok(true)
    }

    fn slept(&self) {
        self.run.jobs.slept();
    }

    fn wrote_file(&self) {
        self.run.jobs.wrote_file();
    }
}
