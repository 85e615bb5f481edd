//! Carries a request for a run from its headers to its answer.
//!
//! Invariant: the run belongs to the request's future, or to its response's body. A client that leaves drops that,
//! and so stops the run.

use std::future::pending;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::FutureExt;
use pysolate::{Run, RunResult};
use pysolate_abi::weight;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, Span};

use crate::admission::{Place, Slot};
use crate::events::{self, Format};
use crate::metrics::Counters;
use crate::refusal::Refusal;
use crate::request::{Options, Upload};
use crate::sessions::{Key, Saved, Turn};
use crate::tenants::Credential;
use crate::{Phase, Shared, sized, telemetry};

/// An answer larger than this keeps its place in the tenant's line until it is sent.
const SMALL_ANSWER: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Whole,
    Stream,
}

/// A request whose tenant is known.
#[derive(Clone)]
struct Caller {
    shared: Arc<Shared>,
    credential: Arc<Credential>,
    phase: watch::Receiver<Phase>,
}

/// A request whose turn has come.
pub(crate) struct Admitted {
    caller: Caller,
    slot: Slot,
    place: Place,
    /// For a cell: its session, and the state that it starts from.
    cell: Option<(Turn, Arc<Saved>)>,
}

/// A run's end, which still holds its request's place.
pub(crate) struct Finished {
    pub outcome: Result<RunResult, Refusal>,
    held: (Place, watch::Receiver<Phase>),
}

pub(crate) async fn answer(shared: Arc<Shared>, route: Route, session: Option<String>, request: Request) -> Response {
    let span = telemetry::span(route, session.is_some(), request.headers());
    let identified = shared.tenants().identify(request.headers());
    let response = match identified {
        Ok(credential) => {
            span.record("pysolate.tenant", &credential.tenant.name);
            let caller = Caller { phase: shared.phase.subscribe(), shared, credential };
            caller.answer(route, session, request).instrument(span.clone()).await.unwrap_or_else(|refusal| {
                caller.count(|counters| counters.refused(&refusal));
                refusal.into_response()
            })
        }
        Err(refusal) => {
            shared.metrics.total.refused(&refusal);
            refusal.into_response()
        }
    };
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    response
}

impl Caller {
    async fn answer(&self, route: Route, session: Option<String>, request: Request) -> Result<Response, Refusal> {
        if *self.phase.borrow() != Phase::Serving {
            return Err(Refusal::Draining);
        }
        let format = Format::accepted(request.headers());
        let (run, admitted) = tokio::select! {
            biased;
            refusal = self.clone().stopped() => return Err(refusal),
            admitted = self.admit(route, session, request) => admitted?,
        };
        if let Some(format) = format {
            return Ok(events::respond(format, run, admitted, Span::current()));
        }
        let finished = admitted.execute(run).await;
        match finished.outcome {
            Err(refusal) => Err(refusal),
            Ok(ref result) if result.limit.as_ref().is_some_and(|limit| limit.name == "source") => {
                Err(Refusal::LargeSource(self.credential.tenant.runtime.limits().source))
            }
            Ok(ref result) => {
                let mut json = finished.serialize(result);
                json.push(b'\n');
                Ok(([(CONTENT_TYPE, "application/json")], Body::from(finished.holding(json))).into_response())
            }
        }
    }

    /// Reads the request, and waits for its turn. The run is made last, from the configuration of that moment.
    async fn admit(&self, route: Route, session: Option<String>, request: Request) -> Result<(Run, Admitted), Refusal> {
        let ((head, body), tenant) = (request.into_parts(), &self.credential.tenant);
        let (mut options, source_limit) = (Options::from_head(&head)?, tenant.runtime.limits().source);
        let (max_body, client_timeout) = {
            let service = &self.shared.tenants().options;
            (service.max_body, service.client_timeout)
        };
        let mut upload = match route {
            Route::Whole => Upload::new(body, max_body, Refusal::LargeBody)?,
            Route::Stream => Upload::new(body, source_limit, Refusal::LargeSource)?,
        };
        let place = tenant.queue.join()?;
        let (slot, run) = if route == Route::Whole {
            timeout(client_timeout, upload.finish()).await.map_err(|_| Refusal::SlowBody(client_timeout))??;
            let code = options.read_json(&std::mem::take(&mut upload.read))?;
            if code.len() as u64 > source_limit {
                return Err(Refusal::LargeSource(source_limit));
            }
            (self.wait(&place).await?, tenant.runtime.run(code))
        } else {
            // Only reading shows that a client has left in mid-body.
            let slot = tokio::select! {
                biased;
                slot = self.wait(&place) => slot?,
                Err(refusal) = upload.finish() => return Err(refusal),
            };
            (slot, tenant.runtime.stream(upload.into_chunks()))
        };
        let mut run =
            run.plm(options.plm(self.shared.plm)).limit_names(|key| format!("`{key}` in the tenant's limits"));
        if let Some(inputs) = options.inputs()? {
            run = run.inputs(inputs);
        }
        let mut cell = None;
        if let Some(id) = session {
            let key = Key::parse(&tenant.name, &id).ok_or(Refusal::NoSession)?;
            let turn = Turn::take(self.shared.sessions()?, key).await?;
            let before = turn.saved().await?;
            (run, cell) = (run.after(before.state.clone()), Some((turn, before)));
        }
        Ok((run, Admitted { caller: self.clone(), slot, place, cell }))
    }

