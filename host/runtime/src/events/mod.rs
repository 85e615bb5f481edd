//! Passes a run's output and events on as they happen.

mod backlog;
mod event;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, Shared};
use parking_lot::Mutex;
use pysolate_jobs::{Delivery, JobId, Served};
use pysolate_sandbox::{Stop, Stream};
use tokio::io::AsyncWrite;
use tokio::sync::mpsc;

use self::backlog::{Backlog, Piece, Readers};
pub use self::event::Event;
use crate::context::{Context, Launch, after};
use crate::extension::{Attached, Call, Extension};
use crate::result::{Output, RunResult};
use crate::run::Run;

/// How long a stopped run waits for a slow reader to take the rest of its output.
const DRAIN_GRACE: Duration = Duration::from_secs(2);

impl Run {
    /// Receives the program's standard output as it is written, with a line of text for each thing that it displays.
    pub fn stdout(mut self, writer: impl AsyncWrite + Send + 'static) -> Self {
        self.request(|readers: &mut Readers| readers.writers[0] = Some(Box::pin(writer)));
        self
    }

    /// Receives the program's standard error as it is written.
    pub fn stderr(mut self, writer: impl AsyncWrite + Send + 'static) -> Self {
        self.request(|readers: &mut Readers| readers.writers[1] = Some(Box::pin(writer)));
        self
    }

    /// Receives the run's events as they happen. Poll the receiver while awaiting the run: the run waits for a slow
    /// one. After the program's end it waits as long as its time limit again, and then drops the events that are left.
    /// Dropping the receiver does not stop the run.
    pub fn events(mut self, sender: mpsc::Sender<Event>) -> Self {
        self.request(|readers: &mut Readers| readers.events = Some(sender));
        self
    }
}

/// A cell that can be suspended may have readers when it is resumed.
pub(crate) fn attach(run: &mut Run) -> Attached {
    let readers = run.take_request().or_else(|| run.options.may_suspend().then(Readers::default));
    Ok(readers.map(|readers| Box::new(Events(Forwarder::new(readers).into())) as _))
}

struct Events(Mutex<Arc<Forwarder>>);

struct Forwarder {
    backlog: Arc<Backlog>,
    wants_events: bool,
    wants_output: [bool; 2],
    forwarding: Shared<BoxFuture<'static, ()>>,
}

impl Forwarder {
    fn new(readers: Readers) -> Arc<Self> {
        let (backlog, wants_events) = (Arc::<Backlog>::default(), readers.events.is_some());
        let (wants_output, shared) =
            (readers.writers.each_ref().map(|it| wants_events || it.is_some()), backlog.clone());
        let forwarding = async move { shared.forward(readers).await }.boxed().shared();
        Arc::new(Self { backlog, wants_events, wants_output, forwarding })
    }
}

impl Events {
    fn forwarder(&self) -> Arc<Forwarder> {
        self.0.lock().clone()
    }

    /// What a resumed cell repeats has been told before.
    fn tell(&self, run: &Context, event: impl FnOnce() -> Event) {
        let forwarder = self.forwarder();
        if forwarder.wants_events && !run.jobs.is_repeating() {
            forwarder.backlog.add(Piece::Event(event()));
        }
    }
}

#[async_trait::async_trait]
impl Extension for Events {
    async fn accompany(&self, _: &Arc<Context>) -> Stop {
        self.forwarder().forwarding.clone().await;
        unreachable!("the backlog ends only after the run")
    }

    async fn sealed(&self, run: &Context, _: &mut Launch) {
        self.tell(run, || Event::Sealed);
    }

    fn linearized(&self, run: &Context, &Call { index, tool, ref args, line }: &Call, _: JobId) -> Result<(), Stop> {
        self.tell(run, || Event::Call { index, tool: run.tools()[tool].name.clone(), args: args.to_dict(), line });
        Ok(())
    }

    fn reattach(&self, run: &mut Run) {
        *self.0.lock() = Forwarder::new(run.take_request().unwrap_or_default());
    }

    fn materialized(&self, run: &Context, &Call { index, tool, .. }: &Call, _: Result<&Delivery, &[u8]>) {
        self.tell(run, || {
            let (served, error) = run.jobs.outcome_of(index).unwrap_or((Served::Direct, None));
            Event::Return { index, tool: run.tools()[tool].name.clone(), served, error }
        });
    }

    fn wrote(&self, run: &Context, stream: Stream, bytes: &[u8]) {
        let forwarder = self.forwarder();
        if forwarder.wants_output[stream as usize] && !bytes.is_empty() && !run.jobs.is_repeating() {
            forwarder.backlog.add(Piece::Written(stream as usize, bytes.into()));
        }
    }

    fn displayed(&self, output: &Output) {
        let forwarder = self.forwarder();
        if forwarder.wants_output[0] {
            forwarder.backlog.add(Piece::Event(Event::Display { output: output.clone() }));
        }
    }

    fn is_closed(&self, stream: Stream) -> bool {
        self.0.lock().backlog.is_broken(stream as usize)
    }

    fn backlog(&self) -> Option<BoxFuture<'_, ()>> {
        let backlog = Some(self.forwarder().backlog.clone()).filter(|backlog| backlog.wait().is_some())?;
        Some(async move { OptionFuture::from(backlog.wait()).await.unwrap_or_default() }.boxed())
    }

    async fn ended(&self, run: &Context, result: &RunResult) {
        let forwarder = std::mem::replace(&mut *self.0.lock(), Forwarder::new(Readers::default()));
        forwarder.backlog.add(Piece::End);
        let events_only = if forwarder.wants_events { run.options.limits.timeout } else { Duration::MAX };
        let patience = if result.is_stopped() { DRAIN_GRACE } else { events_only };
        let _ = tokio::time::timeout_at(after(patience), forwarder.forwarding.clone()).await;
    }
}
