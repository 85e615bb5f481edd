//! Finds that a cell can do no more by itself, lists its questions, and sets down what its resumption needs.
//!
//! Invariant: no request to one of the Host's tools is in flight once a cell is suspended.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use pysolate_abi::ToolId;
use pysolate_contract::{Effect, Temporal};
use tokio::time::Instant;

use crate::carried::{Carried, Early, Ended, Listed, Past, Stage, encode_arguments};
use crate::flight::Product;
use crate::jobs::Jobs;
use crate::lane::Miss;
use crate::ledger::{EffectState, Fate, Report};
use crate::question::PendingKind;
use crate::run::Run;
use crate::state::JobState;
use crate::table::{Candidate, Progress, Table};
use crate::work::Work;

/// What a run's calls are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// No call waits for an answer from outside, or one that does not is still under way.
    Moving,
    /// Only early work is under way, and its results may show more questions.
    Preparing,
    /// Nothing can happen without an answer.
    Still,
}

/// A cell's calls as it is suspended.
pub struct Suspended {
    /// What has happened since it was last resumed.
    pub report: Report,
    /// The calls that have ended in that time.
    pub ended: Vec<Past>,
    /// All else that its resumption needs.
    pub carried: Carried,
}

struct Listing<'a> {
    run: &'a Run,
    new_id: &'a dyn Fn() -> String,
    questions: Vec<Listed>,
    positions: HashMap<String, usize>,
    /// How many calls of each tool are out.
    counts: HashMap<ToolId, usize>,
}

impl Listing<'_> {
    /// Lists the work's question, unless its tool has as many out as it may.
    fn list(&mut self, work: &Work, tool: ToolId, line: u32) -> Option<usize> {
        let (question, definition) = (work.open_question()?, &self.run.broker.tools()[tool]);
        if question.listed.get().is_none() && question.kind == PendingKind::Call {
            let count = self.counts.entry(tool).or_default();
            *count += (*count < definition.contract.concurrency).then_some(1)?;
        }
        let (id, at) = question.listed.get_or_init(|| ((self.new_id)(), SystemTime::now()));
        work.sent.get_or_init(|| self.run.broker.order.now());
        Some(*self.positions.entry(id.clone()).or_insert_with(|| {
            let (kind, tool, args) = (question.kind, definition.name.to_string(), encode_arguments(&question.args));
            self.questions.push(Listed { id: id.clone(), kind, tool, args, line, at: *at });
            self.questions.len() - 1
        }))
    }
}

impl Jobs {
    /// What its calls are doing.
    pub fn activity(&self) -> Activity {
        let (table, mut asks) = (self.run.table.lock(), false);
        for progress in table.progress.values() {
            match progress {
                Progress::Awaiting(work) if work.open_question().is_some() => asks = true,
                Progress::Ended(_) => {}
                _ => return Activity::Moving,
            }
        }
        if !asks {
            return Activity::Moving;
        }
        let candidates = table.queues.values().flatten().map(|id| &table.jobs[id.0]);
        let mut flights = candidates.filter(|job| job.state == JobState::Pending).flat_map(|job| &job.candidate);
        if flights.all(|it| it.flight.work.open_question().is_some()) { Activity::Still } else { Activity::Preparing }
    }

    /// Waits until that may have changed since the last such wait.
    pub async fn moved(&self) {
        self.run.moved.notified().await;
    }

    /// Suspends a cell whose calls are not [`Activity::Moving`]. `new_id` names each question that is new.
    pub fn suspend(&self, began: Instant, new_id: &dyn Fn() -> String) -> Suspended {
        let (run, _dropped_after_the_lock);
        run = &*self.run;
        let table = &mut *run.table.lock();
        let useless: Vec<_> =
            table.candidates().into_iter().filter_map(|(id, it)| Some((id, run.waste(table, it)?))).collect();
        _dropped_after_the_lock =
            useless.into_iter().map(|(id, fate)| table.cancel(id, Some(fate))).collect::<Vec<_>>();
        table.queues.retain(|_, queue| !queue.is_empty());

        let (questions, positions, mut counts) = <(_, _, HashMap<_, _>)>::default();
        let out = table.works().filter(|(_, work)| work.open_question().is_some_and(|it| it.kind == PendingKind::Call));
        let out: HashMap<_, _> =
            out.filter_map(|(tool, work)| Some((&work.question.as_ref()?.listed.get()?.0, tool))).collect();
        out.into_values().for_each(|tool| *counts.entry(tool).or_default() += 1);
        let mut listing = Listing { run, new_id, questions, positions, counts };

        let open = run.open_calls(table, began, &mut listing);
        let early: Vec<_> =
            table.candidates().into_iter().map(|(_, it)| (it, run.early(table, it, &mut listing))).collect();
        let charged = early.iter().filter(|(candidate, _)| candidate.charged).count() as u64;
        let held: Vec<_> =
            early.iter().filter(|(_, early)| early.is_some()).map(|(it, _)| it.records.clone()).collect();
        let carried = Carried {
            early: early.into_iter().filter_map(|(_, early)| early).collect(),
            questions: listing.questions,
            open,
            snapshots: run.bound_snapshots(table),
            tally: run.tally.counts(),
            wasted: table.unadopted.saturating_sub(charged),
            wrote_files: table.effects.last_file_write > 0,
        };
        held.into_iter().for_each(|records| table.set_fate(records, Fate::Suspended));

        let report = table.ledger.report(run.broker.tools(), began, run.policy.early, true);
        let ended = table.ledger.calls.iter_mut().enumerate().filter(|(_, call)| call.end.is_some() && !call.is_past);
        let ended = ended.map(|(index, call)| {
            call.is_past = true;
            Past::of(index, call, began)
        });
        Suspended { report, ended: ended.collect(), carried }
    }
}

