//! Takes a program's source up to its seal, and plans it on the way.
//!
//! Invariant: no guest exists yet, so no Python and no effect can run. Only silent work starts.

use std::io;
use std::sync::Arc;

use futures::future::ready;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use pysolate_plan::Planner;
use pysolate_sandbox::{Limit, Program, working_directory};
use tokio::time::{Instant, sleep_until};

use crate::context::{Launch, Planning, after};
use crate::error::Error;
use crate::execution::Execution;
use crate::result::Ending;
use crate::run::Source;
use crate::site::Site;

/// A stream may take this many times the run's timeout in all.
const STREAM_TIMEOUTS: u32 = 10;
/// Other tasks get a turn after this many bytes of one chunk.
const PLANNED_AT_ONCE: usize = 16 << 10;

pub(super) async fn intake(execution: &Execution, source: Source) -> Result<Vec<u8>, Ending> {
    match source {
        Source::Whole(text) if text.len() as u64 > execution.run.options.limits.source => Err(Limit::Source.into()),
        Source::Whole(text) => Ok(text),
        Source::Stream(chunks) => receive(execution, chunks).await,
    }
}

pub(super) async fn seal(execution: &Execution, source: Vec<u8>) -> Result<Launch, Error> {
    let (run, options, source) = (&execution.run, &execution.run.options, Arc::new(source));
    let (tenant, planning) = (&options.tenant, std::mem::take(&mut *run.planning.lock()));
    let plan = execution.wants_plan(Some(&source)).then(|| {
        let streamed = if let Planning::Growing(planner) = planning { Some(Arc::new(planner.seal())) } else { None };
        match streamed.or_else(|| tenant.plans.cached(&source)) {
            Some(plan) => ready(plan).boxed().shared(),
            // The guest takes longer to compile a program than this takes to plan it, so the two overlap.
            None => {
                let (tenant, source) = (tenant.clone(), source.clone());
                let planning = tokio::task::spawn_blocking(move || tenant.plans.plan(&source));
                planning.map(Result::unwrap_or_default).boxed().shared()
            }
        }
    });

    let filename = options.filename.clone().unwrap_or_else(|| "main.py".into());
    let script = if filename == "<stdin>" { "-" } else { &filename };
    let argv = [script.to_owned()].into_iter().chain(options.args.iter().cloned()).collect();
    let needs = run.needs(&source)?;
    let is_alone = needs.is_none() && options.cell.is_none();
    let (inputs, tools) = (run.encoded_inputs.clone(), tenant.tool_names.for_source(run.tools(), &source, is_alone));
    let package = needs.and_then(|needed| tenant.images.nearest(needed));
    let (site, time) = (run.site.get().map(Site::folders).unwrap_or_default(), options.limits.timeout);
    let program =
        Program { source, filename, argv, directory: working_directory(&tenant.mounts).into(), inputs, tools };
    let (sinks, environment, dataset, resumption) = Default::default();
    let mut launch = Launch { program, package, site, time, plan, sinks, environment, dataset, resumption };
    for extension in &execution.extensions {
        extension.sealed(run, &mut launch).await;
    }
    Ok(launch)
}

async fn receive(
    execution: &Execution,
    mut chunks: BoxStream<'static, io::Result<Vec<u8>>>,
) -> Result<Vec<u8>, Ending> {
    let (run, limits, mut text) = (&execution.run, &execution.run.options.limits, Vec::new());
    if execution.wants_plan(None) {
        *run.planning.lock() = Planning::Growing(Planner::new(run.tools().clone()).into());
    }
    let give_up = after(limits.timeout.saturating_mul(STREAM_TIMEOUTS));
    let mut stall = std::pin::pin!(sleep_until(after(limits.timeout)));
    loop {
        let chunk = tokio::select! {
            biased;
            () = &mut stall => return Err(Limit::SlowSource.into()),
            chunk = chunks.next() => chunk.transpose().map_err(Ending::BrokenStream)?,
        };
        let Some(chunk) = chunk else { return Ok(text) };
        if text.is_empty() {
            *run.began.lock() = Instant::now();
        }
        if (text.len() + chunk.len()) as u64 > limits.source {
            return Err(Limit::Source.into());
        }
        text.extend_from_slice(&chunk);
        stall.as_mut().reset(after(limits.timeout).min(give_up));
        let mut closed = false;
        for (index, piece) in chunk.chunks(PLANNED_AT_ONCE).enumerate() {
            if index > 0 {
                tokio::task::yield_now().await;
            }
            if let Planning::Growing(planner) = &mut *run.planning.lock() {
                closed |= planner.feed(piece);
            }
        }
        if closed {
            execution.each(|extension| extension.planned(run, &text));
        }
        // A source that is always ready must not keep its own early calls from running.
        tokio::task::consume_budget().await;
    }
}
