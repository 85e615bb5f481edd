//! Carries one run from its first source byte to its result.
//!
//! Invariant: however it ends, the guest is dropped, every tool call is stopped, and the output so far is kept.

use std::future::pending;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use pysolate_abi::Value;
use pysolate_jobs::{Jobs, Policy};
use pysolate_plan::{Cursor, Strategy};
use tokio::time::Instant;
use tracing::Instrument;
use tracing::field::{Empty, debug};

use crate::calls::Calls;
use crate::foresight::{Foreseeing, Groundwork};
use crate::guest::{Launch, Role};
use crate::journal::{Replay, Start, Tape, start_of};
use crate::packages::Image;
use crate::prepared::{Arrays, Stager};
use crate::result::{Ending, Limit, Remains, Shortages};
use crate::run::Settings;
use crate::scout::{Meter, Mission};
use crate::source::{Intake, Sealed, Source, after};
use crate::wasi::{self, Audience, Files, Output, Reader};
use crate::{Error, Event, Optimizations, Package, Plm, Recording, Run, RunResult, guest};

/// How long a stopped run waits for a slow reader to take the rest of its output.
const DRAIN_GRACE: Duration = Duration::from_secs(2);

struct Execution {
    settings: Settings,
    switches: Optimizations,
    inputs: Arc<Value>,
    encoded_inputs: Vec<u8>,
    jobs: Arc<Jobs>,
    files: Arc<Files>,
    output: Arc<Output>,
    /// The real guest's time.
    processor: Arc<Meter>,
    /// Absent when no file may be read ahead.
    stager: Option<Stager>,
    replay: Option<Replay>,
    /// The tape of a recording or a replay.
    tape: Option<Arc<Tape>>,
    /// These are set as the program starts; the second only for a recording or a replay.
    foreseeing: OnceLock<Foreseeing>,
    start: OnceLock<Start>,
}

pub(crate) async fn execute(run: Run) -> Result<RunResult, Error> {
    let span = tracing::info_span!("pysolate.run", plm = ?run.settings.plm, status = Empty, calls = Empty);
    let result = carry(run).instrument(span.clone()).await?;
    span.record("status", debug(result.status)).record("calls", result.calls.len());
    Ok(result)
}

async fn carry(run: Run) -> Result<RunResult, Error> {
    let mut began = Instant::now();
    let Run { source, mut settings, stdin, writers, events, approver, context, cancel, replay } = run;
    let replay = replay.map(|recording| Replay::set_up(recording, &mut settings)).transpose()?;
    let approver = approver.filter(|_| replay.is_none());
    let audience = Audience { writers, events };
    let this = Execution::new(settings, replay, &audience)?;
    approver.into_iter().for_each(|approver| this.jobs.ask_before_effects(approver));
    context.into_iter().for_each(|context| this.jobs.pass_to_tools(context));

    let mut cancelled = pin!(async { if let Some(signal) = cancel { signal.await } else { pending().await } }.fuse());
    let mut forwarding = pin!(this.output.forward(audience).fuse());
    let ending = tokio::select! {
        biased;
        () = &mut cancelled => Ending::Cancelled,
        () = this.settings.tenant.lost_a_mount() => Ending::Unmounted,
        ending = this.proceed(source, stdin, &mut began) => ending?,
        () = &mut forwarding => unreachable!("forwarding ends only after the output is closed"),
    };
    let objects = this.stager.as_ref().map(|stager| stager.close(&ending, began)).unwrap_or_default();
    let report = this.jobs.close(began).await;
    let elapsed = began.elapsed();

    this.output.close();
    let stopped = ending.is_stop();
    let patience = if stopped { DRAIN_GRACE } else { this.settings.limits.timeout };
    tokio::select! {
        biased;
        () = forwarding => {}
        () = async { tokio::time::sleep_until(after(patience)).await }, if stopped || this.output.wants_events => {}
        () = cancelled, if !stopped => {}
    }
    // A slow reader may have held the run until after a reload.
    let unmounted = this.settings.commit && this.settings.tenant.lost_a_mount().now_or_never().is_some();
    let ending = if unmounted && !stopped { Ending::Unmounted } else { ending };
    let remains = Remains { output: this.output.take_captured(), files: &this.files, report, elapsed };
    let dataset = this.settings.member.as_ref().and_then(|member| member.view.report());
    let result = this.conclude(RunResult { objects, dataset, ..RunResult::new(ending, remains, &this.settings) })?;
    if this.settings.commit { result.commit(this.files.clone()).await } else { Ok(result) }
}