    async fn wait(&self, place: &Place) -> Result<Slot, Refusal> {
        let (began, patience) = (Instant::now(), self.shared.tenants().options.queue_timeout);
        let turn = place.admit(&self.shared.vacancies, self.shared.store.as_ref(), &self.credential.tenant.name);
        let slot = timeout(patience, turn).await.map_err(|_| Refusal::QueueTimeout(patience))??;
        self.count(|counters| counters.waited(began.elapsed()));
        Ok(slot)
    }

    /// Completes when the request may not go on.
    async fn stopped(mut self) -> Refusal {
        tokio::select! {
            () = self.credential.revoked() => Refusal::UnknownToken,
            _ = self.phase.wait_for(|phase| *phase == Phase::Cancelling) => Refusal::Draining,
        }
    }

    fn count(&self, count: impl Fn(&Counters)) {
        count(&self.credential.tenant.counters);
        count(&self.shared.metrics.total);
    }
}

/// Counts a run as cancelled, unless it is disarmed first.
struct Abandoned<'a>(Option<&'a Caller>);

impl Drop for Abandoned<'_> {
    fn drop(&mut self) {
        self.0.inspect(|caller| caller.count(Counters::abandoned));
    }
}

impl Admitted {
    pub async fn execute(self, run: Run) -> Finished {
        let (caller, stopped) = (&self.caller, self.caller.clone().stopped());
        let mut abandoned = Abandoned(Some(caller));
        let lost = self.cell.as_ref().map_or(pending().right_future(), |(turn, _)| turn.lost().left_future());
        let cancelled = async {
            tokio::select! {
                _ = stopped => {}
                () = lost => {}
            }
        };
        let mut outcome = run.cancel_on(cancelled).await.map_err(Refusal::from);
        if let Some((turn, before)) = self.cell {
            let quota = *caller.credential.tenant.sessions.lock();
            match outcome.as_mut().ok().and_then(|result| Some((result.state()?.clone(), result))) {
                Some((state, result)) => {
                    turn.commit(before, state, quota).await.unwrap_or_else(|it| result.lose_state(it))
                }
                None => turn.release().await,
            }
        }
        abandoned.0 = None;
        if let Ok(result) = &outcome {
            caller.count(|counters| counters.ran(result));
        }
        self.slot.release().await;
        Finished { outcome, held: (self.place, caller.phase.clone()) }
    }
}

impl Finished {
    /// The JSON of the result, or of something that holds it.
    pub fn serialize(&self, answer: &impl Serialize) -> Vec<u8> {
        let size = |result: &RunResult| {
            weight(&result.value) + result.stdout.len() + result.stderr.len() + 256 * result.calls.len()
        };
        let json = sized(self.outcome.as_ref().map_or(0, size), || serde_json::to_vec(answer));
        json.unwrap_or_else(|_| Refusal::Internal.to_json().to_string().into_bytes())
    }

    /// The answer's bytes. Large ones count against the tenant's queue until the client has taken them.
    pub fn holding(self, answer: Vec<u8>) -> Bytes {
        struct Held(Vec<u8>, #[expect(dead_code, reason = "it is only dropped")] (Place, watch::Receiver<Phase>));
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        if answer.len() > SMALL_ANSWER { Bytes::from_owner(Held(answer, self.held)) } else { answer.into() }
    }
}
