//! The scout: while the real guest waits on a tool, a throw-away guest runs the same source ahead of it, and hints.
//!
//! Invariant: its only output is hints, which become ordinary candidates. It has no tool, no output and no real
//! folder to write to, it runs only while the real guest cannot, and its time and memory are capped.

mod answers;
mod board;
mod listings;
mod pace;
mod pages;
mod pass;
mod state;
mod writes;

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures::future::poll_fn;
use pysolate_contract::Effect;
use pysolate_jobs::{Delivery, JobId};
use pysolate_sandbox::{Stop, load};

use self::answers::Progress;
pub(crate) use self::listings::Listings;
use self::pace::Pace;
use self::pages::Page;
use self::pass::Pass;
use self::state::Scout;
use crate::context::{Context, Launch};
use crate::error::Error;
use crate::extension::{Attached, Call, Extension};
use crate::journal::{self, Mode, Tape};
use crate::options::Plm;
use crate::result::{RunResult, ScoutReport};
use crate::run::Run;

/// Results that were asked for together arrive together, so a pass waits this long for the rest of them.
const DEBOUNCE: Duration = Duration::from_millis(1);
/// The first pass lets the executor have so many turns, in which the call that it is for opens a connection and is sent.
const TURNS_TO_SEND: u32 = 8;
/// A pass that waits for a busy thread, or for another run's pass to end, looks again at least this often.
const MAX_PATIENCE: Duration = Duration::from_millis(32);
/// After this many passes have been stopped, the run goes on without a scout.
const MAX_STOPS: u32 = 2;

pub(crate) fn attach(run: &mut Run) -> Attached {
    if run.options.plm != Plm::Full || !run.options.tenant.plans.is_useful() {
        return Ok(None);
    }
    let tape = journal::request(run, || Tape::new(Arc::default(), Mode::Note));
    Ok(Some(Box::new(Arc::new(Scout::new(tape, run.options.limits.speculative)))))
}

#[async_trait::async_trait]
impl Extension for Arc<Scout> {
    async fn accompany(&self, run: &Arc<Context>) -> Stop {
        make_passes(self, run).await;
        self.is_searching.store(false, Relaxed);
        pending().await
    }

    fn wants_plan(&self, run: &Context, source: Option<&[u8]>) -> bool {
        source.is_some_and(|source| run.options.tenant.plans.could_help(source))
    }

    fn planned(&self, run: &Context, _: &[u8]) {
        run.with_plan(|plan, sealed| {
            let is_needed = plan.needs_scout() || !run.options.optimizations.hoisting && !plan.is_empty();
            if sealed && !is_needed && !run.options.continues_session() {
                self.dismiss();
            }
        });
    }

    /// An earlier cell's functions may call tools that this one never names.
    async fn sealed(&self, run: &Context, launch: &mut Launch) {
        if launch.plan.is_none() && !run.options.continues_session() {
            self.dismiss();
        }
    }

    fn landed(&self, _: &Context) {
        self.pace.lock().landed();
    }

    fn linearized(&self, run: &Context, call: &Call, job: JobId) -> Result<(), Stop> {
        if self.is_needed() {
            let is_write = run.tools()[call.tool].contract.effect != Effect::SilentRead;
            let foreseen = self.board.lock().called((call.tool, call.args.digest()), call.index, job, is_write);
            self.pace.lock().called(call.tool, call.line, foreseen, run.jobs.broker().latency(call.tool));
        }
        Ok(())
    }

    fn blocked(&self) {
        if self.is_needed() {
            self.pace.lock().blocked();
        }
    }

    fn is_searching(&self) -> bool {
        self.is_searching.load(Relaxed)
    }

    /// A listing that has ended is remembered for later ones.
    fn materialized(&self, run: &Context, call: &Call, outcome: Result<&Delivery, &[u8]>) {
        self.board.lock().returned(call.index);
        let tool = &run.tools()[call.tool];
        let page = (self.is_needed() && tool.contract.reads_early()).then(|| Page::of(tool, &call.args));
        let (Some(page), Ok(delivery)) = (page.flatten(), outcome) else { return };
        let open = &mut *self.listings.lock();
        let listing = open.entry(page.listing).or_default();
        listing.add(&page, Some(&delivery.encoded));
        let finished = listing.finished(page.listing, &self.earlier.of(run, tool));
        if std::mem::replace(&mut listing.is_remembered, finished.is_some()) || finished.is_some() {
            self.earlier.remember(run, tool, page.listing, finished);
        }
    }

