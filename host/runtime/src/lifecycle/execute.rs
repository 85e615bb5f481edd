//! Runs a sealed program in a fresh guest, within its time limit.

use std::sync::Arc;

use pysolate_sandbox::{Exit, Guest, Limit, Reader, Setup};

use crate::context::Launch;
use crate::error::Error;
use crate::execution::Execution;

pub(super) async fn execute(
    execution: &Arc<Execution>,
    mut launch: Launch,
    stdin: Option<Reader>,
) -> Result<Exit, Error> {
    let (run, options) = (&execution.run, &execution.run.options);
    let (images, limits) = (&options.tenant.images, &options.limits);
    for extension in &execution.extensions {
        extension.prepare(run, &mut launch).await?;
    }
    let image = images.get(launch.package).await?;
    let (launch, image) = run.launched.get_or_init(|| (launch, image));
    run.jobs.timer().set(launch.time);

    let setup = Setup {
        host: execution.clone(),
        environment: launch.environment.clone(),
        tools: run.tools().clone(),
        limits,
        files: run.files.clone(),
        stdin,
        dataset: launch.dataset.clone(),
        memory: launch.memory(),
        clocks: run.clocks(),
        usage: run.usage.clone(),
        scheduler: Some(options.tenant.scheduler.clone()),
        legacy: options.playback.legacy,
    };
    let interpret = async {
        let mut guest = Guest::start(images.engine().vacancy().await, image, setup).await.map_err(Error::engine)?;
        let exit = match guest.run("main", &launch.program, &launch.options(run)).await {
            Exit::Succeeded(Some(value)) if value.len() as u64 > limits.result && !options.playback.legacy => {
                Exit::Stopped(Limit::Value.into())
            }
            exit => exit,
        };
        Ok::<_, Error>((guest, exit))
    };
    // A plan that is already made starts its calls ahead of the guest.
    let planning = async {
        execution.await_plan().await;
        std::future::pending().await
    };
    let (guest, exit) = tokio::select! {
        biased;
        never = planning => never,
        ended = interpret => ended?,
        () = run.jobs.timer().expired() => return Ok(Exit::Stopped(Limit::Time.into())),
    };
    match (launch.memory(), &exit) {
        (Some(before), Exit::Succeeded(_) | Exit::Failed { limit: None, .. }) => {
            // The program has had its effects, so a failure here must not cost its result.
            let left = guest.hand_over(image, before).await.ok().flatten();
            *run.left.lock() = left;
        }
        _ => guest.retire(),
    }
    Ok(exit)
}
