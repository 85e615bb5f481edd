//! Carries a request for a run from its headers to its answer.
//!
//! Invariant: the run belongs to the request's future, or to its response's body. A client that leaves drops that,
//! and so stops the run.

use std::future::pending;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::FutureExt;
use pysolate::{Run, RunResult, State};
use pysolate_abi::weight;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tracing::{Instrument, Span};

use crate::admission::{Place, Slot};
use crate::effects::Effects;
use crate::events::{self, Format};
use crate::log::Subject;
use crate::metrics::Counters;
use crate::refusal::Refusal;
use crate::request::{self, Asked, Options, Upload};
use crate::sessions::{Key, Saved, Turn};
use crate::tenants::Credential;
use crate::{Phase, Shared, sized, telemetry};

/// An answer larger than this keeps its place in the tenant's line until it is sent.
const SMALL_ANSWER: usize = 64 << 10;
const RUN_ID: HeaderName = HeaderName::from_static("pysolate-run-id");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Whole,
    Stream,
    Resume,
}

impl Route {
    fn name(self, is_cell: bool) -> &'static str {
        match (self, is_cell) {
            (Self::Whole, false) => "POST /v1/runs",
            (Self::Stream, false) => "POST /v1/runs/stream",
            (Self::Whole, true) => "POST /v1/sessions/{id}/runs",
            (Self::Stream, true) => "POST /v1/sessions/{id}/runs/stream",
            (Self::Resume, _) => "POST /v1/sessions/{id}/resume",
        }
    }
}

/// A request whose tenant is known.
#[derive(Clone)]
struct Caller {
    shared: Arc<Shared>,
    credential: Arc<Credential>,
    phase: watch::Receiver<Phase>,
    subject: Subject,
}

/// A request whose turn has come.
pub(crate) struct Admitted {
    caller: Caller,
    slot: Slot,
    place: Place,
    source_limit: u64,
    /// For a cell: its session, and the state that it starts from.
    cell: Option<(Turn, Arc<Saved>)>,
}

/// A run's end, which still holds its request's place.
pub(crate) struct Finished {
    pub outcome: Result<RunResult, Refusal>,
    held: (Place, watch::Receiver<Phase>),
}

pub(crate) async fn answer(shared: Arc<Shared>, route: Route, session: Option<String>, request: Request) -> Response {
    let mut subject = shared.subject(route.name(session.is_some()), session.as_deref());
    let (span, id) = (telemetry::span(&subject, request.headers()), HeaderValue::from_str(&subject.id));
    let identified = shared.tenants().identify(request.headers());
    let mut response = match identified {
        Ok(credential) => {
            span.record("pysolate.tenant", &credential.tenant.name);
            subject.tenant = Some(credential.tenant.name.clone());
            let caller = Caller { phase: shared.phase.subscribe(), shared, credential, subject };
            caller.answer(route, session, request).instrument(span.clone()).await.into_response()
        }
        Err(refusal) => {
            shared.refuse(&subject, None, &refusal);
            refusal.into_response()
        }
    };
    response.headers_mut().extend(id.map(|id| (RUN_ID, id)));
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    response
}

