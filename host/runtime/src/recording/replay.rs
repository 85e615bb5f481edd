//! Repeats a recorded run, and names the first thing that differs.
//!
//! Invariant: a replay has no real tool and no mount, so it cannot repeat an effect, and its limits are the
//! caller's at most.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, Limits, Reply, Tool};
use pysolate_jobs::MAX_OPEN_CALLS;
use pysolate_recording::{CallOutcome, End, Start, Version, decode_outcome};

use super::file::{Recording, package_of};
use crate::context::{Launch, patience};
use crate::error::Error;
use crate::journal::{Mode, Tape};
use crate::options::{Cell, Options, Plm};
use crate::package::Package;
use crate::result::{LimitReached, ProgramError, RunResult, Status};
use crate::run::Run;
use crate::state::State;
use crate::tenant::{Settings, Tenant};

const MAX_QUOTED: usize = 120;

pub(super) struct Replay {
    pub tape: Arc<Tape>,
    start: Start,
    package: Option<Package>,
    end: End,
    /// It is a cell of a session's history, which holds no output. An address in a `repr` may differ in another build.
    in_history: bool,
    /// The limits that are lower than the recorded run had or needed, each as "NAME to VALUE".
    lacking: Vec<String>,
}

/// Gives the recorded outcomes in order. The tape has checked that each call is the recorded one.
struct Recorded(Mutex<VecDeque<Option<CallOutcome>>>);

#[async_trait::async_trait]
impl Tool for Recorded {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        decode_outcome(self.0.lock().pop_front().flatten().as_ref())
    }
}

impl Replay {
    /// Replaces a run's tools, mounts and settings with the recorded ones.
    pub fn set_up(Recording { mut start, journal, end }: Recording, run: &mut Run) -> Result<Self, Error> {
        let options = &mut run.options;
        let inputs = Value::decode(&start.inputs).map_err(|error| {
            Error::Recording((format!("its inputs are damaged: {error}"), "record the run again").into())
        })?;
        if options.inputs.as_ref().is_some_and(|given| given.encode().as_ref() != Ok(&start.inputs)) {
            return Err(Error::Mismatch(format!("the recorded inputs are {}", quote(inputs.to_string().as_bytes()))));
        }
        if !options.args.is_empty() && options.args != start.args {
            return Err(Error::Mismatch(format!("the recorded arguments are {:?}", start.args)));
        }

        let answers = Arc::new(Recorded(Mutex::new(journal.outcomes(&start).collect())));
        let tools = start.tools.iter().map(|tool| tool.define(answers.clone(), MAX_OPEN_CALLS)).collect();
        let settings = Settings { tools, packages: Some(Vec::new()), ..Settings::default() };
        options.tenant = Tenant::new(options.tenant.images.clone(), settings)?.into();
        (options.plm, options.commit, run.caller) = (Plm::Off, false, Default::default());
        options.playback.legacy = journal.version == Version::One;
        (options.filename, options.args, options.inputs) =
            (Some(start.filename.clone()), start.args.clone(), Some(inputs));
        let in_history = options.cell.take().filter(|cell| cell.target.is_some());
        if let Some(recorded) = &mut start.cell {
            let pysolate_recording::Cell { has_inputs, returns, echoes, .. } = *recorded;
            let saved = std::mem::take(&mut recorded.state);
            let cell = in_history.map_or_else(|| State::from_bytes(saved).map(Cell::new), Ok)?;
            options.cell = Some(Cell { has_inputs, returns, echoes, repeats: Some(package_of(&start)?), ..cell });
        }
        let in_history = options.cell.as_ref().is_some_and(|cell| cell.target.is_some());
        let lacking = take_limits(options, &start, &end);
        Ok(Self {
            in_history,
            tape: Tape::new(Arc::new(journal.into()), Mode::Replay),
            package: package_of(&start)?,
            start,
            end,
            lacking,
        })
    }

    pub fn launch_as_recorded(&self, launch: &mut Launch) {
        launch.program.directory.clone_from(&self.start.directory);
        launch.site.clone_from(&self.start.site);
        if self.start.cell.is_none() {
            launch.package = self.package;
        }
        if *launch.program.source == self.start.source {
            launch.sinks.clone_from(&self.start.sinks);
        }
    }

