//! Goes on with a suspended cell: with the table that it had, or with one that a repetition of its calls has filled.
//!
//! Invariant: nothing is sent until the repetition is complete, and an answer goes only to the very call that was listed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Arguments, Call, Effect, Temporal};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::carried::{Carried, Early, Listed, Past, Stage, encode_arguments};
use crate::delivery::Delivery;
use crate::flight::Flight;
use crate::jobs::Jobs;
use crate::ledger::EffectState;
use crate::question::{Answer, PendingKind, Question};
use crate::resolve::Resolver;
use crate::share::Key;
use crate::state::Event;
use crate::table::{Candidate, JobId, Outcome, Progress, Repetition, Table};
use crate::work::{Moment, Priority};

/// By the ids of their questions.
pub type Answers = HashMap<String, Answer>;

impl Jobs {
    /// Goes on with the table that was suspended `length` ago.
    pub fn resume(&self, mut answers: Answers, length: Duration) {
        let table = &mut *self.run.table.lock();
        self.run.timer.add_suspension(length);
        for call in &mut table.ledger.calls {
            (call.start, call.end) = (call.start + length, call.end.map(|end| end + length));
        }
        table.works().filter_map(|(_, work)| work.open_question()).for_each(|question| answer(question, &mut answers));
    }

    /// Makes each call a repetition, until [`catch_up`](Self::catch_up). `outcome` gives what the nth one got.
    pub fn begin_repeating(&self, outcome: impl Fn(usize) -> Option<Answer> + Send + 'static) {
        self.run.table.lock().repetition = Some(Repetition { outcome: Box::new(outcome), deferred: Vec::new() });
    }

    /// Whether that has begun and not ended.
    pub fn is_repeating(&self) -> bool {
        self.run.policy.suspends && self.run.table.lock().repetition.is_some()
    }

    /// Whether the call is a repetition of one that was open when the cell was suspended.
    pub fn is_deferred(&self, id: JobId) -> bool {
        let is_among = |repetition: &Repetition| repetition.deferred.iter().any(|(other, ..)| *other == id);
        self.run.policy.suspends && self.run.table.lock().repetition.as_ref().is_some_and(is_among)
    }

    pub(crate) fn repeat(
        &self,
        table: &mut Table,
        id: JobId,
        record: usize,
        call: Call,
        done: oneshot::Sender<Outcome>,
    ) {
        let Some(repetition) = &mut table.repetition else { return };
        match (repetition.outcome)(record) {
            Some(answer) => end(table, id, record, answer, &call, done),
            None => repetition.deferred.push((id, record, call.args, done)),
        }
    }

    /// Ends the repetition, and goes on with the calls that were open. [`check_repetition`](Self::check_repetition) has passed.
    pub fn catch_up(&self, began: Instant, ended: &[Past], carried: &Carried, mut answers: Answers) {
        let (run, mut resolvers) = (&self.run, Vec::new());
        let mut table = run.table.lock();
        let deferred = table.repetition.take().map(|repetition| repetition.deferred).unwrap_or_default();
        let question = |Listed { id, kind, args, at, .. }: &Listed| {
            let question = Question::new(*kind, Value::decode_nested(args, 1).unwrap_or_default());
            question.listed.get_or_init(|| (id.clone(), *at));
            answer(&question, &mut answers);
            question
        };
        let questions: Vec<_> = carried.questions.iter().map(question).collect();

        let had_ended = carried.open.iter().filter(|(_, stage)| matches!(stage, Stage::Ended(_))).map(|(past, _)| past);
        for past in ended.iter().chain(had_ended) {
            let Some(call) = table.ledger.calls.get(past.index) else { continue };
            let (tool, line) = (&run.broker.tools()[call.tool], call.line);
            if tool.contract.effect != Effect::SilentRead {
                let parts = tool.touches(call.args.as_ref().ok());
                table.effects.begin(&parts, line);
                if past.effect != Some(EffectState::Unknown) {
                    table.effects.settle(&parts, run.broker.order.next());
                }
            }
        }
        for past in ended.iter().chain(carried.open.iter().map(|(past, _)| past)) {
            table.ledger.calls.get_mut(past.index).into_iter().for_each(|call| past.restore(call, began));
        }
        if carried.wrote_files {
            table.effects.wrote_file(run.broker.order.next());
        }
        let snapshots = carried.snapshots.iter().cloned();
        table.snapshots.extend(snapshots.map(|(world, name)| (world, (name, run.broker.order.next()))));
        carried.tally.iter().for_each(|(counter, used)| _ = run.tally.charge(counter, *used, u64::MAX));
        table.unadopted = carried.wasted.min(run.policy.speculative);

        for ((id, record, args, done), (_, stage)) in deferred.into_iter().zip(&carried.open) {
            let (call, tool, line) = (run.call(args), table.ledger.calls[record].tool, table.ledger.calls[record].line);
            let mut resolver =
                Resolver::new(run.clone(), id, record, tool, Key::new(run.broker.lane(tool), &call), line);
            match stage {
                Stage::Ended(ended) => {
                    end(&mut table, id, record, ended.answer(), &call, done);
                    continue;
                }
                Stage::Listed(at) => resolver.asked = Some(questions[*at].clone()),
                Stage::Queued => {}
            }
            resolver.is_approved = resolver.asked.as_ref().is_none_or(|question| question.kind == PendingKind::Call);
            resolvers.push(resolver.resolve_to(done, call, None));
        }
        for early in &carried.early {
            self.candidate_of(&table, early, &questions).map(|candidate| self.enqueue(&mut table, candidate));
        }
        drop(table);
        resolvers.into_iter().for_each(|resolving| self.start(resolving));
        run.landed.notify_one();
    }

