//! Suspends a cell that needs an answer from outside, and resumes it.
//!
//! Invariant: a resumed cell repeats what it did from its journal, and so calls no tool, writes no file and prints
//! nothing twice. If it does anything else than it did, it stays suspended.

mod answers;
mod input;
mod kept;
mod resume;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_contract::format_size;
use pysolate_jobs::{SentEffect, Suspended};
use pysolate_recording::{End, Journal, Mark, decode_outcome};
use pysolate_sandbox::{Limit, Stop};
use pysolate_state::{Files, History, MAX_HISTORY, Suspension};
use pysolate_vfs::Access;
use tokio::time::Instant;

pub use self::answers::Answer;
pub(crate) use self::answers::question_id;
use self::input::Input;
pub(crate) use self::kept::keep;
use self::resume::Resumption;
pub(crate) use self::resume::{Start, open};
use self::stored::{Step, Waiting};
use crate::context::{Context, Launch, patience};
use crate::error::Error;
use crate::extension::{Attached, Extension};
use crate::journal::{self, Mode, Tape};
use crate::recording;
use crate::result::{RunResult, Status};
use crate::run::Run;

pub(crate) fn attach(run: &mut Run) -> Attached {
    if !run.options.may_suspend() {
        return Ok(None);
    }
    let (tape, input) = (journal::request(run, || Tape::new(Arc::default(), Mode::Record)), Input::default());
    // A recording takes its guest's whole life.
    let may_keep = !run.options.playback.observed;
    let suspender = Suspender { tape, input, may_keep, resumption: Mutex::default(), stored: Mutex::default() };
    suspender.reattach(run);
    run.stdin = Some(Box::pin(suspender.input.clone()));
    Ok(Some(Box::new(suspender)))
}

struct Suspender {
    tape: Arc<Tape>,
    input: Input,
    may_keep: bool,
    /// Present until a resumed cell has caught up.
    resumption: Mutex<Option<Resumption>>,
    stored: Mutex<Stored>,
}

/// What the cell's last suspension holds, and when that was.
#[derive(Default)]
struct Stored {
    history: History,
    mark: Mark,
    files: Option<Files>,
    at: Option<Instant>,
}

impl Suspender {
    /// Whether the cell writes to a real folder cannot be noted as it happens, so this notes that it may.
    async fn note_folders(run: &Context) -> Result<(), Stop> {
        let Some(log) = run.jobs.caller().effect_log.clone() else { return Ok(()) };
        for mount in run.options.tenant.mounts.iter().filter(|mount| mount.access() == Access::ReadWrite) {
            let effect = SentEffect::new(SentEffect::FILES, Value::dict([("folder", mount.guest_path().into())]), 0);
            log.sending(&effect)
                .await
                .map_err(|problem| Limit::Tool(format!("the cell was not resumed: {problem}")))?;
        }
        Ok(())
    }

    fn suspend(&self, run: &Context, launch: &Launch, before: &Files, calls: &Suspended) -> Option<Suspension> {
        let (Stored { history, mark, files, at }, options) = (&mut *self.stored.lock(), &run.options);
        if at.replace(Instant::now()).is_none() && files.is_none() {
            let start = recording::start(run, launch, true);
            history.add(0, Some(&pysolate_recording::write(&start, &Journal::default(), &End::default())));
        }
        let journal = self.tape.journal();
        let step: Step = (Some(&journal).filter(|it| !it.full)?.since(mark), calls.ended.clone());
        history.add(1, postcard::to_stdvec(&step).ok().as_deref());
        *mark = journal.mark();

        let vfs = &mut *run.files.lock();
        let waiting = Waiting {
            carried: calls.carried.clone(),
            tools: options.tenant.tools_digest(),
            clocks: run.clocks_now(),
            elapsed: run.began.lock().elapsed(),
            used: options.limits.timeout.saturating_sub(run.jobs.timer().stop()),
            narrowed: stored::narrowed(&options.limits, &options.tenant.limits),
            input: self.input.suspend(),
            written: vfs.written().into_iter().map(|file| file.path).collect(),
            wrote_files: vfs.host_writes() > 0,
        };
        let files = files.insert(files.as_ref().unwrap_or(before).succeed(vfs.snapshot(before, false))).clone();
        let (waiting, guest) = (postcard::to_stdvec(&waiting).ok()?.into(), Arc::new(kept::Place::default()) as _);
        let guest = Some(guest).filter(|_| self.may_keep);
        history.lost_at.is_none().then(|| Suspension { history: history.clone(), waiting, files, guest })
    }
}

