//! A tenant's routes that run nothing.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use pysolate::tool::ToolDef;
use pysolate::{FileEntry, Pending, SentEffect, State, Value};

use crate::admission::Place;
use crate::prompt::prompt;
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
    Abandon,
    Prompt,
}

impl Action {
    fn route(self) -> &'static str {
        match self {
            Self::Create => "POST /v1/sessions",
            Self::Describe => "GET /v1/sessions/{id}",
            Self::Fork => "POST /v1/sessions/{id}/fork",
            Self::Delete => "DELETE /v1/sessions/{id}",
            Self::GetFile => "GET /v1/sessions/{id}/files/{path}",
            Self::PutFile => "PUT /v1/sessions/{id}/files/{path}",
            Self::Abandon => "POST /v1/sessions/{id}/abandon",
            Self::Prompt => "GET /v1/prompt",
        }
    }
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
    let mut subject = shared.subject(action.route(), Some(&named.id));
    let tenant = identified.as_ref().ok().map(|credential| credential.tenant.clone());
    subject.tenant = tenant.as_ref().map(|tenant| tenant.name.clone());
    let outcome = match identified {
        Err(refusal) => Err(refusal),
        Ok(_) if *phase.borrow() != Phase::Serving => Err(Refusal::Draining),
        Ok(credential) => tokio::select! {
            () = credential.revoked() => Err(Refusal::UnknownToken),
            outcome = act(&shared, &credential.tenant, action, named, request) => outcome,
        },
    };
    outcome.inspect_err(|refusal| shared.refuse(&subject, tenant.as_deref(), refusal)).into_response()
}

async fn act(
    shared: &Shared,
    tenant: &Tenant,
    action: Action,
    named: Named,
    request: Request,
) -> Result<Response, Refusal> {
    let place = tenant.queue.join()?;
    if let Action::Prompt = action {
        return prompt(shared, tenant, request).await;
    }
    let (sessions, quota) = (shared.sessions()?, *tenant.sessions.lock());
    let (key, path) = (Key::parse(&tenant.name, &named.id).ok_or(Refusal::NoSession), format!("/{}", named.path));
    let (max_body, patience) = {
        let options = &shared.tenants().options;
        (options.max_body, options.client_timeout)
    };
    request::refuse_compression(request.headers())?;
    match action {
        Action::Create | Action::Fork => {
            let body = Upload::new(request.into_body(), max_body, Refusal::LargeBody)?.read_steadily(patience).await?;
            let is_new = matches!(action, Action::Create);
            let mut state = if is_new { State::default() } else { sessions.latest(&key?).await?.state.clone() };
            if let Some(tools) = sized(body.len() << 4, || client_tools(&body))? {
                tenant.runtime.tenant().admit_client_tools(&tools)?;
                state = state.with_client_tools(tools)?;
            }
            let key = Key::random(&tenant.name);
            describe(StatusCode::CREATED, &key, &*sessions.create(key.clone(), state, quota).await?)
        }
        Action::Describe | Action::Prompt => {
            let key = key?;
            describe(StatusCode::OK, &key, &*sessions.latest(&key).await?)
        }
        Action::Abandon => {
            let key = key?;
            let turn = Turn::take(sessions.clone(), key.clone()).await?;
            let before = turn.saved().await?;
            turn.commit(before.clone(), before.state.abandoned(), quota).await?;
            describe(StatusCode::OK, &key, &*sessions.latest(&key).await?)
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

/// The client tools that a body declares, if it does.
fn client_tools(body: &[u8]) -> Result<Option<Vec<ToolDef>>, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    match if body.is_empty() { Ok(Value::Dict(Vec::new())) } else { Value::from_json(body) } {
        Ok(Value::Dict(keys)) if keys.iter().all(|(key, _)| key.as_str() == Some("tools")) => {
            let declared = keys.first().map(|(_, tools)| tools).filter(|tools| **tools != Value::None);
            declared.map(pysolate_config::client_tools).transpose().map_err(|it| Refusal::BadRequest(it.to_string()))
        }
        _ => Err(Refusal::BadRequest(
            r#"a new session takes only client tools; send {"tools": [...]} or no body"#.into(),
        )),
    }
}

/// Its JSON keeps every number of an argument exact.
#[derive(serde::Serialize)]
struct Description<'a> {
    id: &'a str,
    cells: u64,
    bytes: u64,
    expires: u64,
    files: Vec<FileEntry>,
    pending: Vec<Pending>,
    interrupted: Vec<SentEffect>,
}

fn describe(status: StatusCode, Key { id, .. }: &Key, saved: &Saved) -> Result<Response, Refusal> {
    let (state, bytes, expires) = (&saved.state, saved.bytes, saved.expires());
    let (files, pending, interrupted) = (state.files(), state.pending()?, state.interrupted());
    let json =
        serde_json::to_string(&Description { id, cells: state.cells(), bytes, expires, files, pending, interrupted });
    Ok((status, [(CONTENT_TYPE, "application/json")], json.map_err(|_| Refusal::Internal)? + "\n").into_response())
}
