//! Finds the contract changes that would have made a run quicker, by replaying it under each on a paused clock.
//!
//! Invariant: a replay has no real tool, and cannot write to a mount.

mod changes;
mod rehearsal;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use self::changes::Change;
use self::rehearsal::Stage;
pub(crate) use self::rehearsal::attach;
use crate::error::Error;
use crate::result::RunResult;
use crate::tenant::Tenant;

/// No replay begins after this long.
const PATIENCE: Duration = Duration::from_secs(20);
/// One change may show the need for another, so many times over.
const MAX_ROUNDS: usize = 6;
/// A smaller saving is noise, and so is one of less than a hundredth of the run.
const MIN_SAVING_MS: f64 = 5.0;

/// The changes that would have helped a run. It displays as the output of `--advise`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The one that saves most comes first.
    pub suggestions: Vec<Suggestion>,
    /// What all of them would save together.
    pub saves_ms: f64,
    /// Whether there was time to try every change.
    pub is_complete: bool,
}

/// One change. Only the operator can tell whether it is true of the tools.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// What must be true.
    pub condition: String,
    /// What to set.
    pub change: String,
    /// What it would save by itself.
    pub saves_ms: f64,
    /// What it would save beside all the others.
    pub saves_with_others_ms: f64,
}

impl Tenant {
    /// `result` must be that of a recorded run of this tenant.
    pub async fn advise(self: Arc<Self>, result: &RunResult) -> Result<Advice, Error> {
        let stage = Stage::new(self, result)?;
        let search = move || {
            let executor = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
            executor.map_err(Error::engine)?.block_on(search(&stage))
        };
        tokio::task::spawn_blocking(search).await.map_err(Error::engine)?
    }
}

async fn search(stage: &Stage) -> Result<Advice, Error> {
    let began = Instant::now();
    let attempt = async |changes: &[Change]| match began.elapsed() < PATIENCE {
        true => stage.rehearse(changes).await.ok(),
        false => None,
    };
    let time = async |changes: &[Change]| attempt(changes).await.map(|result| result.elapsed_ms);
    let mut last = stage.rehearse(&[]).await?;
    let (before, mut kept) = (last.elapsed_ms, Vec::new());
    let noise = MIN_SAVING_MS.max(before / 100.0);

    // That an effect is only a read is the boldest claim, and would hide the need for the others.
    for is_bold in [false, true] {
        let (mut tried, settled) = (kept.clone(), kept.len());
        for _ in 0..MAX_ROUNDS {
            let mut new = Change::suggested_by(&last, &stage.tools(&kept), is_bold);
            new.retain(|change| !tried.contains(change));
            for change in new {
                tried.push(change.clone());
                kept.push(change);
                // A change under which the program goes another way is false of the tools.
                match attempt(&kept).await {
                    Some(result) => last = result,
                    None => drop(kept.pop()),
                }
            }
        }
        for at in (settled..kept.len()).rev() {
            let others = [&kept[..at], &kept[at + 1..]].concat();
            if let Some(without) = attempt(&others).await.filter(|it| it.elapsed_ms < last.elapsed_ms + noise) {
                (kept, last) = (others, without);
            }
        }
    }

    let after = last.elapsed_ms;
    let mut suggestions = Vec::new();
    for (at, change) in kept.iter().enumerate().filter(|_| before - after >= noise) {
        let others = [&kept[..at], &kept[at + 1..]].concat();
        if let (Some(alone), Some(without)) = (time(&kept[at..=at]).await, time(&others).await) {
            let (condition, change) = change.describe(&stage.tools(&[]));
            let [saves_ms, saves_with_others_ms] = [before - alone, without - after].map(|ms| ms.max(0.0).round());
            suggestions.push(Suggestion { condition, change, saves_ms, saves_with_others_ms });
        }
    }
    let worth = |it: &Suggestion| it.saves_ms.max(it.saves_with_others_ms);
    suggestions.sort_by(|left, right| worth(right).total_cmp(&worth(left)));
    Ok(Advice { suggestions, saves_ms: (before - after).max(0.0).round(), is_complete: began.elapsed() < PATIENCE })
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Suggestion { condition, change, saves_ms, saves_with_others_ms } in &self.suggestions {
            write!(f, "If {condition}:\n    {change}\n    saves {saves_ms} ms")?;
            if self.suggestions.len() > 1 {
                write!(f, " by itself, and {saves_with_others_ms} ms beside the other changes")?;
            }
            writeln!(f)?;
        }
        match self.suggestions.len() {
            0 if self.is_complete => writeln!(f, "No change to a contract would have made this run quicker.")?,
            0 | 1 => {}
            _ => writeln!(f, "Together they save {} ms.", self.saves_ms)?,
        }
        if !self.is_complete {
            writeln!(f, "Not every change could be tried in {} s; advise on a shorter run.", PATIENCE.as_secs())?;
        }
        Ok(())
    }
}
