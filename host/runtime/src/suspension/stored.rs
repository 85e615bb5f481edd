//! A suspended cell as its state holds it.
//!
//! Saved sessions store these by position, so a change to a field needs a new session format.

use std::time::Duration;

use pysolate_contract::{Limits, Quantity};
use pysolate_jobs::{Carried, Past};
use pysolate_recording::{Increment, Journal, Start};
use pysolate_state::{Clocks, Suspension};
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// All but its history and its files.
#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    pub carried: Carried,
    /// Names what it can see of its tools.
    pub tools: [u8; 32],
    pub clocks: Clocks,
    /// How long it has run, and how much of that counts against its time limit.
    pub elapsed: Duration,
    pub used: Duration,
    /// Each limit that it had below its runtime's, with times in milliseconds.
    pub narrowed: Vec<(String, u64)>,
    /// What it has been given as standard input, and has not read.
    pub input: Vec<u8>,
    /// The files that it has written, and whether any was real.
    pub written: Vec<String>,
    pub wrote_files: bool,
}

/// Each record of its history but the first, which is a recording of its start.
pub(super) type Step = (Increment, Vec<Past>);

pub(super) fn damaged() -> Error {
    Error::Session(("it is damaged in its suspended cell", "abandon that cell").into())
}

impl Waiting {
    pub fn of(suspension: &Suspension) -> Result<Self, Error> {
        postcard::from_bytes::<Self>(&suspension.waiting)
            .ok()
            .filter(|it| it.clocks.are_plausible())
            .ok_or_else(damaged)
    }

    /// Lowers `limits` to those that it had.
    pub fn narrow(&self, limits: &mut Limits) {
        for (name, most) in &self.narrowed {
            match Limits::KEYS.iter().find(|key| key.name == name).map(|key| (key.field)(limits)) {
                Some(Quantity::Time(time)) => *time = Duration::from_millis(*most).min(*time),
                Some(Quantity::Size(limit) | Quantity::Count(limit)) => *limit = *most.min(limit),
                None => {}
            }
        }
    }
}

pub(super) fn narrowed(limits: &Limits, usual: &Limits) -> Vec<(String, u64)> {
    let lower = usual.exceeding(limits).map(|key| match (key.field)(&mut limits.clone()) {
        Quantity::Time(time) => (key.name.into(), time.as_millis().try_into().unwrap_or(u64::MAX)),
        Quantity::Size(limit) | Quantity::Count(limit) => (key.name.into(), *limit),
    });
    lower.collect()
}

pub(super) fn start(suspension: &Suspension) -> Result<Start, Error> {
    let first = suspension.history.records().next().ok_or_else(damaged)?.map_err(Error::Session)?;
    pysolate_recording::read(&first).map(|(start, ..)| start).map_err(|_| damaged())
}

/// All that it has read, and the calls that have ended.
pub(super) fn past(suspension: &Suspension) -> Result<(Journal, Vec<Past>), Error> {
    let (mut journal, mut ended) = (Journal::default(), Vec::new());
    for record in suspension.history.records().skip(1) {
        let record = record.map_err(Error::Session)?;
        let (increment, calls): Step = postcard::from_bytes(&record).map_err(|_| damaged())?;
        journal.has_room(2 * crate::journal::MAX_RECORDED, record.len()).then_some(()).ok_or_else(damaged)?;
        journal.extend(increment);
        ended.extend(calls);
    }
    Ok((journal, ended))
}