impl Caller {
    async fn answer(&self, route: Route, session: Option<String>, request: Request) -> Result<Response, Refusal> {
        if *self.phase.borrow() != Phase::Serving {
            return Err(self.refused(Refusal::Draining));
        }
        let format = Format::accepted(request.headers());
        let (run, admitted) = tokio::select! {
            biased;
            refusal = self.clone().stopped() => return Err(self.refused(refusal)),
            admitted = self.admit(route, session, request) => admitted.map_err(|refusal| self.refused(refusal))?,
        };
        if let Some(format) = format {
            return Ok(events::respond(format, run, admitted, Span::current()));
        }
        let (source_limit, finished) = (admitted.source_limit, admitted.execute(run).await);
        match finished.outcome {
            Err(refusal) => Err(refusal),
            Ok(ref result) if result.limit.as_ref().is_some_and(|limit| limit.name == "source") => {
                Err(self.refused(Refusal::LargeSource(source_limit)))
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
        let mut options = Options::from_head(&head, &["inputs", "plm", "tools", "limits"])?;
        let (max_body, client_timeout) = {
            let service = &self.shared.tenants().options;
            (service.max_body, service.client_timeout)
        };
        let source_limit = |options: &Options| Ok::<_, Refusal>(options.limits(&tenant.runtime.limits())?.source);
        let mut upload = match route {
            Route::Stream => Upload::new(body, source_limit(&options)?, Refusal::LargeSource)?,
            _ => Upload::new(body, max_body, Refusal::LargeBody)?,
        };
        let (place, mut answers) = (tenant.queue.join()?, None);
        let (slot, run) = if route == Route::Stream {
            // Only reading shows that a client has left in mid-body.
            let slot = tokio::select! {
                biased;
                slot = self.wait(&place) => slot?,
                Err(refusal) = upload.finish() => return Err(refusal),
            };
            (slot, tenant.runtime.stream(upload.into_chunks()))
        } else {
            timeout(client_timeout, upload.finish()).await.map_err(|_| Refusal::SlowBody(client_timeout))??;
            match (
                options.read_json(&std::mem::take(&mut upload.read), route == Route::Resume)?,
                source_limit(&options)?,
            ) {
                (Asked::Code(code), limit) if code.len() as u64 > limit => return Err(Refusal::LargeSource(limit)),
                (Asked::Code(code), _) => (self.wait(&place).await?, tenant.runtime.run(code)),
                (Asked::Answers(json), _) => {
                    let slot = self.wait(&place).await?;
                    (slot, tenant.runtime.resume(answers.insert(request::answers(&json)?).clone()))
                }
            }
        };
        let (limits, secrets) =
            (options.limits(&tenant.runtime.limits())?, options.secrets(&tenant.request_secrets.lock())?);
        let mut run =
            run.id(&self.subject.id).plm(options.plm(self.shared.plm)).limits(limits.clone()).secrets(secrets);
        run = run.limit_names(|key| format!("`{key}` in the tenant's limits"));
        if let Some(inputs) = options.inputs()? {
            run = run.inputs(inputs);
        }
        // What the run would refuse gets its status here, before any event is sent.
        let check = |state: Option<&State>| {
            tenant.runtime.tenant().narrowed(options.tools.as_deref(), state)?;
            state.map_or(Ok(()), |state| state.admit(answers.as_deref(), &limits))
        };
        let mut cell = None;
        if let Some(id) = session {
            let key = Key::parse(&tenant.name, &id).ok_or(Refusal::NoSession)?;
            let turn = Turn::take(self.shared.sessions()?, key).await?;
            let before = turn.saved().await?;
            if let Err(error) = check(Some(&before.state)) {
                turn.release().await;
                return Err(error.into());
            }
            (run, cell) = (run.after(before.state.clone()), Some((turn, before)));
        } else {
            check(None)?;
        }
        if let Some(tools) = options.tools {
            run = run.only_tools(tools);
        }
        let effects = Effects::new(self.subject.clone(), cell.as_ref().map(|(turn, _)| turn.notes()));
        Ok((
            run.effect_log(Arc::new(effects)),
            Admitted { caller: self.clone(), slot, place, source_limit: limits.source, cell },
        ))
    }

    fn refused(&self, refusal: Refusal) -> Refusal {
        self.shared.refuse(&self.subject, Some(&self.credential.tenant), &refusal);
        refusal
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
        self.0.inspect(|caller| caller.count(Counters::abandoned)).inspect(|caller| caller.subject.abandoned());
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
        let mut outcome = run.cancel_on(cancelled).await.map_err(|error| caller.refused(error.into()));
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
            let tenant = &caller.credential.tenant;
            tenant.counters.used_tools(result, tenant.runtime.tenant().broker.tools());
            caller.subject.ran(result);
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
