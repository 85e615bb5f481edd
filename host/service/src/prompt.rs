//! What a model is to be told of one tenant's tools, folders and limits.

use axum::extract::Request;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use pysolate::Kept;

use crate::refusal::Refusal;
use crate::request::Options;
use crate::sessions::Key;
use crate::tenants::Tenant;
use crate::{Shared, sized};

/// The query narrows it as it does a run, and may name a session, whose client tools it then has.
pub(crate) async fn prompt(shared: &Shared, tenant: &Tenant, request: Request) -> Result<Response, Refusal> {
    let mut options = Options::from_head(&request.into_parts().0, &["tools", "limits", "session"])?;
    let state = match options.session.take() {
        Some(id) => Some(shared.sessions()?.latest(&Key::parse(&tenant.name, &id).ok_or(Refusal::NoSession)?).await?),
        None => None,
    };
    let mut config = shared.tenants().config_of(tenant).cloned().ok_or(Refusal::UnknownToken)?;
    let narrowed =
        tenant.runtime.tenant().narrowed(options.tools.as_deref(), state.as_ref().map(|saved| &saved.state))?;
    (config.tools, config.limits) =
        (narrowed.broker.tools().iter().cloned().collect(), options.limits(&narrowed.limits)?);
    let kept = if state.is_some() { Kept::Session } else { Kept::Nothing };
    let text = sized(config.tools.len() << 12, || pysolate::stubs_for(&config, kept))?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], text).into_response())
}
