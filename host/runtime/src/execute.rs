//! Carries one run from its first source byte to its result.
//!
//! Invariant: however it ends, the guest is dropped, every tool call is stopped, and the output so far is kept.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use pysolate_jobs::{Jobs, Policy};
use pysolate_plan::{Cursor, Strategy};
use tokio::time::Instant;

use crate::follower::Follower;
use crate::plm::Calls;
use crate::result::{Ending, LimitReached, Remains};
use crate::run::Settings;
use crate::source::{Intake, Sealed, Source, after};
use crate::wasi::{self, Files, Output, Reader};
use crate::{Error, Optimizations, Plm, Run, RunResult, guest};

/// How long a stopped run waits for a slow reader to take the rest of its output.
const DRAIN_GRACE: Duration = Duration::from_secs(2);

struct Execution {
    settings: Settings,
    switches: Optimizations,
    jobs: Arc<Jobs>,
    files: Arc<Files>,
    output: Arc<Output>,
}

pub(crate) async fn execute(run: Run) -> Result<RunResult, Error> {
    let mut began = Instant::now();
    let Run { source, settings, stdin, writers, cancel } = run;
    let (tenant, limits) = (&settings.runtime.0, &settings.limits);
    let inputs = settings.inputs.encode().map_err(Error::Inputs)?;
    let switches = if settings.plm == Plm::Off { Optimizations::all(false) } else { settings.optimizations };
    let policy = Policy {
        calls: limits.calls,
        speculative: if settings.plm == Plm::Off { 0 } else { limits.speculative },
        result_bytes: limits.result,
        sharing: switches.sharing,
        promotion: switches.promotion,
    };
    let jobs = Arc::new(Jobs::new(tenant.broker.clone(), policy));
    let files = Arc::new(Files::new(&tenant.mounts, limits, jobs.clone())?);
    let output = Arc::new(Output::new(limits.output, settings.capture, writers.each_ref().map(Option::is_some)));
    let this = Execution { settings, switches, jobs, files, output };

    let mut cancelled = pin!(async { if let Some(signal) = cancel { signal.await } else { pending().await } }.fuse());
    let mut forwarding = pin!(this.output.forward(writers).fuse());
    let ending = tokio::select! {
        biased;
        () = &mut cancelled => Ending::Cancelled,
        ending = this.proceed(source, &inputs, stdin, &mut began) => ending?,
        () = &mut forwarding => unreachable!("forwarding ends only after the output is closed"),
    };
    let report = this.jobs.close(began).await;
    let elapsed = began.elapsed();

    this.output.close();
    let stopped = matches!(ending, Ending::Stopped(_) | Ending::Cancelled);
    tokio::select! {
        biased;
        () = forwarding => {}
        () = async { tokio::time::sleep(DRAIN_GRACE).await }, if stopped => {}
        () = cancelled, if !stopped => {}
    }
    let remains = Remains { output: this.output.take_captured(), files: &this.files, report, elapsed };
    Ok(RunResult::new(ending, remains, &this.settings.limits))
}

impl Execution {
    async fn proceed(
        &self,
        source: Source,
        inputs: &[u8],
        stdin: Option<Reader>,
        began: &mut Instant,
    ) -> Result<Ending, Error> {
        let (tenant, limits, switches) = (&self.settings.runtime.0, &self.settings.limits, self.switches);
        let planning = (switches.streaming || switches.hoisting || switches.sinking) && tenant.plans.is_useful();
        let strategy = Strategy { speculate: switches.speculation, just_in_time: switches.just_in_time };
        let new_cursor =
            || Cursor::new(tenant.broker.tools().clone(), strategy, Arc::new(self.settings.inputs.clone()));
        let (mut cursor, origin) = (planning.then(new_cursor), *began);
        let intake = Intake {
            limits,
            jobs: &self.jobs,
            plans: planning.then_some(&tenant.plans),
            cursor: cursor.as_mut().filter(|_| switches.streaming),
            origin,
            began,
        };
        let sealed = match intake.seal(source).await {
            Ok(sealed) => sealed,
            Err(ending) => return Ok(ending),
        };

        let deadline = after(limits.timeout);
        let followed = sealed.plan.clone().zip(cursor).filter(|_| switches.hoisting);
        let follower =
            followed.map(|(plan, cursor)| Arc::new(Follower::start(plan, self.jobs.clone(), cursor, origin)));
        let calls = Calls::new(self.jobs.clone(), follower.clone(), limits.arguments);
        let following =
            async { if let Some(follower) = &follower { follower.follow().await } else { pending().await } };
        tokio::select! {
            biased;
            ending = self.interpret(&sealed, inputs, stdin, calls) => ending,
            () = async { tokio::time::sleep_until(deadline).await } => Ok(Ending::Stopped(LimitReached::time(limits))),
            never = following => never,
        }
    }

    /// Runs the sealed source in a fresh guest.
    async fn interpret(
        &self,
        sealed: &Sealed,
        inputs: &[u8],
        stdin: Option<Reader>,
        calls: Calls,
    ) -> Result<Ending, Error> {
        let Settings { runtime, limits, filename, args, capture, .. } = &self.settings;
        let engine = &runtime.0.engine.0;
        let _vacancy = engine.vacancies.acquire().await.map_err(Error::engine)?;
        let _ticking = engine.ticker.hold();
        let context = wasi::context(stdin, &self.output);
        let mut store = guest::store(engine.guest.engine(), limits, context, self.files.clone(), calls);
        let instance = engine.guest.instantiate_async(&mut store).await.map_err(Error::engine)?;

        let filename = filename.as_deref().unwrap_or("main.py");
        let script = if filename == "<stdin>" { "-" } else { filename };
        let argv: Vec<_> = [script.to_owned()].into_iter().chain(args.iter().cloned()).collect();
        let sinks = sealed.plan.iter().flat_map(|plan| plan.sinks()).filter(|_| self.switches.sinking);
        let sinks: Vec<_> = sinks.map(|sink| (sink.statement, sink.passes)).collect();
        let (directory, tools) = (wasi::working_directory(&runtime.0.mounts), &runtime.0.tool_names);
        let returned =
            instance.call_run(&mut store, &sealed.text, filename, &argv, directory, inputs, tools, *capture, &sinks);
        let returned = returned.await;
        Ok(if self.output.overflowed() {
            Ending::Stopped(LimitReached::output(limits))
        } else {
            Ending::of_guest(returned, store.data().memory.refused)
        })
    }
}
