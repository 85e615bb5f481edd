//! The Host's side of the PLM imports.
//!
//! Invariant: nothing that the guest passes is trusted. Ids, handles, sizes and encodings are all checked here, and
//! a bad one raises in Python.

use std::sync::Arc;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, BindError};
use pysolate_jobs::{self as jobs, Handles, Hint, JobId, Jobs, Origin};
use pysolate_plan::SiteId;

use crate::follower::Follower;
use crate::guest::HostState;
use crate::guest::pysolate::guest::plm::{Host, Refusal};

/// The pair of positional and keyword arguments, and then each of those.
const ENVELOPE_LEVELS: usize = 2;

/// One run's calls, as its guest knows them.
pub(crate) struct Calls {
    jobs: Arc<Jobs>,
    follower: Option<Arc<Follower>>,
    max_argument_bytes: u64,
    candidates: Handles<JobId>,
    open: Handles<OpenCall>,
}

/// A call that is linearized and not yet materialized.
struct OpenCall {
    job: JobId,
    tool: ToolId,
    site: Option<SiteId>,
}

impl Calls {
    pub fn new(jobs: Arc<Jobs>, follower: Option<Arc<Follower>>, max_argument_bytes: u64) -> Self {
        Self { jobs, follower, max_argument_bytes, candidates: Handles::default(), open: Handles::default() }
    }

    fn bind(&self, tool: ToolId, encoded: &[u8]) -> Result<Arguments, Refusal> {
        let tool =
            self.jobs.broker().tools().get(tool).ok_or_else(|| tool_error("there is no such tool", Value::None))?;
        let unfit =
            |problem: String| Refusal::ValueError(format!("{}() cannot send an argument: {problem}", tool.name));
        if encoded.len() as u64 > self.max_argument_bytes {
            let limit = pysolate_config::format_size(self.max_argument_bytes);
            return Err(unfit(format!("together they are larger than {limit}; send less, or raise --max-arguments")));
        }
        let envelope = Value::decode_nested(encoded, ENVELOPE_LEVELS).map_err(|error| unfit(error.to_string()))?;
        let (positional, keywords) =
            open_envelope(envelope).ok_or_else(|| unfit("it is not an argument list".into()))?;
        tool.bind(positional, keywords).map_err(|error| match error {
            BindError::Wire(error) => unfit(error.to_string()),
            other => Refusal::TypeError(other.to_string()),
        })
    }

    fn linearize(&self, tool: ToolId, arguments: &[u8], line: u32) -> Result<OpenCall, Refusal> {
        let args = self.bind(tool, arguments)?;
        let linearized = match &self.follower {
            Some(follower) => follower.linearize(tool, args, line),
            None => self.jobs.linearize(tool, args, line).map(|job| (job, None)),
        };
        let (job, site) = linearized.map_err(|refusal| self.refuse(tool, &refusal))?;
        Ok(OpenCall { job, tool, site })
    }

    async fn materialize(&self, OpenCall { job, tool, site }: OpenCall) -> Result<Vec<u8>, Refusal> {
        let outcome = self.jobs.materialize(job).await;
        if let Some(follower) = &self.follower {
            follower.returned(site, outcome.as_deref().ok());
        }
        outcome.map(|delivery| delivery.encoded.clone()).map_err(|refusal| self.refuse(tool, &refusal))
    }

    fn refuse(&self, tool: ToolId, refusal: &jobs::Refusal) -> Refusal {
        tool_error(&format!("{}: {refusal}", self.jobs.broker().tools()[tool].name), refusal.detail())
    }
}

fn open_envelope(envelope: Value) -> Option<(Vec<Value>, Vec<(String, Value)>)> {
    let Value::List(parts) = envelope else { return None };
    let Ok([Value::List(positional), Value::Dict(keywords)]) = <[Value; 2]>::try_from(parts) else { return None };
    let named = |(name, value)| if let Value::Str(name) = name { Some((name, value)) } else { None };
    Some((positional, keywords.into_iter().map(named).collect::<Option<_>>()?))
}

fn tool_error(message: &str, detail: Value) -> Refusal {
    let encode = |detail| Value::List(vec![message.into(), detail]).encode();
    Refusal::ToolError(encode(detail).or_else(|_| encode(Value::None)).unwrap_or_default())
}

impl Host for HostState {
    fn prepare(&mut self, tool: u32, arguments: Vec<u8>) -> Option<u64> {
        let (calls, tool) = (&mut self.calls, ToolId(tool));
        // The guest's word that a call will be reached is worth no more than a guess.
        let hint =
            Hint { tool, args: calls.bind(tool, &arguments).ok()?, same_path: false, origin: Origin::Plan, line: 0 };
        Some(calls.candidates.issue(calls.jobs.prepare(hint)?))
    }

    fn linearize(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<u64, Refusal> {
        let call = self.calls.linearize(ToolId(tool), &arguments, line)?;
        Ok(self.calls.open.issue(call))
    }

    async fn materialize(&mut self, handle: u64) -> Result<Vec<u8>, Refusal> {
        let unknown = || tool_error(&jobs::Refusal::NoSuchCall.to_string(), Value::None);
        let call = self.calls.open.redeem(handle).ok_or_else(unknown)?;
        self.calls.materialize(call).await
    }

    async fn call(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<Vec<u8>, Refusal> {
        self.calls.materialize(self.calls.linearize(ToolId(tool), &arguments, line)?).await
    }

    fn discard(&mut self, handle: u64) {
        if let Some(job) = self.calls.candidates.redeem(handle) {
            self.calls.jobs.discard(job);
        }
    }

    fn describe(&mut self, tool: u32) -> Option<Vec<u8>> {
        let tool = self.calls.jobs.broker().tools().get(ToolId(tool))?;
        let params = tool.params.iter().map(|param| Value::List(vec![(*param.name).into(), param.required.into()]));
        Value::List(vec![(*tool.name).into(), tool.description.as_str().into(), params.collect()]).encode().ok()
    }
}
