//! The routes. `openapi.json` describes each.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::{get, post};

use crate::metrics::{self, View};
use crate::refusal::Refusal;
use crate::runs::{self, Route};
use crate::session_routes::{self, Action, Named};
use crate::{Phase, Shared, request};

const JSON: [(axum::http::HeaderName, &str); 1] = [(CONTENT_TYPE, "application/json")];

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    let run = |route| post(move |State(shared), request| runs::answer(shared, route, None, request));
    // A path that is not UTF-8 names no session.
    let parts = |named: Result<Path<Named>, PathRejection>| named.map(|Path(named)| named).unwrap_or_default();
    let cell =
        |route| post(move |State(shared), path, request| runs::answer(shared, route, Some(parts(path).id), request));
    let on = |action| move |State(shared), path, request| session_routes::answer(shared, action, parts(path), request);
    Router::new()
        .route("/v1/runs", run(Route::Whole))
        .route("/v1/runs/stream", run(Route::Stream))
        .route("/v1/sessions", post(on(Action::Create)))
        .route("/v1/sessions/{id}", get(on(Action::Describe)).delete(on(Action::Delete)))
        .route("/v1/sessions/{id}/runs", cell(Route::Whole))
        .route("/v1/sessions/{id}/runs/stream", cell(Route::Stream))
        .route("/v1/sessions/{id}/resume", cell(Route::Resume))
        .route("/v1/sessions/{id}/abandon", post(on(Action::Abandon)))
        .route("/v1/sessions/{id}/fork", post(on(Action::Fork)))
        .route("/v1/sessions/{id}/files/{*path}", get(on(Action::GetFile)).put(on(Action::PutFile)))
        .route("/v1/prompt", get(on(Action::Prompt)))
        .route("/healthz", get(health))
        .route("/metrics", get(scrape))
        .route("/openapi.json", get(async || (JSON, crate::openapi::DOCUMENT.as_str())))
        .fallback(async || Refusal::NotFound)
        .method_not_allowed_fallback(async || Refusal::WrongMethod)
        .with_state(shared)
}

async fn health(State(shared): State<Arc<Shared>>) -> Result<impl IntoResponse, Refusal> {
    if *shared.phase.borrow() != Phase::Serving {
        return Err(Refusal::Draining);
    }
    if shared.store.as_ref().is_some_and(|store| !store.is_up()) {
        return Err(Refusal::StoreUnavailable);
    }
    Ok((JSON, "{\"status\":\"ok\"}\n"))
}

/// Tenants' names are for the operator alone.
async fn scrape(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Result<impl IntoResponse, Refusal> {
    let tenants = shared.tenants();
    let operator = tenants.options.metrics_token;
    let view = if operator.is_some() && request::token(&headers) == operator {
        View::Operator
    } else if tenants.is_anonymous() {
        tenants.identify(&headers).map(|_| View::Totals)?
    } else if operator.is_none() && !headers.contains_key(AUTHORIZATION) {
        View::Totals
    } else {
        View::Tenant(tenants.identify(&headers)?.tenant.clone())
    };
    let text = crate::sized(4096 * tenants.iter().count(), || metrics::render(shared, view));
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
