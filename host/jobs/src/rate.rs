//! Keeps one tenant's requests within their tools' rates.
//!
//! Invariant: of the requests that a rate holds back, one that a program waits for goes first. A guess never waits, and
//! takes no more than half of any period's calls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pysolate_contract::{RateLimit, ToolDef};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::work::{Priority, Work};

/// A provider counts a request at some moment between its sending and its answer, and we take that to be within this.
const TRANSIT: Duration = Duration::from_millis(500);

/// A group's name or a tool's, and a period.
type Window = (Arc<str>, Duration);
/// A tool's windows, each with how many requests it may hold.
pub(crate) type Rates = Arc<[(Window, usize)]>;

#[derive(Default)]
pub(crate) struct Limiter {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Each request that still counts, by the latest moment at which it can have arrived.
    sent: HashMap<Window, BTreeSet<(Instant, u64)>>,
    waiting: BTreeMap<u64, (Arc<Work>, Rates)>,
}

/// A place in the queue, and then a request under way.
pub(crate) struct Permit {
    limiter: Arc<Limiter>,
    rates: Rates,
    work: u64,
    arrives_by: Option<Instant>,
}

pub(crate) fn rates_of(tool: &ToolDef) -> Rates {
    let window =
        |rate: &RateLimit| (rate.group.as_ref().map_or(tool.name.clone(), |it| format!("{it}.*").into()), rate.per);
    tool.rates.iter().map(|rate| (window(rate), rate.calls as usize)).collect()
}

impl Limiter {
    /// Waits until the request may be sent. It gives nothing to a guess that would have to wait.
    pub async fn acquire(self: Arc<Self>, rates: Rates, work: &Arc<Work>) -> Option<Permit> {
        let mut permit = Permit { limiter: self.clone(), rates: rates.clone(), work: work.id, arrives_by: None };
        self.state.lock().waiting.insert(work.id, (work.clone(), rates.clone()));
        loop {
            let (changed, now) = (self.changed.notified(), Instant::now());
            let full_until = {
                let state = &mut *self.state.lock();
                state.forget_past(&rates, now);
                let is_guess = work.priority() == Priority::Guess;
                let full_until = state.full_until(&rates, now, if is_guess { 2 } else { 1 });
                if full_until.is_none() && !state.is_outranked(work, &rates, now) {
                    state.waiting.remove(&work.id);
                    let request = (*permit.arrives_by.insert(now + TRANSIT), work.id);
                    rates
                        .iter()
                        .for_each(|(window, _)| _ = state.sent.entry(window.clone()).or_default().insert(request));
                    self.changed.notify_waiters();
                    return Some(permit);
                } else if is_guess {
                    return None;
                }
                full_until
            };
            tokio::select! {
                () = changed => {}
                () = sleep_until(full_until.unwrap_or(now + TRANSIT)) => {}
            }
        }
    }
}

impl State {
    fn forget_past(&mut self, rates: &Rates, now: Instant) {
        for (window, _) in rates.iter() {
            let Some(sent) = self.sent.get_mut(window) else { continue };
            while sent.first().is_some_and(|(arrived, _)| now.duration_since(*arrived) >= window.1) {
                sent.pop_first();
            }
        }
    }

    /// When to look again, unless each window holds less than one `share` of its calls.
    fn full_until(&self, rates: &Rates, now: Instant, share: usize) -> Option<Instant> {
        let until = |(window, calls): &(Window, usize)| {
            let sent = self.sent.get(window)?;
            let (arrived, _) = sent.iter().nth(sent.len().checked_sub(calls.div_ceil(share))?)?;
            Some(arrived.checked_add(window.1).unwrap_or(now + TRANSIT)).filter(|until| *until > now)
        };
        rates.iter().filter_map(until).max()
    }

    /// Whether another request could have the same room, and comes first.
    fn is_outranked(&self, work: &Work, rates: &Rates, now: Instant) -> bool {
        let rank = |work: &Work| (work.priority(), Reverse(work.id));
        self.waiting.values().any(|(other, its)| {
            rank(other) > rank(work)
                && its.iter().any(|(window, _)| rates.iter().any(|(ours, _)| ours == window))
                && self.full_until(its, now, 1).is_none()
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let state = &mut *self.limiter.state.lock();
        state.waiting.remove(&self.work);
        if let Some(latest) = self.arrives_by {
            let arrived = latest.min(Instant::now());
            for (window, _) in self.rates.iter() {
                if let Some(sent) = state.sent.get_mut(window)
                    && sent.remove(&(latest, self.work))
                {
                    sent.insert((arrived, self.work));
                }
            }
        }
        self.limiter.changed.notify_waiters();
    }
}
