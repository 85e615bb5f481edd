//! The one interface through which all that is optional attaches to a run.
//!
//! The methods are in the order of a run's life. All of them are called from the run's one task.

use std::future::pending;
use std::sync::Arc;

use futures::future::BoxFuture;
use pysolate_abi::ToolId;
use pysolate_contract::Arguments;
use pysolate_jobs::{Delivery, JobId};
use pysolate_sandbox::{Body, Occurrence, Stop, Stream};

use crate::context::{Context, Launch};
use crate::error::Error;
use crate::result::{Output, RunResult};
use crate::run::Run;

/// What looks at a run before it starts, may change its options, and gives an extension if one is needed.
pub(crate) type Attached = Result<Option<Box<dyn Extension>>, Error>;

/// A logical call.
pub(crate) struct Call {
    /// How many the run has made before it.
    pub index: usize,
    pub tool: ToolId,
    pub args: Arguments,
    pub line: u32,
}

#[async_trait::async_trait]
#[expect(unused_variables, reason = "the defaults do nothing")]
pub(crate) trait Extension: Send + Sync {
    /// Works for as long as the run does, and stops it by returning. It is polled whenever the guest has been.
    async fn accompany(&self, run: &Arc<Context>) -> Stop {
        pending().await
    }

    /// Whether it could use a plan of this source or, without one, of a source that is still arriving.
    fn wants_plan(&self, run: &Context, source: Option<&[u8]>) -> bool {
        false
    }

    /// The plan has grown, or is complete. The complete one comes before the first call.
    fn planned(&self, run: &Context, source: &[u8]) {}

    /// The source is complete. The time limit starts once every extension has returned from this.
    async fn sealed(&self, run: &Context, launch: &mut Launch) {}

    /// Every extension has seen the sealed source. This may take long, and may refuse the run.
    async fn prepare(&self, run: &Context, launch: &mut Launch) -> Result<(), Error> {
        Ok(())
    }

    /// A candidate has finished.
    fn landed(&self, run: &Context) {}

    /// The program has reached a call, which has not yet taken a candidate.
    fn reached(&self, run: &Context, call: &Call) {}

    /// The call has its place in the order.
    fn linearized(&self, run: &Context, call: &Call, job: JobId) -> Result<(), Stop> {
        Ok(())
    }

    /// The program asks for the call's outcome.
    fn materializing(&self, call: &Call) -> Result<(), Stop> {
        Ok(())
    }

    /// The program has begun to wait for a tool.
    fn blocked(&self) {}

    /// Whether it may yet find calls to start, which a suspension should therefore wait for.
    fn is_searching(&self) -> bool {
        false
    }

    /// The cell's guest has been kept, and goes on in this run. It takes what the run has asked of it.
    fn reattach(&self, run: &mut Run) {}

    /// A resumed cell is back where it was suspended.
    async fn caught_up(&self, run: &Context) -> Result<(), Stop> {
        Ok(())
    }

    /// The program has the call's result, or its encoded failure.
    fn materialized(&self, run: &Context, call: &Call, outcome: Result<&Delivery, &[u8]>) {}

    /// The program goes on, after an outcome or a wait.
    fn resumed(&self, run: &Context) {}

    /// The program has printed.
    fn wrote(&self, run: &Context, stream: Stream, bytes: &[u8]) {}

    /// The program has shown something.
    fn displayed(&self, output: &Output) {}

    /// Whether nobody can read the stream any longer.
    fn is_closed(&self, stream: Stream) -> bool {
        false
    }

    /// What the program must wait for before it prints or calls again, if the extension has fallen behind.
    fn backlog(&self) -> Option<BoxFuture<'_, ()>> {
        None
    }

    /// As [`pysolate_sandbox::Host::offer`].
    async fn offer(&self, line: u32, path: &str) -> Option<u64> {
        None
    }

    /// As [`pysolate_sandbox::Host::claim`].
    async fn claim(&self, run: &Context, token: u64, occurrence: &Occurrence) -> Option<Body> {
        None
    }

    /// The guest is gone or suspended, and its tool work has stopped. This is dropped if the run is cancelled meanwhile.
    async fn ended(&self, run: &Context, result: &RunResult) {}

    /// Adds its part to the result.
    fn report(&self, run: &Context, result: &mut RunResult) -> Result<(), Error> {
        Ok(())
    }

    /// The overlays have been committed, or never will be.
    fn settled(&self, run: &Context, result: &mut RunResult) {}
}
