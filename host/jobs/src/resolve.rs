//! Gives one logical call its outcome: from a candidate that passes its checks, or else from the tool, now.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pysolate_abi::ToolId;
use pysolate_contract::{Authority, Call, CallLimit, Effect, Failure, FailureKind, Reply, Temporal, Tool, Validation};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;
use tracing::field::Empty;

use crate::adopt::{Site, Verdict};
use crate::approval::{self, Proposal};
use crate::caller::SentEffect;
use crate::flight::{Flight, Landing, Product};
use crate::lane::{Miss, revoked};
use crate::ledger::{EffectState, Fate, Origin, Physical, Served, WorkKind};
use crate::provider::PAUSE;
use crate::question::{PendingKind, Question};
use crate::reason::{Reason, ReasonKind};
use crate::run::Run;
use crate::share::Key;
use crate::state::Event;
use crate::table::{Candidate, JobId, Outcome, Progress};
use crate::work::{Priority, Ticket, Work};

/// How often a silent read is repeated when early work may have got it throttled.
const MAX_REPEATS: u32 = 3;
/// The note of an effect has larger arguments by their size alone.
const MAX_NOTED_ARGUMENTS: usize = 4 << 10;

pub(crate) struct Resolver {
    pub run: Arc<Run>,
    pub id: JobId,
    /// The call's entry in the ledger.
    pub record: usize,
    pub tool: ToolId,
    pub key: Key,
    pub line: u32,
    /// The question that it had come to before its cell was suspended.
    pub asked: Option<Arc<Question>>,
    /// It was approved before then.
    pub is_approved: bool,
}

type Made = Result<Product, Failure>;

impl Resolver {
    pub fn new(run: Arc<Run>, id: JobId, record: usize, tool: ToolId, key: Key, line: u32) -> Self {
        Self { run, id, record, tool, key, line, asked: None, is_approved: false }
    }

    pub fn resolve_to(
        self,
        done: oneshot::Sender<Outcome>,
        call: Call,
        candidate: Option<Candidate>,
    ) -> impl Future<Output = ()> {
        let (tool, line) = (&*self.run.broker.tools()[self.tool].name, self.line);
        let span = tracing::info_span!("pysolate.call", tool, line, served = Empty, failed = Empty);
        let resolving = async move {
            let outcome = self.resolve(call, candidate).await;
            let copy = self.run.policy.suspends.then(|| outcome.clone());
            drop(done.send(outcome));
            copy.into_iter().for_each(|outcome| self.advance(|| Progress::Ended(outcome)));
        };
        resolving.instrument(span)
    }

    fn advance(&self, progress: impl FnOnce() -> Progress) {
        if self.run.policy.suspends {
            self.run.table.lock().progress.entry(self.record).and_modify(|known| *known = progress());
            self.run.moved.notify_one();
        }
    }

    fn asked(&self, kind: PendingKind) -> Option<Arc<Question>> {
        self.asked.clone().filter(|question| question.kind == kind)
    }

    /// The first poll happens at the call site, and fixes the facts that candidates are judged by.
    /// For a call that has to be approved, the approval does.
    async fn resolve(&self, mut call: Call, candidate: Option<Candidate>) -> Outcome {
        let approved = if self.is_approved { Ok(()) } else { self.approval(&mut call).await };
        let site = self.arrive(&call);
        let (made, served) = match approved {
            Ok(()) => self.make_patiently(&site, &mut call, candidate).await,
            Err(refusal) => (Some(Err(refusal)), Served::Direct),
        };
        {
            let mut table = self.run.table.lock();
            table.step(self.id, if served == Served::Adopted { Event::Adopt } else { Event::Reject });
            if let Some(record) = table.ledger.calls.get_mut(self.record) {
                record.served = served;
            }
        }
        let outcome = match made {
            Some(Ok(product)) => self.finish(&site, &call, product).await,
            // The silent part has no effect that could be in doubt.
            Some(Err(failure @ Failure { kind: FailureKind::Unknown, .. })) => {
                Err(with_kind(failure, FailureKind::Transient))
            }
            Some(Err(failure)) => Err(failure),
            None => self.effect(WorkKind::Call, &call, async |tool| tool.call(&call).await).await,
        };
        let served = if served == Served::Adopted { "adopted" } else { "direct" };
        tracing::Span::current().record("served", served).record("failed", outcome.is_err());
        outcome
    }