impl Execution {
    fn new(mut settings: Settings, replay: Option<Replay>, audience: &Audience) -> Result<Self, Error> {
        let inputs = Arc::new(settings.inputs.take().unwrap_or(Value::Dict(Vec::new())));
        settings.capture |= settings.record;
        settings.commit &= replay.is_none();
        if settings.member.is_some() && (settings.record || replay.is_some()) {
            return Err(Error::Recording("it cannot hold a family's array; load the array from a file".into()));
        }
        let (tenant, limits, off) = (&settings.tenant, &settings.limits, settings.plm == Plm::Off);
        let switches = if off { Optimizations::all(false) } else { settings.optimizations };
        let policy = Policy {
            calls: limits.calls,
            speculative: if off { 0 } else { limits.speculative },
            result_bytes: limits.result,
            sharing: switches.sharing,
            promotion: switches.promotion,
            replay: replay.is_some(),
        };
        let jobs = Arc::new(Jobs::new(tenant.broker.clone(), policy));
        let tape =
            replay.as_ref().map(|replay| replay.tape.clone()).or_else(|| settings.record.then(|| Tape::writing(true)));
        let files = Arc::new(Files::new(&tenant.mounts, limits, jobs.clone(), tape.clone())?);
        if settings.commit {
            files.prepare_to_commit();
        }
        // A recording must hold the reads that a claim would replace.
        let staging = !off && !settings.record && !tenant.prepared.is_empty();
        Ok(Self {
            stager: staging.then(|| Stager::new(tenant, limits, &inputs)),
            encoded_inputs: inputs.encode().map_err(Error::Inputs)?,
            files,
            output: Arc::new(Output::new(limits.output, settings.capture, audience)),
            processor: Arc::default(),
            foreseeing: OnceLock::new(),
            start: OnceLock::new(),
            settings,
            switches,
            inputs,
            jobs,
            replay,
            tape,
        })
    }

    async fn proceed(&self, source: Source, stdin: Option<Reader>, began: &mut Instant) -> Result<Ending, Error> {
        let (tenant, limits, switches) = (&self.settings.tenant, &self.settings.limits, self.switches);
        let planning = (switches.streaming || switches.hoisting || switches.sinking) && tenant.plans.is_useful()
            || self.stager.is_some();
        let strategy = Strategy { speculate: switches.speculation, just_in_time: switches.just_in_time };
        let new_cursor = || Cursor::new(tenant.broker.tools().clone(), strategy, self.inputs.clone());
        let (mut cursor, origin) = (planning.then(new_cursor), *began);
        let intake = Intake {
            limits,
            jobs: &self.jobs,
            planning: planning.then_some(tenant),
            cursor: cursor.as_mut().filter(|_| switches.streaming),
            stager: self.stager.as_ref(),
            origin,
            began,
        };
        let sealed = match intake.seal(source).await {
            Ok(sealed) => sealed,
            Err(ending) => return Ok(ending),
        };

        self.output.tell(|| Event::Sealed).await;
        let image = self.image(&sealed).await?;
        let _turn = if let Some(member) = &self.settings.member { member.turn().await } else { None };
        let deadline = after(limits.timeout);
        self.jobs.ends_at(deadline);
        let scouting = self.settings.plm == Plm::Full && sealed.plan.is_some();
        let tape = self.tape.clone().or_else(|| scouting.then(|| Tape::writing(false)));
        let groundwork = cursor.filter(|_| switches.hoisting).map(|cursor| Groundwork {
            jobs: self.jobs.clone(),
            cursor,
            origin,
            scout_tape: tape.clone().filter(|_| scouting),
            limits: limits.clone(),
        });
        let halted =
            async { if let Some(replay) = &self.replay { replay.tape.halted().await } else { pending().await } };
        tokio::select! {
            biased;
            ending = self.launch(image, &sealed, groundwork, stdin, tape) => ending,
            () = async { tokio::time::sleep_until(deadline).await } => Ok(Ending::Stopped(Limit::Time)),
            () = halted => Ok(Ending::Stopped(Limit::Time)),
        }
    }

    /// The guest that has the program's packages. A replay gets the one that was recorded.
    async fn image(&self, sealed: &Sealed) -> Result<&Image, Error> {
        let tenant = &self.settings.tenant;
        let images = &tenant.engine.0.images;
        let package = match &self.replay {
            Some(replay) => replay.package,
            None => images.choose(&sealed.text, !tenant.mounts.is_empty()),
        };
        // A member's dataset needs numpy, whatever the program imports.
        let for_dataset =
            || self.settings.member.as_ref().map(|_| images.nearest(Package::Numpy).unwrap_or(Package::Numpy));
        images.get(package.or_else(for_dataset)).await
    }