#[async_trait::async_trait]
impl Extension for Suspender {
    async fn sealed(&self, run: &Context, launch: &mut Launch) {
        let resumption = &mut *self.resumption.lock();
        let Some(Resumption { state, waiting, replay: Some((start, journal, _)), .. }) = resumption else { return };
        let (history, files) = state.0.suspension.as_ref().map(|it| (it.history.clone(), it.files.clone())).unzip();
        *self.stored.lock() = Stored { history: history.unwrap_or_default(), mark: journal.mark(), files, at: None };
        self.tape.resume(std::mem::take(journal));
        let tape = self.tape.clone();
        run.jobs.begin_repeating(move |index| {
            tape.journal().calls.get(index)?.outcome.as_ref().map(|outcome| decode_outcome(Some(outcome)))
        });
        run.files.lock().inherit_writes(std::mem::take(&mut waiting.written), waiting.wrote_files);
        (launch.program.directory, launch.sinks) = (start.directory.clone(), start.sinks.clone());
        launch.site.clone_from(&start.site);
        launch.time = patience(launch.time);
    }

    fn reattach(&self, run: &mut Run) {
        self.input.take_from(run);
        *self.resumption.lock() = run.take_request().flatten();
    }

    async fn caught_up(&self, run: &Context) -> Result<(), Stop> {
        if self.tape.is_catching_up() {
            let resumption = self.resumption.lock();
            self.tape.catch_up(run.jobs.calls_made())?;
            let checked = resumption.as_ref().map_or(Ok(()), |it| run.jobs.check_repetition(&it.waiting.carried));
            checked.map_err(|difference| self.tape.stop(false, difference))?;
        }
        Self::note_folders(run).await?;
        let Some(Resumption { waiting, answers, replay, .. }) = self.resumption.lock().take() else { return Ok(()) };
        run.jobs.timer().set(run.options.limits.timeout.saturating_sub(waiting.used));
        let began = &mut *run.began.lock();
        if let Some((_, _, ended)) = replay {
            *began = Instant::now().checked_sub(waiting.elapsed).unwrap_or(*began);
            run.jobs.catch_up(*began, &ended, &waiting.carried, answers);
        } else {
            let length = self.stored.lock().at.map_or(Duration::ZERO, |at| at.elapsed());
            *began += length;
            run.jobs.resume(answers, length);
        }
        Ok(())
    }

    /// A cell that has not caught up has done nothing, and stays suspended.
    fn report(&self, _: &Context, result: &mut RunResult) -> Result<(), Error> {
        let Some(Resumption { state, .. }) = self.resumption.lock().take() else { return Ok(()) };
        let halt = self.tape.halt.get().map(|halt| halt.message.clone());
        if halt.is_none() && result.status == Status::Cancelled {
            result.attachments.push(Arc::new(state));
            result.calls.clear();
            return Ok(());
        }
        let cause = halt.or(result.error.as_ref().map(|error| error.message.clone())).unwrap_or("it ends".into());
        let fix = "resume it with the release, tools and limits that it had, or abandon it";
        Err(Error::Session((format!("its suspended cell cannot go on: {cause}"), fix).into()))
    }

    fn settled(&self, run: &Context, result: &mut RunResult) {
        let (Some(cell), Some((launch, _))) = (&run.options.cell, run.launched.get()) else { return };
        let Some(calls) = result.attachment::<Suspended>().filter(|_| result.status == Status::Suspended) else {
            return;
        };
        let (suspension, pending) = (self.suspend(run, launch, &cell.state.0.files, calls), calls.carried.pending());
        (result.kept, result.pending, result.files) = (true, pending, run.files.lock().written());
        result.detach::<Suspended>();
        match suspension {
            Some(it) => {
                result.attachments.push(Arc::new(cell.state.changed(|state| state.suspension = Some(it.into()))))
            }
            None => result.lose_state(format_args!(
                "a cell that has read more than {} cannot be suspended; read that in a cell of its own",
                format_size(MAX_HISTORY as u64)
            )),
        }
    }
}