    /// Compares a replay of `source` with the recorded run, and makes its result say what that run's said.
    pub fn conclude(&self, result: &mut RunResult, source: &[u8]) -> Result<(), Error> {
        if result.status == Status::Cancelled {
            return Ok(());
        }
        // Version 1 kept a value by way of JSON, or else as its `repr`. The same program has made the same one.
        if self.tape.journal().version == Version::One && source == self.start.source {
            result.value = Value::decode(&self.end.value).unwrap_or_default();
        }
        if let Some(mut difference) = self.difference(result) {
            if let Some(edit) = first_difference("the program", source, &self.start.source) {
                difference = format!("{difference}; {edit}");
            }
            if !self.lacking.is_empty() {
                let raises = self.lacking.join(", and ");
                difference = format!("{difference}; the recorded run had higher limits, so raise {raises}");
            }
            return Err(Error::Mismatch(difference));
        }
        result.physical.clear();
        self.end_as_recorded(result);
        Ok(())
    }

    /// A replay does not meet the limits that its recorded run met, so it takes over what they did.
    fn end_as_recorded(&self, result: &mut RunResult) {
        let (exit_code, mut names) =
            (self.end.exit_code, Limits::KEYS.iter().map(|key| key.name).chain(["open", "tool"]));
        result.limit = self.end.limit.as_ref().and_then(|(name, message)| {
            Some(LimitReached { name: names.find(|known| known == name)?, message: message.clone() })
        });
        if self.end.cancelled {
            let error = ProgramError::of_host("Cancelled", "the recorded run was cancelled");
            result.fail(Status::Cancelled, exit_code, error);
        } else if let (true, Some(limit)) = (self.end.stopped, &result.limit) {
            result.fail(Status::Limit, exit_code, ProgramError::of_host("LimitExceeded", &limit.message));
            result.value = Value::None;
        }
    }

    fn difference(&self, result: &RunResult) -> Option<String> {
        let end = &self.end;
        if let Some(halt) = self.tape.halt.get().filter(|halt| !(halt.exhausted && end.stopped)) {
            return Some(halt.message.clone());
        }
        let made = result.calls.len();
        let unmade = self
            .tape
            .journal()
            .calls
            .get(made)
            .map(|call| format!("the program never makes call {}, {}", made + 1, call.spelling));
        let (now, then) = (result.exit_code, end.exit_code);
        if self.in_history {
            let stopped = result.limit.as_ref().map(|limit| limit.message.clone());
            let ending = result.error.as_ref().map(|it| format!(" ({}: {})", it.kind, it.message)).unwrap_or_default();
            let status = (now != then).then(|| format!("the exit status is {now}{ending}, but was {then}"));
            return stopped.or(status).or(unmade).or_else(|| self.tape.unplayed_file_operation());
        }
        let value = result.value.encode().unwrap_or_default();
        unmade
            .or_else(|| first_difference("standard output", &result.stdout, &end.stdout))
            .or_else(|| first_difference("standard error", &result.stderr, &end.stderr))
            .or_else(|| (!end.stopped && now != then).then(|| format!("the exit status is {now}, but was {then}")))
            .or_else(|| (!end.stopped && value != end.value).then(|| "the last expression has another value".into()))
    }
}

/// Lowers the limits to the recorded run's, and lists those that would have to rise. Anyone can forge a
/// recording, so it raises none, except that a replay may be slower than its run.
fn take_limits(Options { limits, limit_names, .. }: &mut Options, start: &Start, end: &End) -> Vec<String> {
    let mut lacking = Vec::new();
    let printed = (end.stdout.len() + end.stderr.len()) as u64;
    for (key, limit, recorded, lower) in [
        ("memory", &mut limits.memory, start.memory, true),
        ("calls", &mut limits.calls, start.calls, true),
        ("arguments", &mut limits.arguments, start.arguments, true),
        ("result", &mut limits.result, start.result, true),
        ("output", &mut limits.output, printed, end.stopped),
    ] {
        if recorded > *limit {
            lacking.push(format!("{} to {recorded}", limit_names(key)));
        } else if lower {
            *limit = recorded;
        }
    }
    let most = patience(limits.timeout);
    if end.elapsed > most {
        lacking.push(format!("{} to {}s", limit_names("timeout"), end.elapsed.as_secs().saturating_add(1)));
    }
    let needed = patience(end.elapsed).min(most);
    limits.timeout = if end.stopped { needed } else { limits.timeout.max(needed) };
    lacking
}

fn first_difference(what: &str, now: &[u8], then: &[u8]) -> Option<String> {
    let [mut now, mut then] = [now, then].map(|text| text.split_inclusive(|&byte| byte == b'\n'));
    let pairs = std::iter::from_fn(|| Some((now.next(), then.next())).filter(|pair| *pair != (None, None)));
    let (number, (now, then)) = (1..).zip(pairs).find(|(_, (now, then))| now != then)?;
    let [now, then] = [now, then].map(|line| line.map_or("missing".into(), quote));
    Some(format!("line {number} of {what} is {now}, but was {then}"))
}

fn quote(text: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED)]))
}
