//! A whole run, kept so that it can be repeated with no tool, file or clock.

use std::time::Duration;

use pysolate_abi::Value;
use pysolate_config::{Limits, format_size};
use pysolate_recording::ToolSignature;

use super::{End, Journal, MAX_RECORDED, Start};
use crate::guest::Launch;
use crate::run::Settings;
use crate::{Error, LimitReached, Package, ProgramError, RunResult, Status};

/// Everything that one run was given and produced. It holds the program's data, and no configured secret.
#[derive(Clone, Debug)]
pub struct Recording {
    pub(crate) start: Start,
    pub(crate) journal: Journal,
    pub(crate) end: End,
}

impl Recording {
    /// The recording as a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        pysolate_recording::write(&self.start, &self.journal, &self.end)
    }

    /// Reads a file that [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    pub fn from_bytes(file: &[u8]) -> Result<Self, Error> {
        let (start, journal, end) = pysolate_recording::read(file).map_err(Error::Recording)?;
        package_of(&start)?;
        Ok(Self { start, journal, end })
    }
}

impl RunResult {
    /// The recording that [`Run::record`](crate::Run::record) asked for.
    pub fn recording(&self) -> Result<&Recording, Error> {
        let problem = match self.recording.as_deref() {
            Some(recording) if !recording.journal.full => return Ok(recording),
            Some(_) => {
                format!("the run read more than the {} that one holds; read less", format_size(MAX_RECORDED as u64))
            }
            None => "none was made, as it was not asked for or the program never started".into(),
        };
        Err(Error::Recording(problem))
    }

    pub(crate) fn as_recorded_end(&self) -> End {
        End {
            stopped: matches!(self.status, Status::Limit | Status::Cancelled),
            cancelled: self.status == Status::Cancelled,
            exit_code: self.exit_code,
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
            value: self.value.encode().unwrap_or_default(),
            limit: self.limit.as_ref().map(|limit| (limit.name.to_owned(), limit.message.clone())),
            elapsed: Duration::from_secs_f64(self.elapsed_ms / 1000.0),
        }
    }

    /// A replay does not meet the limits that its recorded run met, so it takes over what they did.
    pub(super) fn end_as_recorded(&mut self, end: &End) {
        const NAMES: [&str; 10] =
            ["timeout", "output", "memory", "disk", "files", "open", "calls", "arguments", "result", "tool"];
        let known = |(name, message): &(String, String)| {
            Some(LimitReached { name: NAMES.into_iter().find(|known| known == name)?, message: message.clone() })
        };
        self.limit = end.limit.as_ref().and_then(known);
        if end.cancelled {
            self.fail(
                Status::Cancelled,
                end.exit_code,
                ProgramError::of_host("Cancelled", "the recorded run was cancelled"),
            );
        } else if let (true, Some(limit)) = (end.stopped, &self.limit) {
            self.fail(Status::Limit, end.exit_code, ProgramError::of_host("LimitExceeded", &limit.message));
            self.value = Value::None;
        }
    }
}

pub(super) fn package_of(start: &Start) -> Result<Option<Package>, Error> {
    start.package.as_deref().map(str::parse).transpose()
}

pub(crate) fn start_of(launch: &Launch<'_>, sinks: &[(u32, u32)], settings: &Settings) -> Start {
    let tools = settings.tenant.broker.tools().iter().map(ToolSignature::of);
    let Limits { memory, calls, arguments, result, .. } = settings.limits;
    Start {
        package: launch.image.package.map(|package| package.name().into()),
        source: launch.source.to_vec(),
        filename: launch.filename.to_owned(),
        args: settings.args.clone(),
        directory: launch.directory.to_owned(),
        inputs: launch.inputs.to_vec(),
        sinks: sinks.to_vec(),
        tools: tools.collect(),
        memory,
        calls,
        arguments,
        result,
    }
}
