//! A whole run, kept so that it can be repeated with no tool, file or clock.

use pysolate_contract::format_size;
use pysolate_recording::{End, Journal, Start};

use crate::error::Error;
use crate::journal::MAX_RECORDED;
use crate::package::Package;
use crate::result::RunResult;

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
        let problem = match self.attachment::<Recording>() {
            Some(recording) if !recording.journal.full => return Ok(recording),
            Some(_) => {
                (format!("the run read more than the {} that one holds", format_size(MAX_RECORDED as u64)), "read less")
            }
            None => ("none was made".into(), "ask for one, of a program that starts"),
        };
        Err(Error::Recording(problem.into()))
    }
}

pub(super) fn package_of(start: &Start) -> Result<Option<Package>, Error> {
    start.package.as_deref().map(str::parse).transpose()
}
