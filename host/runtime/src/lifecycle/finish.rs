//! Stops what is left of a run, makes its result, and commits its overlays.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::FusedFuture;
use pysolate_jobs::Report;
use pysolate_vfs::CommitError;

use crate::error::Error;
use crate::execution::Execution;
use crate::result::{Ending, NOT_RUN, ProgramError, RunResult, Status};
use crate::suspension::question_id;

pub(super) async fn finish(
    execution: &Execution,
    ending: Ending,
    cancelled: impl FusedFuture<Output = ()>,
) -> Result<RunResult, Error> {
    let Execution { run, extensions, .. } = execution;
    let began = *run.began.lock();
    let mut attachments = Vec::new();
    let Report { calls, physical } = if let Ending::Suspended = ending {
        let mut suspended = run.jobs.suspend(began, &question_id);
        let report = std::mem::take(&mut suspended.report);
        attachments.push(Arc::new(suspended) as _);
        report
    } else {
        run.jobs.close(began).await
    };
    let elapsed_ms = began.elapsed().as_micros() as f64 / 1000.0;
    let [stdout, stderr] = std::mem::take(&mut execution.output.lock().captured);
    let outputs = std::mem::take(&mut execution.output.lock().shown);
    let (changes, wrote_files) = {
        let files = run.files.lock();
        (files.changes(), files.host_writes() > 0)
    };
    let mut result = RunResult {
        stdout,
        stderr,
        outputs,
        elapsed_ms,
        calls,
        physical,
        changes,
        wrote_files,
        attachments,
        ..RunResult::default()
    };
    result.end(ending, &run.options);
    if let Some((tool, value)) = execution.calls.lock().last.take_if(|_| result.status == Status::Ok) {
        (result.ended_by, result.value) = (Some(tool.to_string()), value);
    }

    let ended = futures::future::join_all(extensions.iter().map(|extension| extension.ended(run, &result)));
    tokio::select! {
        biased;
        _ = ended => {}
        () = cancelled, if !result.is_stopped() => {}
    }
    // An extension may have held the run until after a reload.
    if run.options.commit && !result.is_stopped() && run.options.tenant.lost_a_mount().now_or_never().is_some() {
        result.end(Ending::Unmounted, &run.options);
    }
    extensions.iter().try_for_each(|extension| extension.report(run, &mut result))?;

    if run.options.commit && result.status == Status::Ok {
        // Once begun, this goes on even if the run is dropped.
        let files = run.files.clone();
        match tokio::task::spawn_blocking(move || files.lock().commit()).await.map_err(Error::engine)? {
            Ok(()) => result.committed = true,
            Err(error) => {
                let kind =
                    if matches!(error, CommitError::Conflict { .. }) { "CommitConflict" } else { "CommitFailed" };
                result.fail(Status::Error, NOT_RUN, ProgramError::of_host(kind, error.to_string()));
            }
        }
    }
    extensions.iter().for_each(|extension| extension.settled(run, &mut result));
    Ok(result)
}
