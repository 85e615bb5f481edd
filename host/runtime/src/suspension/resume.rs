//! Makes a run the resumption of a suspended cell.
//!
//! Invariant: the cell sees the tools that it saw, and can use only those that the resuming runtime grants.

use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, FailureKind, Limits, Reply, Tool, ToolDef};
use pysolate_jobs::{Answers, MAX_OPEN_CALLS, Past, Pending};
use pysolate_recording::{Journal, ToolSignature};
use pysolate_state::Suspension;

use super::answers::{self, Answer};
use super::kept;
use super::stored::{self, Waiting, damaged};
use crate::error::Error;
use crate::execution::Underway;
use crate::result::{NOT_RUN, ProgramError, RunResult, Status};
use crate::run::{Run, Source};
use crate::state::State;
use crate::tenant::Tenant;

#[derive(Default)]
struct Request(Vec<(String, Answer)>);

/// How a run begins.
pub(crate) enum Start {
    /// In a fresh guest.
    Anew,
    Kept(Underway),
    /// It would resume a cell that was cut off.
    Never(Box<RunResult>),
}

/// What the extension is given for a resumption.
pub(super) struct Resumption {
    pub state: State,
    pub waiting: Waiting,
    pub answers: Answers,
    /// Absent if the guest was kept.
    pub replay: Option<(pysolate_recording::Start, Journal, Vec<Past>)>,
}

impl Run {
    #[doc(hidden)]
    pub fn resuming(tenant: Arc<Tenant>, answers: Vec<(String, Answer)>) -> Self {
        let mut run = Self::new(tenant, Source::Whole(Vec::new()));
        run.request(|request: &mut Request| request.0 = answers);
        run
    }
}

impl State {
    /// Whether it has a cell that waits for answers.
    pub fn is_suspended(&self) -> bool {
        self.0.suspension.is_some()
    }

    /// What that cell waits for.
    pub fn pending(&self) -> Result<Vec<Pending>, Error> {
        self.0.suspension.as_deref().map_or(Ok(Vec::new()), |it| Ok(Waiting::of(it)?.carried.pending()))
    }

    /// That cell's source.
    pub fn suspended_source(&self) -> Option<Vec<u8>> {
        stored::start(self.0.suspension.as_ref()?).ok().map(|start| start.source)
    }

    /// The state from before that cell. The effects that the cell has had are not undone.
    #[must_use]
    pub fn abandoned(&self) -> Self {
        self.changed(|state| state.suspension = None)
    }

    /// Gives the error that a run would, for these answers or, with none, for a new cell.
    #[doc(hidden)]
    pub fn admit(&self, answers: Option<&[(String, Answer)]>, limits: &Limits) -> Result<(), Error> {
        self.waiting(answers, &mut limits.clone()).map(drop)
    }

    /// It lowers the limits to the suspended cell's.
    fn waiting(&self, answers: Option<&[(String, Answer)]>, limits: &mut Limits) -> Result<Option<Waiting>, Error> {
        match (&self.0.suspension, answers) {
            (Some(_), None) => Err(Error::Suspended),
            (Some(suspension), Some(answers)) => {
                let waiting = Waiting::of(suspension)?;
                waiting.narrow(limits);
                answers::check(answers, &waiting.carried, limits).map(|()| Some(waiting))
            }
            (None, Some(_)) if self.0.interrupted.is_empty() => Err(not_suspended()),
            (None, _) => Ok(None),
        }
    }
}

fn not_suspended() -> Error {
    Error::NotPending(
        ("the session has no suspended cell, so these answers were used or came too late", "run a new cell").into(),
    )
}

pub(crate) fn open(run: &mut Run, state: Option<&State>) -> Result<Start, Error> {
    let answers = run.take_request().map(|Request(answers)| answers);
    let Some(state) = state else { return answers.map_or(Ok(Start::Anew), |_| Err(not_suspended())) };
    let waiting = state.waiting(answers.as_deref(), &mut run.options.limits)?;
    let Some(answers) = answers.map(answers::deliverable) else { return Ok(Start::Anew) };
    let (Some(waiting), Some(suspension)) = (waiting, &state.0.suspension) else {
        let (mut result, message) = (
            RunResult::default(),
            "the cell was cut off after it had sent an effect, so it is undone and \
            cannot be resumed; see `interrupted` for what happened or may have, and go on with a new cell",
        );
        result.fail(Status::Error, NOT_RUN, ProgramError::of_host("Interrupted", message));
        return Ok(Start::Never(result.into()));
    };
    let tenant = run.options.tenant.clone();
    if tenant.tools_digest() != waiting.tools {
        run.options.tenant = tenant.with_tools(waiting.tools, || as_they_were(&tenant, suspension, waiting.tools))?;
    }
    let kept = kept::take(suspension, run);
    let replay = kept.is_none().then(|| replay(run, suspension, &waiting)).transpose()?;
    run.request(|request| *request = Some(Resumption { state: state.clone(), waiting, answers, replay }));
    Ok(kept.map_or(Start::Anew, Start::Kept))
}

/// Gives the run all that the cell started with.
fn replay(
    run: &mut Run,
    suspension: &Suspension,
    waiting: &Waiting,
) -> Result<(pysolate_recording::Start, Journal, Vec<Past>), Error> {
    let (mut start, (journal, ended), options) =
        (stored::start(suspension)?, stored::past(suspension)?, &mut run.options);
    let (Some(cell), Some(recorded)) = (&mut options.cell, &start.cell) else { return Err(damaged()) };
    (cell.has_inputs, cell.returns, cell.echoes) = (recorded.has_inputs, recorded.returns, recorded.echoes);
    (cell.clocks, cell.may_suspend, cell.files) = (waiting.clocks, true, Some(suspension.files.clone()));
    options.inputs = Some(Value::decode(&start.inputs).map_err(|_| damaged())?);
    (options.filename, options.args) = (Some(start.filename.clone()), start.args.clone());
    run.source = Source::Whole(std::mem::take(&mut start.source));
    run.input.splice(..0, waiting.input.iter().copied());
    Ok((start, journal, ended))
}

struct Gone;

#[async_trait::async_trait]
impl Tool for Gone {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        let message = "the tool was withdrawn or changed while the cell was suspended; ask the operator";
        Err(Failure::new(FailureKind::Transient, message))
    }
}

/// The tools that the cell saw, each doing what the tenant's of that name does if it takes the same arguments.
fn as_they_were(tenant: &Tenant, suspension: &Suspension, digest: [u8; 32]) -> Result<Vec<ToolDef>, Error> {
    let present = tenant.broker.tools();
    let bind = |signature: &ToolSignature| {
        let then = signature.define(Arc::new(Gone), MAX_OPEN_CALLS);
        let Some(mut now) = present.find(&then.name).map(|id| present[id].clone()).filter(|now| now.binds_like(&then))
        else {
            return then;
        };
        (now.description, now.returns) = (then.description, then.returns);
        now
    };
    let tools: Vec<_> = stored::start(suspension)?.tools.iter().map(bind).collect();
    if ToolSignature::digest(tools.iter()) == digest { Ok(tools) } else { Err(damaged()) }
}
