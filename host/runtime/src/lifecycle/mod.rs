//! A run's life: intake, execute, finish.
//!
//! Invariant: however it ends, the guest is dropped or set aside, every tool call is stopped, and the output so far is kept.

mod execute;
mod finish;
mod intake;
mod standstill;

use std::future::pending;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use pysolate_sandbox::{Exit, Stop};
use tracing::Instrument;
use tracing::field::{Empty, debug};

use crate::context::Context;
use crate::error::Error;
use crate::execution::{Execution, Underway};
use crate::extension::Attached;
use crate::result::{Ending, RunResult};
use crate::run::{Run, random_id};
use crate::{advice, events, family, journal, plan, recording, scout, session, staging, suspension};

/// Extensions attach, and hear of all that happens, in this order.
const EXTENSIONS: &[fn(&mut Run) -> Attached] = &[
    recording::attach,
    advice::attach,
    suspension::attach,
    session::attach,
    plan::attach,
    scout::attach,
    journal::attach,
    staging::attach,
    events::attach,
    family::attach,
];

impl IntoFuture for Run {
    type Output = Result<RunResult, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async {
            let (id, plm) = (self.id.take().unwrap_or_else(random_id), self.options.plm);
            let span = tracing::info_span!("pysolate.run", run_id = id, ?plm, status = Empty, calls = Empty);
            let (_held, turn) = (self.held.take(), session::open(&mut self)?);
            let mut result = live(self, &turn).instrument(span.clone()).await?;
            turn.close(&mut result);
            span.record("status", debug(result.status)).record("calls", result.calls.len());
            Ok(RunResult { id, ..result })
        })
    }
}

async fn live(mut run: Run, turn: &session::Opened) -> Result<RunResult, Error> {
    let mut cancelled = run.cancel.take().unwrap_or_else(|| pending().boxed()).fuse();
    let (mut underway, is_kept) = match suspension::open(&mut run, turn.state())? {
        suspension::Start::Anew => (begin(run)?, false),
        suspension::Start::Kept(underway) => (go_on(underway, run), true),
        suspension::Start::Never(result) => return Ok(*result),
    };
    let (execution, work) = (&underway.execution, &mut underway.work);
    let stopped = |stop| Ok(Ending::Exit(Exit::Stopped(stop)));
    let advance = async {
        if is_kept && let Err(stop) = execution.caught_up().await {
            return stopped(stop);
        }
        tokio::select! {
            biased;
            ending = work => ending,
            stop = accompany(execution) => stopped(stop),
            () = standstill::standstill(execution) => Ok(Ending::Suspended),
        }
    };
    let ending = tokio::select! {
        biased;
        () = &mut cancelled => Ending::Cancelled,
        () = execution.run.options.tenant.lost_a_mount() => Ending::Unmounted,
        ending = advance => ending?,
    };
    let (execution, is_suspended) = (execution.clone(), matches!(ending, Ending::Suspended));
    let underway = Some(underway).filter(|_| is_suspended);
    let result = finish::finish(&execution, ending, cancelled).await?;
    underway.into_iter().for_each(|underway| suspension::keep(underway, &result));
    Ok(result)
}

fn begin(mut run: Run) -> Result<Underway, Error> {
    let extensions = EXTENSIONS.iter().filter_map(|attach| attach(&mut run).transpose()).collect::<Result<_, _>>()?;
    let Run { source, options, stdin, input, caller, .. } = run;
    let stdin = stdin.or_else(|| (!input.is_empty()).then(|| Box::pin(std::io::Cursor::new(input)) as _));
    let run = Arc::new(Context::new(options)?);
    run.jobs.serve(caller);
    let execution = Arc::new(Execution { run, extensions, calls: Default::default(), output: Default::default() });
    let working = execution.clone();
    let work = async move {
        let launch = match intake::intake(&working, source).await {
            Ok(source) => intake::seal(&working, source).await?,
            Err(ending) => return Ok(ending),
        };
        execute::execute(&working, launch, stdin).await.map(Ending::Exit)
    };
    Ok(Underway { execution, work: work.boxed() })
}

/// Goes on with the guest that a suspended cell had, for the run that resumes it.
fn go_on(Underway { execution, work }: Underway, mut run: Run) -> Underway {
    execution.each(|extension| extension.reattach(&mut run));
    execution.run.jobs.serve(run.caller);
    Underway { execution, work }
}

/// Lets the extensions work, until one of them stops the run.
async fn accompany(execution: &Execution) -> Stop {
    let Execution { run, extensions, .. } = execution;
    let landings = async {
        loop {
            run.jobs.landed().await;
            execution.each(|extension| extension.landed(run));
        }
    };
    select_all([landings.boxed()].into_iter().chain(extensions.iter().map(|it| it.accompany(run)))).await.0
}
