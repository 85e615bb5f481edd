//! The routes of sessions that run no cell.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use pysolate::State;
use serde_json::{Map, Value, json};

use crate::admission::Place;
use crate::refusal::Refusal;
use crate::request::{self, Upload};
use crate::sessions::{Key, Saved, Turn};
use crate::tenants::Tenant;
use crate::{Phase, Shared, sized};

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Create,
    Describe,
    Fork,
    Delete,
    GetFile,
    PutFile,
}

/// The parts of a route's path.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    pub id: String,
    path: String,
}

/// A file on its way out, which counts against its tenant's queue until the client has it.
struct Held(Arc<Vec<u8>>, #[expect(dead_code, reason = "it is only dropped")] Place);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub(crate) async fn answer(shared: Arc<Shared>, action: Action, named: Named, request: Request) -> Response {
    let (phase, identified) = (shared.phase.subscribe(), shared.tenants().identify(request.headers()));
    let outcome = async {
        let credential = identified?;
        let outcome = if *phase.borrow() != Phase::Serving {
            Err(Refusal::Draining)
        } else {
            tokio::select! {
                () = credential.revoked() => Err(Refusal::UnknownToken),
                outcome = act(&shared, &credential.tenant, action, named, request) => outcome,
            }
        };
        outcome.inspect_err(|refusal| credential.tenant.counters.refused(refusal))
    };
    outcome.await.inspect_err(|refusal| shared.metrics.total.refused(refusal)).into_response()
}

async fn act(
    shared: &Shared,
    tenant: &Tenant,
    action: Action,
    named: Named,
    request: Request,
) -> Result<Response, Refusal> {
    let (sessions, place, quota) = (shared.sessions()?, tenant.queue.join()?, *tenant.sessions.lock());
    let (key, path) = (Key::parse(&tenant.name, &named.id).ok_or(Refusal::NoSession), format!("/{}", named.path));
    let (max_body, patience) = {
        let options = &shared.tenants().options;
        (options.max_body, options.client_timeout)
    };
    request::refuse_compression(request.headers())?;
    match action {
        Action::Create | Action::Fork => {
            check_empty(
                &Upload::new(request.into_body(), max_body, Refusal::LargeBody)?.read_steadily(patience).await?,
            )?;
            let is_new = matches!(action, Action::Create);
            let state = if is_new { State::default() } else { sessions.latest(&key?).await?.state.clone() };
            let key = Key::random(&tenant.name);
            Ok(describe(StatusCode::CREATED, &key, &*sessions.create(key.clone(), state, quota).await?))
        }
        Action::Describe => {
            let key = key?;
            Ok(describe(StatusCode::OK, &key, &*sessions.latest(&key).await?))
        }
        Action::Delete => {
            Turn::take(sessions, key?).await?.delete().await.map(|()| StatusCode::NO_CONTENT.into_response())
        }
        Action::GetFile => {
            let contents = sessions.latest(&key?).await?.state.read_file(&tenant.runtime.tenant(), &path)?;
            // A program wrote it, so no browser may take it for a page.
            let headers = [
                (CONTENT_TYPE, "application/octet-stream"),
                (CONTENT_DISPOSITION, "attachment"),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            ];
            Ok((headers, Body::from(Bytes::from_owner(Held(contents, place)))).into_response())
        }
        Action::PutFile => {
            let (key, limit) = (key?, tenant.runtime.limits().disk);
            let contents = Upload::new(request.into_body(), limit, Refusal::LargeFile)?.read_steadily(patience).await?;
            let turn = Turn::take(sessions, key).await?;
            let before = turn.saved().await?;
            match sized(contents.len(), || before.state.with_file(&tenant.runtime.tenant(), &path, contents)) {
                Ok(state) => turn.commit(before, state, quota).await.map(|()| StatusCode::NO_CONTENT.into_response()),
                Err(error) => {
                    turn.release().await;
                    Err(error.into())
                }
            }
        }
    }
}

fn check_empty(body: &[u8]) -> Result<(), Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    if body.is_empty() || serde_json::from_slice::<Map<String, Value>>(body).is_ok_and(|keys| keys.is_empty()) {
        return Ok(());
    }
    Err(Refusal::BadRequest("a new session takes no options; send {} or no body".into()))
}

fn describe(status: StatusCode, key: &Key, saved: &Saved) -> Response {
    let (state, expires) = (&saved.state, saved.expires());
    let json = json!({ "id": key.id, "cells": state.cells(), "bytes": saved.bytes, "expires": expires, "files": state.files() });
    (status, [(CONTENT_TYPE, "application/json")], format!("{json}\n")).into_response()
}
