//! Another tenant's honest run, on the same engine and the same thread as a hostile one.

use std::time::Duration;

use pysolate::tool::{Call, Failure, Reply, Tool, ToolDef, async_trait};
use pysolate::{Config, Run, RunResult, Runtime};
use tokio::io::AsyncReadExt;
use tokio::sync::{oneshot, watch};

use super::{ENGINE, PATIENCE, value};

/// `more()` counts a round, and says whether the hostile run is still going.
struct More {
    rounds: watch::Sender<u64>,
    over: watch::Receiver<bool>,
}

#[async_trait]
impl Tool for More {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        self.rounds.send_modify(|rounds| *rounds += 1);
        let _ = tokio::time::timeout(Duration::from_millis(50), self.over.clone().wait_for(|over| *over)).await;
        Ok(Reply::new(!*self.over.borrow()))
    }
}

/// Awaits `hostile` while a bystander, which began before it, calls a tool and keeps a file. Then checks its answer.
pub async fn beside<T>(hostile: impl IntoFuture<Output = T>) -> T {
    let ((rounds, mut counted), (end, over)) = (watch::channel(0), watch::channel(false));
    let mut config = Config::default();
    (config.limits.timeout, config.limits.calls) = (PATIENCE, u64::MAX);
    config.tools.push(ToolDef::new("more", &[], More { rounds, over }));
    let runtime = Runtime::new(&ENGINE, config).unwrap();
    let bystander = tokio::spawn(runtime.run(include_str!("programs/bystander.py")).into_future());
    drop(runtime);
    counted.wait_for(|rounds| *rounds > 0).await.expect("the bystander starts");

    let outcome = hostile.await;
    end.send_replace(true);
    let result = bystander.await.unwrap().unwrap();
    let rounds = *counted.borrow();
    assert_eq!(value(&result), (1..=rounds).map(|round| round * round).sum::<u64>().to_string());
    outcome
}

/// Lets a run that never ends get as far as its first output, and cancels it once a whole bystander has come and gone.
pub async fn outlived(hostile: Run) -> RunResult {
    let ((writer, mut reader), (cancel, cancelled)) = (tokio::io::duplex(64), oneshot::channel::<()>());
    let hostile = tokio::spawn(hostile.stdout(writer).cancel_on(async { drop(cancelled.await) }).into_future());
    // If it has ended already, its result says why.
    let _ = reader.read_u8().await;
    beside(async {}).await;
    drop(cancel);
    hostile.await.unwrap().unwrap()
}