    /// Takes the facts at the call site, and notes why the call waits unless a candidate serves it.
    fn arrive(&self, call: &Call) -> Site<'_> {
        let table = &mut *self.run.table.lock();
        let site = self.run.site(table, self.tool, Some((self.key, &call.args)));
        let reason = table.reasons.remove(&self.key).unwrap_or_else(|| match site.barrier {
            _ if self.record == 0 => ReasonKind::First.into(),
            barrier if barrier <= table.last_read || !site.heeds_writes() => ReasonKind::Unforeseen.into(),
            barrier if barrier > site.write.order => ReasonKind::Sleep.into(),
            _ => Reason::write(site.write.line),
        });
        table.ledger.calls.get_mut(self.record).into_iter().for_each(|call| call.reason = reason);
        if site.contract.effect == Effect::SilentRead {
            table.last_read = site.moment.order;
        }
        site
    }

    /// The hook comes last, so that it is asked once however the cell is resumed.
    async fn approval(&self, call: &mut Call) -> Result<(), Failure> {
        let (run, tool) = (&self.run, &self.run.broker.tools()[self.tool]);
        let mut needs_person = tool.contract.approval || self.asked(PendingKind::Approval).is_some();
        let is_for_hook = tool.contract.effect != Effect::SilentRead && run.caller.lock().approver.is_some();
        if !needs_person && !is_for_hook {
            return Ok(());
        } else if run.broker.lane(self.tool).grant().revoked {
            return Err(revoked());
        }
        let suspends = needs_person && run.policy.suspends && !run.caller.lock().approves_in_place;
        let new = || suspends.then(|| Question::new(PendingKind::Approval, tool.with_defaults(&call.args)));
        if let Some(question) = self.asked(PendingKind::Approval).or_else(new) {
            self.advance(|| {
                Progress::Awaiting(Ticket::new(&run.broker.order, Priority::Demand, Some(question.clone())).work)
            });
            question.answer.wait().await.clone()?;
            (*call, needs_person) = (run.call(call.args.clone()), false);
        }
        let caller = run.caller.lock().clone();
        match caller.approver.as_ref().filter(|_| needs_person || tool.contract.effect != Effect::SilentRead) {
            Some(approver) => {
                let (args, line, _asking) = (tool.with_defaults(&call.args), self.line, run.timer.asking());
                let answer = approval::ask(approver, Proposal { tool: tool.name.clone(), args, line, needs_person });
                timeout(run.policy.approval_timeout, answer).await.unwrap_or_else(|_| Err(approval::too_late()))
            }
            None if needs_person => Err(approval::nobody()),
            None => Ok(()),
        }
    }

    /// Does the call's silent part, and again after a pause if early work may have got it throttled.
    async fn make_patiently(
        &self,
        site: &Site<'_>,
        call: &mut Call,
        candidate: Option<Candidate>,
    ) -> (Option<Made>, Served) {
        let mut made = self.make(site, call, candidate).await;
        for repeats in 0..MAX_REPEATS {
            let failure = made.0.as_ref().and_then(|made| made.as_ref().err());
            let Some(failure) = failure.filter(|failure| failure.asks_for_pause()) else { break };
            let pause = failure.retry_after.unwrap_or(PAUSE * (1 << repeats));
            let resume = Instant::now().checked_add(pause).filter(|resume| self.comes_in_time(*resume));
            let Some(resume) = resume.filter(|_| self.run.broker.lane(self.tool).provider().had_early_work()) else {
                break;
            };
            sleep_until(resume).await;
            made = self.make(site, call, None).await;
        }
        made
    }

    /// Waits out a pause that the provider asked for because of early work.
    async fn await_provider(&self) {
        let paused_until = self.run.broker.lane(self.tool).provider().paused_until();
        if let Some(resume) = paused_until.filter(|resume| self.comes_in_time(*resume)) {
            sleep_until(resume).await;
        }
    }

    fn comes_in_time(&self, moment: Instant) -> bool {
        self.run.timer.left().is_none_or(|left| moment.duration_since(Instant::now()) < left)
    }

    /// Does the call's silent part. A non-stageable call has none.
    async fn make(&self, site: &Site<'_>, call: &mut Call, candidate: Option<Candidate>) -> (Option<Made>, Served) {
        if let Some(candidate) = &candidate {
            candidate.flight.promote(Priority::Demand);
        }
        let admitted = if site.grant.revoked { Err(revoked()) } else { self.bind_snapshot(site, call).await };
        if let Err(failure) = admitted {
            if let Some(candidate) = candidate {
                self.settle(site, &candidate, if site.grant.revoked { Fate::Revoked } else { Fate::Stale });
            }
            return (Some(Err(failure)), Served::Direct);
        }
        if site.contract.effect == Effect::NonStageable {
            return (None, Served::Direct);
        }
        if let Some(candidate) = candidate
            && let Some((made, served)) = self.adopt(site, call, candidate).await
        {
            return (Some(made), served);
        }

        if let Some(question) = self.asked(PendingKind::Call) {
            let landing = self.land(&self.unshared(site, call, Some(question))).await;
            return (Some(landing.result.map_err(Miss::into_failure)), Served::Direct);
        }

        self.await_provider().await;
        let launch = || {
            let table = &mut self.run.table.lock();
            self.run.launch(table, site, self.tool, call.clone(), Priority::Demand, Origin::Demand, self.line)
        };
        let mut own = launch();
        if own.joined {
            // That is somebody else's flight. If it will not do, the call makes its own, alone.
            if let Some((made, served)) = self.adopt(site, call, own).await {
                return (Some(made), served);
            }
            own = launch();
        }
        let (key, flight) = (
            own.key,
            if own.joined {
                self.unshared(site, call, self.run.question(self.tool, &call.args))
            } else {
                own.flight.clone()
            },
        );
        // A flight that is held and not polled would keep its slot after its other waiters had gone.
        drop(own);
        let landing = self.land(&flight).await;
        if let Some(shared) = self.run.shared(self.tool) {
            shared.keep(key, &flight);
        }
        (Some(landing.result.map_err(Miss::into_failure)), Served::Direct)
    }

    async fn land(&self, flight: &Flight) -> Landing {
        self.advance(|| Progress::Awaiting(flight.work.clone()));
        flight.land().await
    }

    fn unshared(&self, site: &Site<'_>, call: &Call, question: Option<Arc<Question>>) -> Flight {
        let (lane, claim) = (self.run.broker.lane(self.tool), self.run.room.claim());
        let flight = Flight::new(lane, site.contract, call.clone(), Priority::Demand, question, claim);
        self.enter(flight.work.clone(), WorkKind::Call);
        flight
    }

    /// A run's first call to a tool or its group names the snapshot to read from, as does its first after a write.
    async fn bind_snapshot(&self, site: &Site<'_>, call: &mut Call) -> Result<(), Failure> {
        if site.contract.temporal != Temporal::Snapshot {
            return Ok(());
        }
        call.snapshot = self.run.table.lock().bound_snapshot(site);
        if call.snapshot.is_none() {
            let name = self.demand(WorkKind::Snapshot, None, async |tool| tool.snapshot().await).await?;
            let mut table = self.run.table.lock();
            // Another open call may have bound one meanwhile.
            call.snapshot = table.bound_snapshot(site).or_else(|| {
                table.snapshots.insert(site.world.to_owned(), (name.clone(), site.moment.order));
                Some(name)
            });
        }
        Ok(())
    }

    /// The outcome that a candidate leads to, or nothing if the tool must be called after all.
    async fn adopt(&self, site: &Site<'_>, call: &Call, candidate: Candidate) -> Option<(Made, Served)> {
        let flight = &candidate.flight;
        if let Err(fate) = site.screen(flight) {
            self.settle(site, &candidate, fate);
            return None;
        }
        let landing = self.land(flight).await;
        let (fate, replacement) = match site.judge(flight, &landing, call.snapshot.as_deref()) {
            Verdict::Adopt => (Fate::Adopted, None),
            Verdict::Refuse(fate) => (fate, None),
            Verdict::Check(version) => {
                match self.demand(WorkKind::Check, None, async |tool| tool.validate(call, &version).await).await {
                    Ok(Validation::Confirmed) => (Fate::Adopted, None),
                    Ok(Validation::Replaced(reply)) => (Fate::Stale, Some(reply)),
                    _ => (Fate::Stale, None),
                }
            }
        };
        self.settle(site, &candidate, fate);
        if fate == Fate::Adopted {
            flight.works().for_each(|work| work.adopted.store(true, Relaxed));
            return Some((landing.result.map_err(Miss::into_failure), Served::Adopted));
        }
        Some((self.run.room.encoder.deliver(replacement?, call).await.map(Product::Read), Served::Direct))
    }

    fn settle(&self, site: &Site<'_>, candidate: &Candidate, fate: Fate) {
        let mut table = self.run.table.lock();
        if let Some(record) = table.ledger.calls.get_mut(self.record) {
            record.reason = site.reason(&candidate.flight, fate);
        }
        table.set_fate(candidate.records.clone(), fate);
        if candidate.charged && (fate == Fate::Adopted || candidate.flight.was_shed()) {
            table.unadopted = table.unadopted.saturating_sub(1);
        }
        match self.run.shared(self.tool) {
            Some(shared) if fate == Fate::Adopted => shared.keep(candidate.key, &candidate.flight),
            Some(shared) => shared.forget(candidate.key, &candidate.flight),
            None => {}
        }
    }

    /// Checks the grant once more, and then hands over a read or publishes a staged effect.
    async fn finish(&self, site: &Site<'_>, call: &Call, product: Product) -> Outcome {
        let grant = self.run.broker.lane(self.tool).grant();
        let renewed = site.contract.authority == Authority::Commit && grant.epoch != site.grant.epoch;
        if grant.revocations != site.grant.revocations {
            return Err(revoked());
        } else if renewed {
            return Err(Failure::new(
                FailureKind::Transient,
                "the tool's grant changed during the call; call it again",
            ));
        }
        match product {
            Product::Read(delivery) => Ok(delivery),
            Product::Staged(slot) => {
                let staged = slot.lock().take().ok_or_else(|| Miss::Interrupted.into_failure())?;
                self.effect(WorkKind::Commit, call, async |_| staged.commit().await).await
            }
        }
    }

    async fn effect<F: Future<Output = Result<Reply, Failure>>>(
        &self,
        kind: WorkKind,
        call: &Call,
        request: impl FnOnce(Arc<dyn Tool>) -> F,
    ) -> Outcome {
        let question = self.asked(PendingKind::Call).or_else(|| self.run.question(self.tool, &call.args));
        // A client's effect is on record once the suspension that lists it is.
        let log = self.run.caller.lock().effect_log.clone().filter(|_| question.is_none());
        let mut logged = log.map(|log| (log, self.sent_effect(call)));
        if let Some((log, effect)) = &logged {
            log.sending(effect)
                .await
                .map_err(|problem| Failure::over_limit(format!("the call was not made: {problem}")))?;
        }
        let parts = self.run.broker.tools()[self.tool].touches(Some(&call.args));
        self.run.table.lock().effects.begin(&parts, self.line);
        let is_question = question.is_some();
        let send = |tool| {
            if !is_question {
                self.note_effect(Some(EffectState::Unknown));
            }
            request(tool)
        };
        let reply = self.demand(kind, question, send).await;
        let state = match &reply {
            Ok(_) => Some(EffectState::Done),
            Err(failure) if failure.kind == FailureKind::Unknown => Some(EffectState::Unknown),
            Err(failure) => (failure.limit == Some(CallLimit::Result)).then_some(EffectState::Unknown),
        };
        self.note_effect(state);
        if state != Some(EffectState::Unknown) {
            self.run.table.lock().effects.settle(&parts, self.run.broker.order.now().order);
        }
        if let Some((log, effect)) = &mut logged {
            effect.effect = state;
            log.answered(effect).await;
        }
        let delivered = async { self.run.room.encoder.deliver(reply?, call).await };
        delivered.await.map_err(|mut failure| {
            let advice = match state {
                Some(EffectState::Done) => "; the call took effect, so do not repeat it",
                Some(EffectState::Unknown) => "; the call may have taken effect, so check before repeating it",
                None => return failure,
            };
            if !self.run.policy.replay {
                failure.message += advice;
            }
            with_kind(failure, FailureKind::Unknown)
        })
    }

    fn sent_effect(&self, call: &Call) -> SentEffect {
        let size = call.args.size();
        let args = if size <= MAX_NOTED_ARGUMENTS { call.args.to_dict() } else { format!("<{size} bytes>").into() };
        SentEffect::new(&self.run.broker.tools()[self.tool].name, args, self.line)
    }

    fn note_effect(&self, state: Option<EffectState>) {
        if let Some(record) = self.run.table.lock().ledger.calls.get_mut(self.record) {
            record.effect = state;
        }
    }

    /// Performs a request that the program is waiting for.
    async fn demand<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        kind: WorkKind,
        question: Option<Arc<Question>>,
        request: impl FnOnce(Arc<dyn Tool>) -> F,
    ) -> Result<T, Failure> {
        self.await_provider().await;
        let (lane, ticket) =
            (self.run.broker.lane(self.tool), Ticket::new(&self.run.broker.order, Priority::Demand, question));
        let work = ticket.work.clone();
        self.enter(work.clone(), kind);
        self.advance(|| Progress::Awaiting(work.clone()));
        let result = lane.perform(ticket, kind, |tool| self.run.room.encoder.paced(request(tool))).await;
        if kind == WorkKind::Call {
            lane.observe(&work);
        }
        result.map_err(Miss::into_failure)
    }

    fn enter(&self, work: Arc<Work>, kind: WorkKind) {
        // An earlier result has listed it.
        if work.question.as_ref().is_some_and(|question| question.listed.get().is_some()) {
            return;
        }
        let (tool, line) = (self.tool, self.line);
        let record = Physical { tool, work, origin: Origin::Demand, kind, line, fate: Fate::Direct };
        self.run.table.lock().ledger.physical.push(record);
    }
}

fn with_kind(mut failure: Failure, kind: FailureKind) -> Failure {
    failure.kind = kind;
    failure
}