impl Table {
    /// What each open call and each candidate waits for.
    pub(crate) fn works(&self) -> impl Iterator<Item = (ToolId, &Arc<Work>)> {
        let open = self.progress.iter().filter_map(|(index, progress)| match progress {
            Progress::Awaiting(work) => Some((self.ledger.calls[*index].tool, work)),
            _ => None,
        });
        open.chain(self.candidates().into_iter().map(|(_, it)| (it.tool, &it.flight.work)))
    }
}

impl Run {
    /// Why a candidate is not worth keeping.
    fn waste(&self, table: &Table, candidate: &Candidate) -> Option<Fate> {
        let flight = &candidate.flight;
        self.site_of(table, candidate).screen(flight).err().or(match flight.landed().map(|it| &it.result) {
            None if flight.work.question.is_some() => None,
            Some(Ok(Product::Read(_))) => None,
            Some(Err(Miss::Failed(_))) if self.broker.tools()[candidate.tool].contract.effect == Effect::SilentRead => {
                None
            }
            Some(Ok(_)) => Some(Fate::Unused),
            _ => Some(Fate::Cancelled),
        })
    }

    fn open_calls(&self, table: &mut Table, began: Instant, listing: &mut Listing<'_>) -> Vec<(Past, Stage)> {
        let Table { progress, ledger, .. } = table;
        let open = progress.iter().map(|(&index, progress)| {
            let call = &mut ledger.calls[index];
            let stage = match progress {
                Progress::Ended(outcome) => Stage::Ended(Ended::of(outcome)),
                Progress::Awaiting(work) => {
                    listing.list(work, call.tool, call.line).map_or(Stage::Queued, Stage::Listed)
                }
                Progress::Begun => Stage::Queued,
            };
            let is_call = matches!(stage, Stage::Listed(at) if listing.questions[at].kind == PendingKind::Call);
            if is_call && self.broker.tools()[call.tool].contract.effect != Effect::SilentRead {
                call.effect = Some(EffectState::Unknown);
            }
            (Past::of(index, call, began), stage)
        });
        open.collect()
    }

    /// A candidate that has not been listed is left out. The plan or the scout finds it again.
    fn early(&self, table: &Table, candidate: &Candidate, listing: &mut Listing<'_>) -> Option<Early> {
        let Candidate { tool, flight, line, .. } = candidate;
        let stage = match (flight.landed().map(|landing| &landing.result), &flight.work.question) {
            (Some(Ok(Product::Read(delivery))), _) => Stage::Ended(Ended::of(&Ok(delivery.clone()))),
            (Some(Err(Miss::Failed(failure))), _) => Stage::Ended(Ended::of(&Err(failure.clone()))),
            _ if self.site_of(table, candidate).dooms_early_reads() && flight.is_unsent() => return None,
            (_, Some(_)) => Stage::Listed(listing.list(&flight.work, *tool, *line)?),
            _ => return None,
        };
        let definition = &self.broker.tools()[*tool];
        let snapshot = flight.landed().and_then(|landing| landing.snapshot.as_deref());
        Some(Early {
            tool: definition.name.to_string(),
            args: encode_arguments(&candidate.args.to_dict()),
            line: *line,
            sent: SystemTime::now().checked_sub(flight.work.sent.get()?.at.elapsed())?,
            fingerprint: self.fingerprint(*tool, snapshot),
            is_charged: candidate.charged,
            stage,
        })
    }

    /// Changes with anything that could make a tool answer otherwise. It is too short to give a secret away.
    pub(crate) fn fingerprint(&self, tool: ToolId, snapshot: Option<&str>) -> [u8; 4] {
        let (definition, mut digest) = (&self.broker.tools()[tool], blake3::Hasher::new());
        if !definition.tool.is_client() {
            let mark = self.broker.lane(tool).edition_mark().map(u64::to_le_bytes);
            digest.update(definition.identity.as_ref().map_or(mark.as_flattened(), |identity| identity));
            digest.update(&self.broker.lane(tool).grant().revocations.to_le_bytes());
            digest
                .update(self.caller.lock().secrets.digest().unwrap_or(&[0; 32]))
                .update(snapshot.unwrap_or("").as_bytes());
        }
        *digest.finalize().as_bytes().first_chunk().expect("a digest is longer")
    }

    fn bound_snapshots(&self, table: &Table) -> Vec<(String, String)> {
        if table.snapshots.is_empty() {
            return Vec::new();
        }
        let tools = (0..).map(ToolId).zip(self.broker.tools().iter());
        let readers = tools.filter(|(_, tool)| tool.contract.temporal == Temporal::Snapshot);
        let sites = readers.map(|(tool, _)| self.site(table, tool, None));
        let mut worlds = HashMap::new();
        for site in sites {
            // If a write has ended any tool's use of it, none goes on with it.
            let bound = table.bound_snapshot(&site);
            let kept = worlds.entry(site.world.to_owned()).or_insert_with(|| bound.clone());
            *kept = kept.take().and(bound);
        }
        worlds.into_iter().filter_map(|(world, name)| Some((world, name?))).collect()
    }
}
