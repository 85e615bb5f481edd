//! One tenant, with tools from closures, a program that is streamed in, its events, and an approval hook.

use std::time::Duration;

use futures::{StreamExt, stream};
use pysolate::tool::{self, Contract, Temporal};
use pysolate::{Config, Engine, Runtime, Value};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::sleep;

/// The price of an item, in cents.
#[derive(Deserialize, JsonSchema)]
struct Price {
    item: String,
}

/// Pays an amount.
#[derive(Deserialize, JsonSchema)]
struct Pay {
    cents: u32,
}

const PROGRAM: [&str; 4] = ["tea = price('tea')\n", "jam = price('jam')\n", "print(tea + jam)\n", "pay(tea + jam)\n"];

#[tokio::main]
async fn main() -> Result<(), pysolate::Error> {
    let price = tool::function("price", async |Price { item }| {
        sleep(Duration::from_millis(200)).await;
        Ok(item.len() * 100)
    });
    let pay = tool::function("pay", async |Pay { cents }| Ok(format!("paid {cents}")));
    let mut config = Config::default();
    config.tools.extend([price.contract(Contract::read(Temporal::Immutable)), pay]);
    let runtime = Runtime::new(&Engine::new()?, config)?;

    // A model would write these lines.
    let source = stream::iter(PROGRAM).then(async |line| {
        sleep(Duration::from_millis(100)).await;
        Ok(line)
    });
    let (sender, mut events) = mpsc::channel(64);
    let run = runtime.stream(source).events(sender).approve(async |proposal| {
        match proposal.args.get("cents").and_then(Value::as_i64) {
            Some(..=1000) => Ok(()),
            _ => Err("ask before spending more than 1000 cents".into()),
        }
    });
    let following = async {
        while let Some(event) = events.recv().await {
            println!("{event:?}");
        }
    };
    let result = tokio::join!(run.into_future(), following).0?;
    println!("{:?}: {} after {:.0} ms", result.status, result.value, result.elapsed_ms);
    Ok(())
}
