//! Makes a run a cell: it starts from a state, and leaves a new one.
//!
//! Invariant: a state never changes. A cell that is not kept leaves its session with the one that it started from.

mod rebuild;
mod slot;

use std::sync::{Arc, OnceLock};

use pysolate_abi::Value;
use pysolate_contract::format_size;
use pysolate_recording::End;
use pysolate_state::{Interpreter, Memory};

use self::rebuild::rebuild;
pub use self::slot::Slot;
use self::slot::Turn;
use crate::context::{Context, Launch};
use crate::error::Error;
use crate::extension::{Attached, Extension};
use crate::journal::{self, Mode, Tape};
use crate::options::{Cell, Options};
use crate::package::Package;
use crate::recording;
use crate::result::{NOT_RUN, ProgramError, RunResult, Status};
use crate::run::Run;
use crate::state::State;

#[derive(Default)]
struct Request {
    slot: Option<Arc<Slot>>,
    state: Option<State>,
    echoes: bool,
}

impl Run {
    /// Makes it a cell that starts from `state`. [`RunResult::state`] then has the next one.
    pub fn after(mut self, state: State) -> Self {
        self.request(|request: &mut Request| (request.slot, request.state) = (None, Some(state)));
        self
    }

    #[doc(hidden)]
    pub fn in_slot(mut self, slot: Arc<Slot>) -> Self {
        self.request(|request: &mut Request| request.slot = Some(slot));
        self
    }

    /// Makes a cell print the `repr` of its last expression and keep that value in `_`, as Python's prompt does.
    /// The result's value is then `True` if it called `exit()`.
    #[doc(hidden)]
    pub fn echo(mut self) -> Self {
        self.request(|request: &mut Request| request.echoes = true);
        self
    }
}

impl RunResult {
    /// The state to go on from after a run with [`Run::after`], unless that is the one that it started from.
    pub fn state(&self) -> Option<&State> {
        self.attachment()
    }

    /// Says that the state could not be stored, and so the session goes on from the one before.
    #[doc(hidden)]
    pub fn lose_state(&mut self, problem: impl std::fmt::Display) {
        if self.kept || self.status == Status::Ok {
            let message = format!("the cell ran, but its state was not kept: {problem}");
            self.fail(Status::Error, NOT_RUN, ProgramError::of_host("SessionNotStored", message));
        }
        self.detach::<State>();
        (self.kept, self.files, self.pending) = Default::default();
    }
}

/// A session as a run found it. Any other run has none.
#[derive(Default)]
pub(crate) struct Opened {
    state: Option<State>,
    turn: Option<Turn>,
}

/// Takes a cell's turn, and settles which tools a run has.
pub(crate) fn open(run: &mut Run) -> Result<Opened, Error> {
    let Request { slot, state, echoes } = run.take_request().unwrap_or_default();
    // A replay has the recorded run's state, or none.
    if run.options.playback.canned {
        return Ok(Opened::default());
    }
    let (turn, options) = (slot.as_ref().map(Slot::take_turn).transpose()?, &mut run.options);
    let state = slot.map(|slot| slot.state()).or(state);
    options.tenant = options.tenant.narrowed(run.only.as_deref(), state.as_ref())?;
    if let Some(state) = &state {
        let tools = options.tenant.broker.tools();
        let may_suspend = tools.has_client_tools() || tools.needs_approvals() && !run.caller.approves_in_place;
        // Whoever resumes it may want its value.
        let (has_inputs, returns) = (options.inputs.is_some(), options.capture || may_suspend && !echoes);
        options.filename.get_or_insert_with(|| format!("<cell {}>", state.cells() + 1));
        options.cell = Some(Cell { has_inputs, returns, echoes, may_suspend, ..Cell::new(settled(state)) });
    }
    run.caller.effect_log = turn.as_ref().map(|turn| turn.effects.clone() as _).or(run.caller.effect_log.take());
    Ok(Opened { state, turn })
}

fn is_settled(state: &State) -> bool {
    state.0.suspension.is_none() && state.0.interrupted.is_empty()
}

/// As its last cell that was kept left it.
fn settled(state: &State) -> State {
    if is_settled(state) {
        state.clone()
    } else {
        state.changed(|it| (it.suspension, it.interrupted) = Default::default())
    }
}

impl Opened {
    pub fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    /// A cell that was undone has still told of its effects and of earlier cells', so their notes go.
    pub fn close(self, result: &mut RunResult) {
        let Some(state) = &self.state else { return };
        result.interrupted = state.interrupted();
        if result.state().is_none() && (!is_settled(state) || result.calls.iter().any(|call| call.effect.is_some())) {
            result.attachments.push(Arc::new(settled(state)));
        }
        if let Some((turn, next)) = self.turn.as_ref().zip(result.state()) {
            turn.set(next.clone());
            result.detach::<State>();
        }
    }
}

pub(crate) fn attach(run: &mut Run) -> Attached {
    if run.options.cell.is_none() {
        return Ok(None);
    }
    run.options.playback.observed = true;
    let tape = journal::request(run, || Tape::new(Arc::default(), Mode::Record));
    Ok(Some(Box::new(Keeper { tape, needs: OnceLock::new(), exit_code: OnceLock::new() })))
}