    /// Runs the sealed source, with whatever looks ahead of it.
    async fn launch(
        &self,
        image: &Image,
        sealed: &Sealed,
        groundwork: Option<Groundwork>,
        stdin: Option<Reader>,
        tape: Option<Arc<Tape>>,
    ) -> Result<Ending, Error> {
        let Settings { tenant, limits, filename, args, .. } = &self.settings;
        let planned = sealed.plan.clone().zip(groundwork);
        let foreseeing = async move {
            let Some((planning, groundwork)) = planned else { return Arc::default() };
            Arc::new(groundwork.follow(planning.await))
        };
        let foreseeing = self.foreseeing.get_or_init(|| foreseeing.boxed().shared());
        // A plan that is already made starts its calls ahead of the guest.
        let _ = futures::poll!(foreseeing.clone());

        let filename = filename.as_deref().unwrap_or("main.py");
        let script = if filename == "<stdin>" { "-" } else { filename };
        let argv: Vec<_> = [script.to_owned()].into_iter().chain(args.iter().cloned()).collect();
        let recorded = self.replay.as_ref().map(|replay| &replay.start);
        let launch = Launch {
            image,
            source: &sealed.text,
            filename,
            argv: &argv,
            directory: recorded.map_or(wasi::working_directory(&tenant.mounts), |start| &start.directory),
            inputs: &self.encoded_inputs,
            tools: &tenant.tool_names,
            dataset: self.settings.member.as_ref().map(|member| &member.view),
        };
        let sinks = self.sinks(sealed).await;
        if self.tape.is_some() {
            self.start.get_or_init(|| start_of(&launch, &sinks, &self.settings));
        }

        let calls =
            Calls::new(self.jobs.clone(), foreseeing.clone(), tape.clone(), self.output.clone(), limits.arguments);
        let mission = Mission { tenant, limits, launch: &launch, files: &self.files, real_cpu: &self.processor };
        tokio::select! {
            biased;
            ending = self.processor.measure(self.interpret(&launch, sealed, &sinks, stdin, tape, calls)) => ending,
            never = async { foreseeing.clone().await.watch(mission).await } => never,
        }
    }

    /// Sinks change the code, so a program that could have some waits for its plan.
    async fn sinks(&self, sealed: &Sealed) -> Vec<(u32, u32)> {
        let any_total = || self.jobs.broker().tools().iter().any(|tool| tool.contract.total);
        match (&self.replay, &sealed.plan) {
            (Some(replay), _) if *replay.start.source == *sealed.text => replay.start.sinks.clone(),
            (None, Some(planning)) if self.switches.sinking && any_total() => {
                planning.clone().await.sinks().iter().map(|sink| (sink.statement, sink.passes)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Runs the program in a fresh guest.
    async fn interpret(
        &self,
        launch: &Launch<'_>,
        sealed: &Sealed,
        sinks: &[(u32, u32)],
        stdin: Option<Reader>,
        tape: Option<Arc<Tape>>,
        calls: Calls,
    ) -> Result<Ending, Error> {
        let Settings { tenant, limits, capture, .. } = &self.settings;
        let (engine, guest) = (&tenant.engine.0, &launch.image.pre);
        let vacancy = engine.vacancies.clone().acquire_owned().await.map_err(Error::engine)?;
        let limits_raise = calls.limits_raise();
        let (context, role) = (wasi::context(stdin, &self.output, tape.as_ref()), Role::Real(calls.into()));
        let lane = self.stager.as_ref().and_then(|stager| stager.seal(launch.source));
        let arrays = Arrays::new(lane, launch.dataset.cloned());
        let mut store =
            guest::store(guest.engine(), engine.stacks(), limits, context, self.files.clone(), tape, role, arrays);
        let state = store.data_mut();
        state.processor = self.processor.clone();
        state.shortages = if limits_raise { Shortages::default() } else { Shortages::of(sealed.text.clone()) };
        let instance = guest.instantiate_async(&mut store).await.map_err(Error::engine)?;

        let Launch { source, filename, argv, directory, inputs, tools, .. } = launch;
        let slice = store.data().slice.clone();
        let running = instance.call_run(&mut store, source, filename, argv, directory, inputs, tools, *capture, sinks);
        let returned = tenant.turns.run(&slice, running).await;
        let ending = match Ending::of_guest(returned, store.data().memory.refused) {
            _ if self.output.overflowed() => Ending::Stopped(Limit::Output),
            Ending::Exited { status: 0, .. } if let Some(limit) = store.data_mut().shortage() => Ending::Stopped(limit),
            Ending::Exited { value: Some(value), .. } if value.len() as u64 > limits.result && !limits_raise => {
                Ending::Stopped(Limit::Value)
            }
            ending => ending,
        };
        engine.retire(store, vacancy);
        Ok(ending)
    }

    fn conclude(&self, mut result: RunResult) -> Result<RunResult, Error> {
        result.scout = self.foreseeing.get().and_then(|foreseeing| foreseeing.peek()?.lookout.as_ref()?.report());
        let (Some(start), Some(tape)) = (self.start.get(), &self.tape) else { return Ok(result) };
        if let Some(replay) = &self.replay {
            result = replay.conclude(result, &start.source)?;
        }
        if self.settings.record {
            let (start, journal) = (start.clone(), std::mem::take(&mut *tape.journal()));
            result.recording = Some(Recording { start, journal, end: result.as_recorded_end() }.into());
        }
        Ok(result)
    }
}
