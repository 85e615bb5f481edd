//! Why a request gets no result.
//!
//! Invariant: a message gives the cause and the fix, and holds no token, no Host path and no tenant's name.

use std::time::Duration;

use axum::http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use pysolate::{Errno, MountError};
use pysolate_contract::format_size;
use serde_json::{Value, json};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{0}")]
    BadRequest(String),
    #[error("the request has no bearer token; send the header `Authorization: Bearer TOKEN`")]
    NoToken,
    #[error("this token is unknown or has been withdrawn; ask the service's operator for one")]
    UnknownToken,
    #[error(
        "a service without tenants takes no request from a web page or through another host name; \
         call it as localhost with no Origin header, or configure [tenants.NAME] with a token"
    )]
    WebPage,
    #[error("there is no such route; /openapi.json lists them")]
    NotFound,
    #[error("this route does not take this method; use the one in the Allow header")]
    WrongMethod,
    #[error("the body did not arrive within {0:?}; send it sooner, or raise client_timeout under [service]")]
    SlowBody(Duration),
    #[error("the body is larger than {}; send less, or raise max_body under [service]", format_size(*.0))]
    LargeBody(u64),
    #[error("the program is larger than {}; send less, or raise source in the tenant's limits", format_size(*.0))]
    LargeSource(u64),
    #[error("the tenant's queue is full; try again later, or raise its max_runs or max_queue")]
    QueueFull,
    #[error("the run did not get its turn within {0:?}; try again later, or raise the tenant's max_runs")]
    QueueTimeout(Duration),
    #[error("the tenant has started as many runs as its rate allows; try again later, or raise its rate")]
    RateLimited(Duration),
    #[error("Pysolate could not run the program; the service's standard error says why")]
    Internal,
    #[error("this process is stopping, and ran nothing of the request; send it again")]
    Draining,
    #[error("the store that holds the quotas cannot be reached, so no run may start; try again later")]
    StoreUnavailable,
    #[error("there is no such session, or it has expired; start one with POST /v1/sessions")]
    NoSession,
    #[error("the session is running another cell; wait for its result, or fork the session")]
    SessionBusy,
    #[error("the session has a suspended cell; resume it or abandon it first")]
    SessionSuspended,
    #[error("{0}")]
    NotPending(String),
    #[error("{0}")]
    SessionUnusable(String),
    #[error("{0}")]
    SessionQuota(String),
    #[error("the store that holds the sessions cannot be used; the service's standard error says why")]
    SessionsUnavailable,
    #[error("{1}")]
    File(Errno, String),
    #[error("the file is larger than {}; send less, or raise disk in the tenant's limits", format_size(*.0))]
    LargeFile(u64),
}

impl Refusal {
    /// Its status, and its `type` in JSON and in metrics.
    pub fn kind(&self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "BadRequest"),
            Self::NoToken | Self::UnknownToken => (StatusCode::UNAUTHORIZED, "Unauthorized"),
            Self::WebPage => (StatusCode::FORBIDDEN, "Forbidden"),
            Self::NotFound | Self::NoSession | Self::File(Errno::NoEntry, _) => (StatusCode::NOT_FOUND, "NotFound"),
            Self::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed"),
            Self::SlowBody(_) => (StatusCode::REQUEST_TIMEOUT, "RequestTimeout"),
            Self::LargeBody(_)
            | Self::LargeSource(_)
            | Self::LargeFile(_)
            | Self::File(Errno::InsufficientSpace, _) => (StatusCode::PAYLOAD_TOO_LARGE, "TooLarge"),
            Self::QueueFull => (StatusCode::TOO_MANY_REQUESTS, "QueueFull"),
            Self::QueueTimeout(_) => (StatusCode::TOO_MANY_REQUESTS, "QueueTimeout"),
            Self::RateLimited(_) => (StatusCode::TOO_MANY_REQUESTS, "RateLimited"),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "Internal"),
            Self::Draining => (StatusCode::SERVICE_UNAVAILABLE, "Draining"),
            Self::StoreUnavailable | Self::SessionsUnavailable => (StatusCode::SERVICE_UNAVAILABLE, "StoreUnavailable"),
            Self::File(..) => (StatusCode::BAD_REQUEST, "BadRequest"),
            Self::SessionBusy => (StatusCode::CONFLICT, "SessionBusy"),
            Self::SessionSuspended => (StatusCode::CONFLICT, "SessionSuspended"),
            Self::NotPending(_) => (StatusCode::CONFLICT, "NotPending"),
            Self::SessionUnusable(_) => (StatusCode::UNPROCESSABLE_ENTITY, "SessionUnusable"),
            Self::SessionQuota(_) => (StatusCode::TOO_MANY_REQUESTS, "SessionQuota"),
        }
    }

    pub fn to_json(&self) -> Value {
        json!({ "error": { "type": self.kind().1, "message": self.to_string() } })
    }
}

impl From<pysolate::Error> for Refusal {
    fn from(error: pysolate::Error) -> Self {
        match error {
            pysolate::Error::Inputs(_) | pysolate::Error::Answer(_) | pysolate::Error::Tool(_) => {
                Self::BadRequest(error.to_string())
            }
            pysolate::Error::NoSuchTool(name) => Self::BadRequest(format!(
                "the tenant has no tool {name:?}, and a request can only narrow its tools; leave it out"
            )),
            pysolate::Error::Suspended => Self::SessionSuspended,
            pysolate::Error::NotPending(problem) => Self::NotPending(problem.to_string()),
            pysolate::Error::Session(_) | pysolate::Error::Mount(MountError::Hidden { .. }) => {
                Self::SessionUnusable(error.to_string())
            }
            pysolate::Error::NotSetUp(_) => Self::SessionUnusable(error.to_string()),
            pysolate::Error::File { errno, problem } => Self::File(errno, problem.to_string()),
            _ => {
                crate::log(error);
                Self::Internal
            }
        }
    }
}

impl From<object_store::Error> for Refusal {
    fn from(error: object_store::Error) -> Self {
        crate::log(format_args!("the store of sessions failed: {error}"));
        Self::SessionsUnavailable
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // The request's body may be unread, and then the connection cannot carry another.
        let headers = [(CONTENT_TYPE, "application/json"), (CONNECTION, "close")];
        let mut response = (self.kind().0, headers, format!("{}\n", self.to_json())).into_response();
        let (name, value) = match (&self, response.status().as_u16()) {
            (Self::RateLimited(wait), _) => (RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).max(1).into()),
            (Self::SessionBusy, _) | (_, 429 | 503) => (RETRY_AFTER, HeaderValue::from_static("1")),
            (_, 401) => (WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => return response,
        };
        response.headers_mut().insert(name, value);
        response
    }
}
