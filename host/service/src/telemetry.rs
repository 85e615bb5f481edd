//! Exports spans over OTLP/HTTP.
//!
//! Invariant: with no collector named there is no subscriber, so a span costs one comparison. A collector that is
//! slow or gone costs spans, and never holds up a run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, Request, Response, Uri};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::TokioExecutor;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_http::{HeaderExtractor, HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::runtime::Handle;
use tracing::field::Empty;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::log::Subject;
use crate::{Error, log};

const PATH: &str = "/v1/traces";
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 1 << 20;

pub(crate) struct Telemetry(SdkTracerProvider);

impl Telemetry {
    /// Starts exporting, if the configuration or the environment names a collector.
    pub fn start(configured: Option<&str>) -> Result<Option<Self>, Error> {
        let Some(endpoint) = endpoint(configured) else { return Ok(None) };
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::Setting(format!("spans cannot be exported: {cause}; check otlp under [service], and OTEL_*"))
        };
        let uri = endpoint.parse::<Uri>().ok();
        let sender: Sender = match uri.as_ref().and_then(Uri::scheme_str) {
            Some("http") => {
                let client = Client::builder(TokioExecutor::new()).build_http();
                Box::new(move |request| client.request(request))
            }
            Some("https") => {
                #[allow(deprecated, reason = "the other way needs ring named, which rustls deprecates too")]
                let tls = HttpsConnectorBuilder::new().with_native_roots().map_err(|error| unusable(&error))?;
                let client = Client::builder(TokioExecutor::new()).build(tls.https_only().enable_http1().build());
                Box::new(move |request| client.request(request))
            }
            _ => return Err(unusable(&"the collector's address is not a URL like http://127.0.0.1:4318")),
        };
        let collector = Collector { sender, executor: Handle::current(), failing: AtomicBool::new(false) };
        let exporter = SpanExporter::builder().with_http().with_http_client(collector);
        let exporter = exporter.with_protocol(Protocol::HttpBinary).with_endpoint(endpoint).build();
        let mut resource = Resource::builder().build();
        if resource.get(&"service.name".into()).is_none_or(|name| name.as_str().starts_with("unknown_service")) {
            resource = Resource::builder().with_service_name("pysolate").build();
        }
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter.map_err(|error| unusable(&error))?)
            .with_resource(resource)
            .build();
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("pysolate"));
        let subscriber = tracing_subscriber::registry()
            .with(layer.with_location(false).with_threads(false).with_target(false))
            .with(Targets::new().with_target("pysolate", Level::DEBUG));
        tracing::subscriber::set_global_default(subscriber).map_err(|error| unusable(&error))?;
        Ok(Some(Self(provider)))
    }

    /// Sends the spans that are still waiting, for a few seconds at most.
    pub async fn flush(self) {
        let _ = tokio::task::spawn_blocking(move || self.0.shutdown()).await;
    }
}

fn endpoint(configured: Option<&str>) -> Option<String> {
    let variable = |name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("true"));
    let has_otlp = |exporters: String| exporters.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp"));
    if is_disabled || !variable("OTEL_TRACES_EXPORTER").is_none_or(has_otlp) {
        return None;
    }
    let under = |base: &str| format!("{}{PATH}", base.trim_end_matches('/').trim_end_matches(PATH));
    (configured.map(under))
        .or_else(|| variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        .or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT").as_deref().map(under))
}

/// The span of a request for a run, within the trace that its `traceparent` names.
pub(crate) fn span(Subject { id, route, .. }: &Subject, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!(
        "request",
        otel.name = route,
        otel.kind = "server",
        http.request.method = "POST",
        http.route = route.trim_start_matches("POST "),
        pysolate.run_id = id,
        http.response.status_code = Empty,
        pysolate.tenant = Empty,
    );
    if !span.is_disabled() {
        let _ = span.set_parent(TraceContextPropagator::new().extract(&HeaderExtractor(headers)));
    }
    span
}

type Sender = Box<dyn Fn(Request<Full<Bytes>>) -> ResponseFuture + Send + Sync>;

/// The exporter has a thread of its own, so its requests are handed to the service's executor.
struct Collector {
    sender: Sender,
    executor: Handle,
    failing: AtomicBool,
}

#[async_trait::async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let response = (self.sender)(request.map(Full::new));
        let exchange = async {
            let (head, body) = response.await?.into_parts();
            Ok::<_, HttpError>(Response::from_parts(
                head,
                Limited::new(body, LARGEST_REPLY).collect().await?.to_bytes(),
            ))
        };
        let outcome = self.executor.spawn(async { tokio::time::timeout(PATIENCE, exchange).await? }).await?;
        let problem = match &outcome {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("it answered {}", response.status())),
            Err(error) => Some(error.to_string()),
        };
        if let (false, Some(problem)) = (self.failing.swap(problem.is_some(), Ordering::Relaxed), problem) {
            log(format_args!(
                "the OTLP collector takes no spans: {problem}; check that it is up, and speaks OTLP/HTTP"
            ));
        }
        outcome
    }
}

impl std::fmt::Debug for Collector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Collector").finish_non_exhaustive()
    }
}
