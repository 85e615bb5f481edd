//! Runs a sealed program in a fresh guest, within its time limit.

use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_sandbox::{Exit, Guest, Limit, Reader, Setup};

use crate::context::{Launch, after};
use crate::error::Error;
use crate::execution::Execution;

pub(super) async fn execute(execution: &Arc<Execution>, launch: Launch, stdin: Option<Reader>) -> Result<Exit, Error> {
    let (run, options) = (&execution.run, &execution.run.options);
    let (images, limits) = (&options.tenant.images, &options.limits);
    let image = images.get(launch.package).await?;
    let (launch, image) = run.launched.get_or_init(|| (launch, image));
    let deadline = after(limits.timeout);
    run.jobs.ends_at(deadline);

    let setup = Setup {
        host: execution.clone(),
        environment: launch.environment.clone(),
        tools: run.tools().clone(),
        limits,
        files: run.files.clone(),
        stdin,
        dataset: launch.dataset.clone(),
        usage: run.usage.clone(),
        scheduler: Some(options.tenant.scheduler.clone()),
        legacy: options.playback.legacy,
    };
    let sinks = launch.sinks.iter().map(|&(statement, passes)| Value::from_iter([statement, passes].map(i64::from)));
    let main = Value::List(vec![options.capture.into(), sinks.collect()]).encode().map_err(Error::engine)?;
    let interpret = async {
        let mut guest = Guest::start(images.engine().vacancy().await, image, setup).await.map_err(Error::engine)?;
        let exit = guest.run("main", &launch.program, &main).await;
        guest.retire();
        Ok(match exit {
            Exit::Succeeded(Some(value)) if value.len() as u64 > limits.result && !options.playback.legacy => {
                Exit::Stopped(Limit::Value.into())
            }
            exit => exit,
        })
    };
    // A plan that is already made starts its calls ahead of the guest.
    let planning = async {
        execution.await_plan().await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = planning => never,
        exit = interpret => exit,
        () = async { tokio::time::sleep_until(deadline).await } => Ok(Exit::Stopped(Limit::Time.into())),
    }
}
