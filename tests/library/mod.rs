//! The library, as a platform embeds it. The clock is paused, so the guest's own work takes no time.

mod approval;
mod catalogue;
mod events;
mod functions;
mod last_value;
mod lifetime;
mod limits;
mod rates;
mod reload;
mod spans;
mod tenants;

use pysolate::tool::ToolDef;
use pysolate::{Config, Event, Run, RunResult, Runtime};
use tokio::sync::mpsc;

use crate::plm::ENGINE;

fn config(tools: impl IntoIterator<Item = ToolDef>) -> Config {
    let mut config = Config::default();
    config.tools.extend(tools);
    config
}

fn runtime(tools: impl IntoIterator<Item = ToolDef>) -> Runtime {
    Runtime::new(&ENGINE, config(tools)).unwrap()
}

/// Gives each event to `react` before the run's next one is taken.
async fn follow(run: Run, mut react: impl FnMut(Event)) -> RunResult {
    let (sender, mut events) = mpsc::channel(1);
    let following = async {
        while let Some(event) = events.recv().await {
            react(event);
        }
    };
    tokio::join!(run.events(sender).into_future(), following).0.unwrap()
}

fn message(result: &RunResult) -> &str {
    &result.error.as_ref().expect("the run failed").message
}