    /// The outcome may have freed budget, or ended a write that reads wait for.
    fn resumed(&self, run: &Context) {
        self.pace.lock().returned();
        self.board.lock().feed(&run.jobs);
    }

    fn report(&self, _: &Context, result: &mut RunResult) -> Result<(), Error> {
        let board = self.board.lock();
        let report = ScoutReport { hints: board.hints, stale: board.stale, ..self.report.lock().clone() };
        result.scout = Some(report).filter(|report| report.passes > 0);
        Ok(())
    }

    fn settled(&self, _: &Context, result: &mut RunResult) {
        self.earlier.hand_on(result);
    }
}

/// Makes passes as they fall due, until it gives up. It registers no waker for the real run's progress.
async fn make_passes(scout: &Arc<Scout>, run: &Arc<Context>) {
    let (mut patience, usage) = (DEBOUNCE, &scout.usage);
    while scout.stops.load(Relaxed) < MAX_STOPS {
        scout.is_searching.store(false, Relaxed);
        let due = || scout.pace.lock().is_due(run.usage.cpu(), usage.cpu());
        poll_fn(|_| if due() { Poll::Ready(()) } else { Poll::Pending }).await;
        // A round trip to the caller costs more than a pass, however busy the processors are.
        if load::is_high() && !run.tools().has_client_tools() {
            tokio::time::sleep(MAX_PATIENCE).await;
            continue;
        }
        scout.is_searching.store(true, Relaxed);
        if !has_takers(scout, run) {
            // It looks again at the next result.
            scout.pace.lock().begin_pass();
            continue;
        }
        if scout.pace.lock().is_first_slow_wait() {
            for _ in 0..TURNS_TO_SEND {
                tokio::task::yield_now().await;
            }
        } else {
            tokio::time::sleep(DEBOUNCE).await;
        }
        // Results that are due at this very moment land first.
        tokio::task::yield_now().await;
        if scout.tape.journal().full {
            return;
        } else if !due() {
            continue;
        } else if load::has_background() {
            tokio::time::sleep(patience).await;
            patience = MAX_PATIENCE.min(patience * 2);
            continue;
        }
        patience = DEBOUNCE;
        scout.pace.lock().begin_pass();
        let Some(vacancy) = run.options.tenant.images.engine().spare_vacancy() else { continue };

        scout.report.lock().passes += 1;
        let (pass, cap) = (Pass::new(scout.clone(), run.clone()), usage.cpu() + Pace::cap(run.usage.cpu()));
        let (mut guest, mut counted) = (pin!(pass.run(vacancy)), None);
        let ended = poll_fn(move |context| {
            if !scout.pace.lock().is_blocked() {
                counted = None;
                return Poll::Pending;
            }
            counted.get_or_insert_with(load::count_background);
            let polled = guest.as_mut().poll(context);
            scout.report.lock().cpu_ms = usage.cpu().as_micros() as f64 / 1000.0;
            if polled.is_pending() && usage.cpu() > cap { Poll::Ready(Err("it used up its time")) } else { polled }
        })
        .await;
        if let Err(reason) = ended {
            scout.report.lock().stopped = Some(reason);
            scout.stops.fetch_add(1, Relaxed);
        }
        let blind = ended.unwrap_or(None);
        let Progress { findings, bookmark, jumped, .. } = std::mem::take(&mut *pass.progress.lock());
        scout.bookmark.lock().end_pass(bookmark, jumped > 0, !findings.wants.is_empty());
        let is_lost = jumped > 0 && findings.wants.is_empty();
        let fruitful = !is_lost && scout.board.lock().post(findings, blind, &run.jobs);
        scout.pace.lock().end_pass(fruitful, blind != Some(false));
    }
}

/// Whether a hint could start anything now for the tool that the real run is waiting for, if one ever could.
fn has_takers(scout: &Scout, run: &Context) -> bool {
    let awaited = scout.pace.lock().awaited().filter(|tool| run.tools()[*tool].contract.starts_early());
    awaited.is_none_or(|tool| run.jobs.broker().accepts_early_work(tool))
}
