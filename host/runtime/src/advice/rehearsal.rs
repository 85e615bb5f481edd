//! Replays a run with early calls on, against stand-ins that give the recorded outcomes after the recorded delays.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use pysolate_contract::{Call, Effect, Failure, Hooks, Reply, Tool, ToolDef, Validation};
use pysolate_jobs::WorkKind;
use pysolate_recording::{CallOutcome, decode_outcome};
use pysolate_vfs::Mount;
use tokio::time::sleep;

use super::changes::Change;
use crate::context::Context;
use crate::error::Error;
use crate::extension::{self, Attached, Extension};
use crate::options::Plm;
use crate::recording::Recording;
use crate::result::RunResult;
use crate::run::{Run, Source};
use crate::tenant::{Settings, Tenant};

/// All that the rehearsals of one run share.
pub(super) struct Stage {
    tenant: Arc<Tenant>,
    recording: Recording,
    /// The real tools, in the recording's order, and what stands in for each.
    tools: Vec<ToolDef>,
    stand_ins: Vec<Arc<StandIn>>,
    used: Vec<usize>,
    position: Position,
}

/// The index of the call that the program has last reached.
#[derive(Clone, Default)]
struct Position(Arc<AtomicUsize>);

#[derive(Default)]
struct StandIn {
    /// By the digest of their arguments, its calls' indices and outcomes.
    outcomes: HashMap<[u8; 32], Vec<(usize, Option<CallOutcome>)>>,
    latency: Duration,
    check_latency: Duration,
    position: Position,
}

struct Request(Arc<Tenant>, Position);

impl Stage {
    pub fn new(tenant: Arc<Tenant>, result: &RunResult) -> Result<Self, Error> {
        let (recording, position) = (result.recording()?.clone(), Position::default());
        let real = tenant.broker.tools();
        let find = |name: &str| Ok(real[real.find(name).ok_or_else(|| Error::NoSuchTool(name.into()))?].clone());
        let tools = recording.start.tools.iter().map(|tool| find(&tool.name)).collect::<Result<Vec<_>, Error>>()?;

        let mut times = HashMap::<_, (f64, f64)>::new();
        for work in result.physical.iter().filter(|work| !work.fate.is_waste() && work.kind != WorkKind::Snapshot) {
            let (sum, count) = times.entry((&*work.tool, work.kind == WorkKind::Check)).or_default();
            (*sum, *count) = (*sum + work.end_ms - work.start_ms, *count + 1.0);
        }
        let stand_in = |tool: &ToolDef| {
            let mean = |is_check| times.get(&(&*tool.name, is_check)).map(|(sum, count)| sum / count / 1000.0);
            let [latency, check_latency] = [mean(false), mean(true).or(mean(false))]
                .map(|seconds| Duration::try_from_secs_f64(seconds.unwrap_or_default()).unwrap_or_default());
            StandIn { latency, check_latency, position: position.clone(), ..StandIn::default() }
        };
        let mut stand_ins: Vec<_> = tools.iter().map(stand_in).collect();
        for (index, call) in recording.journal.calls.iter().enumerate() {
            let outcomes = &mut stand_ins[call.tool as usize].outcomes;
            outcomes.entry(call.digest).or_default().push((index, call.outcome.clone()));
        }
        let used = (0..tools.len()).filter(|at| !stand_ins[*at].outcomes.is_empty()).collect();
        Ok(Self { tenant, recording, tools, stand_ins: stand_ins.into_iter().map(Arc::new).collect(), used, position })
    }

    /// The real tools, as they would be.
    pub fn tools(&self, changes: &[Change]) -> Vec<ToolDef> {
        let mut tools = self.tools.clone();
        Change::apply(changes, &mut tools, &self.used);
        tools
    }

    /// It fails if the program does anything that the recorded run did not.
    pub async fn rehearse(&self, changes: &[Change]) -> Result<RunResult, Error> {
        let mut tools = self.tools(changes);
        for (tool, stand_in) in tools.iter_mut().zip(&self.stand_ins) {
            (tool.tool, tool.timeout, tool.contract.approval) = (stand_in.clone(), None, false);
            if tool.contract.effect == Effect::PrepareCommit {
                tool.contract.effect = Effect::NonStageable;
            }
        }
        // The scout reads the mounts, while the real guest has the recording.
        let (mounts, packages) =
            (self.tenant.mounts.iter().map(Mount::shadowed).collect(), self.tenant.packages.clone());
        let settings = Settings { tools, mounts, packages, limits: self.tenant.limits.clone(), ..Settings::default() };
        let tenant = Arc::new(Tenant::new(self.tenant.images.clone(), settings)?);
        self.position.0.store(0, Relaxed);
        let mut run = Run::new(tenant.clone(), Source::Whole(self.recording.start.source.clone()));
        run.request(|request| *request = Some(Request(tenant, self.position.clone())));
        run.replay(self.recording.clone()).await
    }
}

/// Undoes what a replay does to keep its calls in place.
pub(crate) fn attach(run: &mut Run) -> Attached {
    let Some(Request(tenant, position)) = run.take_request::<Option<Request>>().flatten() else { return Ok(None) };
    (run.options.tenant, run.options.plm) = (tenant, Plm::Full);
    Ok(Some(Box::new(position)))
}

#[async_trait::async_trait]
impl Extension for Position {
    fn reached(&self, _: &Context, call: &extension::Call) {
        self.0.store(call.index, Relaxed);
    }

    fn materialized(&self, _: &Context, call: &extension::Call, _: Result<&pysolate_jobs::Delivery, &[u8]>) {
        self.0.fetch_max(call.index + 1, Relaxed);
    }
}

impl StandIn {
    /// The outcome of the program's next call with these arguments. Its version is a digest of it.
    fn reply(&self, call: &Call) -> Result<Reply, Failure> {
        let outcomes = self.outcomes.get(&call.args.digest()).map_or(&[][..], Vec::as_slice);
        let next = outcomes.partition_point(|(index, _)| *index < self.position.0.load(Relaxed));
        let outcome = outcomes.get(next).or(outcomes.last()).and_then(|(_, outcome)| outcome.as_ref());
        let version = outcome.and_then(|outcome| outcome.as_ref().ok()).map(|bytes| blake3::hash(bytes).to_string());
        Ok(version.into_iter().fold(decode_outcome(outcome)?, Reply::versioned))
    }
}

#[async_trait::async_trait]
impl Tool for StandIn {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let reply = self.reply(call);
        sleep(self.latency).await;
        reply
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        (hooks.validate, hooks.snapshot) = (true, true);
        hooks
    }

    async fn validate(&self, call: &Call, version: &str) -> Result<Validation, Failure> {
        let reply = self.reply(call)?;
        let is_current = reply.version.as_deref() == Some(version);
        sleep(if is_current { self.check_latency } else { self.latency }).await;
        Ok(if is_current { Validation::Confirmed } else { Validation::Replaced(reply) })
    }

    async fn snapshot(&self) -> Result<String, Failure> {
        Ok(String::new())
    }
}