    /// How many logical calls the run has made.
    pub fn calls_made(&self) -> usize {
        self.run.table.lock().ledger.calls.len()
    }

    /// Says how the open calls differ from those that were carried. Only a client's own tool may be past its approval,
    /// and a question must be about exactly the call that waits for it.
    pub fn check_repetition(&self, carried: &Carried) -> Result<(), String> {
        let table = self.run.table.lock();
        let deferred = table.repetition.as_ref().map_or(&[][..], |repetition| &repetition.deferred);
        if !deferred.iter().map(|(_, record, ..)| *record).eq(carried.open.iter().map(|(past, _)| past.index)) {
            return Err("it has other calls open than it had".into());
        }
        for ((_, record, args, _), (_, stage)) in deferred.iter().zip(&carried.open) {
            let id = table.ledger.calls[*record].tool;
            let (tool, is_clients) = (&self.run.broker.tools()[id], self.run.is_clients(id));
            let fits = |listed: &Listed| match listed.kind {
                _ if listed.tool != *tool.name => false,
                PendingKind::Call => is_clients && listed.args == encode_arguments(&args.to_dict()),
                PendingKind::Approval => listed.args == encode_arguments(&tool.with_defaults(args)),
            };
            let is_same = match stage {
                Stage::Queued => is_clients,
                Stage::Listed(at) => carried.questions.get(*at).is_some_and(fits),
                Stage::Ended(_) => true,
            };
            if !is_same {
                return Err(format!("call {} of {} is not the one that was listed", record + 1, tool.name));
            }
        }
        Ok(())
    }

    /// Nothing, if its tool has changed or the run has no room for it.
    fn candidate_of(&self, table: &Table, early: &Early, questions: &[Arc<Question>]) -> Option<Candidate> {
        let (run, tool) = (&self.run, self.run.broker.tools().find(&early.tool)?);
        let Value::Dict(entries) = Value::decode_nested(&early.args, 1).ok()? else { return None };
        let keywords = entries.into_iter().map(|(key, value)| Some((key.as_str()?.to_owned(), value)));
        let args: Arguments = run.broker.tools()[tool].bind(Vec::new(), keywords.collect::<Option<_>>()?).ok()?;
        let (mut call, lane) = (run.call(args.clone()), run.broker.lane(tool));
        let key = Key::new(lane, &call);
        let site = run.site(table, tool, Some((key, &args)));
        call.snapshot = table.bound_snapshot(&site);
        let is_same = early.fingerprint == run.fingerprint(tool, call.snapshot.as_deref())
            && early.args == encode_arguments(&args.to_dict());
        let is_bound = call.snapshot.is_some() || site.contract.temporal != Temporal::Snapshot;
        (is_same && is_bound && site.contract.reads_early() && table.unadopted < run.policy.speculative)
            .then_some(())?;

        let question = match &early.stage {
            Stage::Listed(at) => {
                questions.get(*at).filter(|it| it.kind == PendingKind::Call && run.is_clients(tool))?.clone()
            }
            Stage::Ended(ended) => {
                let question = Question::new(PendingKind::Call, Value::None);
                question.answer.set(ended.answer()).ok().map(|()| question)?
            }
            Stage::Queued => return None,
        };
        let claim = run.room.claim();
        let flight = Flight::new(lane, site.contract, call, Priority::Guess, Some(question), claim.clone());
        // A clock that has gone back says nothing of its age.
        let at = Instant::now().checked_sub(early.sent.elapsed().ok().or(site.contract.lease()).unwrap_or_default())?;
        flight.work.sent.get_or_init(|| Moment { at, order: run.broker.order.next() });
        let (line, charged, records) = (early.line, early.is_charged, 0..0);
        let (joined, shareable, watcher) = Default::default();
        Some(Candidate {
            tool,
            key,
            args,
            line,
            flight,
            records,
            joined,
            shareable,
            charged,
            scouted: true,
            claim,
            watcher,
        })
    }
}

fn answer(question: &Question, answers: &mut Answers) {
    if let Some(answer) = question.listed.get().and_then(|(id, _)| answers.remove(id)) {
        let _unless_it_has_one = question.answer.set(answer);
    }
}

fn end(table: &mut Table, id: JobId, record: usize, answer: Answer, call: &Call, done: oneshot::Sender<Outcome>) {
    let outcome = answer.and_then(|reply| Delivery::new(reply, call.max_result_bytes));
    table.step(id, Event::Reject);
    table.progress.insert(record, Progress::Ended(outcome.clone()));
    drop(done.send(outcome));
}