struct Keeper {
    tape: Arc<Tape>,
    /// The largest package that this cell or an earlier one may import.
    needs: OnceLock<Option<Package>>,
    /// The program's own, before a commit can change the result's.
    exit_code: OnceLock<u8>,
}

fn package(name: &Option<String>) -> Result<Option<Package>, Error> {
    let unknown = |_| Error::Session(("it has a package that this release does not know", "upgrade Pysolate").into());
    name.as_deref().map(str::parse).transpose().map_err(unknown)
}

/// A session starts in the largest guest, so that any cell can import any package. It moves only if it must.
async fn choose(options: &Options, cell: &Cell, needs: Option<Package>) -> Result<Option<Package>, Error> {
    let (images, own) = (&options.tenant.images, package(&cell.state.0.package)?);
    if let Some(target) = cell.target {
        return Ok(target);
    } else if cell.continues() && own >= needs && images.get(own).await.is_ok_and(|it| it.digest == cell.state.0.guest)
    {
        return Ok(own);
    }
    let largest = Package::ALL.last().and_then(|&largest| images.nearest(largest));
    needs.filter(|_| largest < needs).map_or(Ok(largest), |needed| Err(Error::NotSetUp(needed)))
}

/// The memory that the cell's guest starts with.
async fn memory(options: &Options, state: &State, package: Option<Package>) -> Result<Arc<Memory>, Error> {
    let (image, limit) = (options.tenant.images.get(package).await?, options.limits.memory);
    let fits = |growth: u64| {
        let cause = || format!("it holds {}, past the memory limit of {}", format_size(growth), format_size(limit));
        let too_large = || Error::Session((cause(), format!("raise {}", (options.limit_names)("memory"))).into());
        (growth <= limit).then_some(()).ok_or_else(too_large)
    };
    match state.0.interpreter.as_ref().filter(|_| image.digest == state.0.guest) {
        Some(Interpreter::Live(memory)) => fits(memory.growth() as u64).map(|()| memory.clone()),
        Some(Interpreter::Stored(stored)) => {
            fits(stored.growth())?;
            let (stored, original) = (stored.clone(), image.original().await.map_err(Error::engine)?);
            let unpacked = tokio::task::spawn_blocking(move || stored.unpack(original)).await.map_err(Error::engine)?;
            unpacked.map(Arc::new).map_err(Error::Session)
        }
        None if state.cells() == 0 => Ok(Memory::new(image.original().await.map_err(Error::engine)?).into()),
        None => rebuild(options, state, package).await,
    }
}

#[async_trait::async_trait]
impl Extension for Keeper {
    async fn prepare(&self, run: &Context, launch: &mut Launch) -> Result<(), Error> {
        let Some(cell) = &run.options.cell else { return Ok(()) };
        let wanted = cell.repeats.map_or(launch.package, |had| launch.package.min(had));
        let needs = wanted.max(package(&cell.state.0.needs)?);
        self.needs.get_or_init(|| needs);
        launch.package = choose(&run.options, cell, needs).await?;
        let hidden = Package::ALL.into_iter().filter(|&package| cell.repeats.is_some_and(|had| Some(package) > had));
        let told = [(cell.state.cells() as i64 + 1).into(), cell.has_inputs.into(), cell.echoes.into()];
        let memory = memory(&run.options, &cell.state, launch.package).await?;
        let image_size = (memory.size() - memory.growth()) as i64;
        let told = told.into_iter().chain([hidden.map(Package::name).collect(), image_size.into()]);
        launch.resumption = Some((memory, Value::List(told.collect())));
        Ok(())
    }

    async fn ended(&self, _: &Context, result: &RunResult) {
        if result.status != Status::Suspended {
            self.exit_code.get_or_init(|| result.exit_code);
        }
    }

    fn settled(&self, run: &Context, result: &mut RunResult) {
        let (Some(cell), Some((launch, image))) = (&run.options.cell, run.launched.get()) else { return };
        let Some((memory, clocks)) = run.left.lock().take().filter(|_| !result.is_stopped()) else {
            if result.status == Status::Ok {
                result.lose_state("the interpreter ended with it, as at os._exit(); use sys.exit()");
            }
            return;
        };
        let name = |package: Option<Package>| package.map(|package| package.name().to_owned());
        let mut next = (*cell.state.0).clone();
        (next.cells, next.clocks, next.guest) = (next.cells + 1, clocks, image.digest);
        (next.package, next.needs) = (name(launch.package), name(self.needs.get().copied().flatten()));
        next.interpreter = Some(Interpreter::Live(memory.into()));
        if cell.target.is_none() {
            let files = &mut *run.files.lock();
            result.files = files.written();
            next.files = next.files.succeed(files.snapshot(&next.files, result.committed));

            let tools = run.options.tenant.tools_digest();
            let start = recording::start(run, launch, std::mem::replace(&mut next.tools, tools) != tools);
            let end = End {
                exit_code: *self.exit_code.get().unwrap_or(&0),
                elapsed: run.began.lock().elapsed(),
                ..End::default()
            };
            let journal = self.tape.journal();
            next.history
                .add(next.cells, (!journal.full).then(|| pysolate_recording::write(&start, &journal, &end)).as_deref());
        }
        result.kept = true;
        result.attachments.push(Arc::new(State(next.into())));
    }
}
