//! A run's life: intake, execute, finish.
//!
//! Invariant: however it ends, the guest is dropped, every tool call is stopped, and the output so far is kept.

mod execute;
mod finish;
mod intake;

use std::future::pending;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use pysolate_sandbox::{Exit, Stop};
use tracing::Instrument;
use tracing::field::{Empty, debug};

use crate::context::Context;
use crate::error::Error;
use crate::execution::Execution;
use crate::extension::Attached;
use crate::result::{Ending, RunResult};
use crate::run::Run;
use crate::{events, family, journal, plan, recording, scout, session, staging};

/// Extensions attach, and hear of all that happens, in this order.
const EXTENSIONS: &[fn(&mut Run) -> Attached] = &[
    recording::attach,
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

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let span = tracing::info_span!("pysolate.run", plm = ?self.options.plm, status = Empty, calls = Empty);
            let result = live(self).instrument(span.clone()).await?;
            span.record("status", debug(result.status)).record("calls", result.calls.len());
            Ok(result)
        })
    }
}

async fn live(mut run: Run) -> Result<RunResult, Error> {
    let extensions = EXTENSIONS.iter().filter_map(|attach| attach(&mut run).transpose()).collect::<Result<_, _>>()?;
    let Run { source, options, stdin, approver, context, cancel, held: _held, .. } = run;
    let run = Arc::new(Context::new(options)?);
    approver.into_iter().for_each(|approver| run.jobs.ask_before_effects(approver));
    context.into_iter().for_each(|context| run.jobs.pass_to_tools(context));
    let execution = Arc::new(Execution { run, extensions, calls: Default::default(), output: Default::default() });

    let work = async {
        match intake::intake(&execution, source).await {
            Ok(launch) => execute::execute(&execution, launch, stdin).await.map(Ending::Exit),
            Err(ending) => Ok(ending),
        }
    };
    let mut cancelled = cancel.unwrap_or_else(|| pending().boxed()).fuse();
    let ending = tokio::select! {
        biased;
        () = &mut cancelled => Ending::Cancelled,
        () = execution.run.options.tenant.lost_a_mount() => Ending::Unmounted,
        ending = work => ending?,
        stop = accompany(&execution) => Ending::Exit(Exit::Stopped(stop)),
    };
    finish::finish(&execution, ending, cancelled).await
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
