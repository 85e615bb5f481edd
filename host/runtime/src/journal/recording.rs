//! A whole run, kept so that it can be repeated with no tool, file or clock.

use pysolate_config::Limits;
use pysolate_recording::ToolSignature;

use super::{End, Journal, Start};
use crate::guest::Launch;
use crate::run::Settings;
use crate::{Error, Package};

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
