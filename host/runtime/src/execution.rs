//! A run under way: its context, its extensions, and what its guest has done so far.

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_jobs::{Handles, JobId};
use pysolate_sandbox::Stop;

use crate::context::{Context, Planning};
use crate::error::Error;
use crate::extension::{Call, Extension};
use crate::result::{Ending, Output};

pub(crate) struct Execution {
    pub run: Arc<Context>,
    pub extensions: Vec<Box<dyn Extension>>,
    pub calls: Mutex<Calls>,
    pub output: Mutex<Written>,
}

/// An execution, with the future that holds its guest.
pub(crate) struct Underway {
    pub execution: Arc<Execution>,
    pub work: BoxFuture<'static, Result<Ending, Error>>,
}

#[derive(Default)]
pub(crate) struct Calls {
    pub made: usize,
    /// Those that are linearized and not yet materialized, and the memory that their arguments take.
    pub open: Handles<(Call, JobId)>,
    pub open_weight: u64,
    /// The tool that has ended the run, and its result.
    pub last: Option<(Arc<str>, Value)>,
    /// Since when the program has been polling its calls, with none ending.
    pub polled_since: Option<tokio::time::Instant>,
}

#[derive(Default)]
pub(crate) struct Written {
    pub written: u64,
    /// Standard output, and standard error.
    pub captured: [Vec<u8>; 2],
    pub shown: Vec<Output>,
}

impl Execution {
    pub fn each(&self, mut tell: impl FnMut(&dyn Extension)) {
        self.extensions.iter().for_each(|extension| tell(&**extension));
    }

    pub async fn caught_up(&self) -> Result<(), Stop> {
        for extension in &self.extensions {
            extension.caught_up(&self.run).await?;
        }
        Ok(())
    }

    pub fn wants_plan(&self, source: Option<&[u8]>) -> bool {
        self.extensions.iter().any(|extension| extension.wants_plan(&self.run, source))
    }

    /// Waits for the sealed program's plan, if it is to have one, and gives that to the extensions once.
    pub async fn await_plan(&self) {
        let is_due = || !matches!(*self.run.planning.lock(), Planning::Complete(_));
        let Some((launch, _)) = self.run.launched.get() else { return };
        let Some(plan) = launch.plan.as_ref().filter(|_| is_due()) else { return };
        let plan = plan.clone().await;
        if is_due() {
            *self.run.planning.lock() = Planning::Complete(plan);
            self.each(|extension| extension.planned(&self.run, &launch.program.source));
        }
    }
}
