use std::fmt::Write;
use std::sync::{Arc, Mutex};

use pysolate::{Config, Plm};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Instrument, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::plm::shop::Shop;

/// Each of Pysolate's spans, with its parent and its first fields.
#[derive(Clone, Default)]
struct Spans(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Spans {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        if let Some(parent) = span.parent().filter(|_| span.name().starts_with("pysolate.")) {
            let mut line = format!("{} > {}", parent.name(), span.name());
            attributes
                .record(&mut |field: &Field, value: &dyn std::fmt::Debug| write!(line, " {field}={value:?}").unwrap());
            self.0.lock().unwrap().push(line);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_its_calls_and_their_requests_have_spans_that_hold_no_argument() {
    let spans = Spans::default();
    // With one subscriber, tracing lets whichever thread first reaches a span decide for all whether it is wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(spans.clone()));
    let run = Shop::open(Config::default()).1.run("put('private')\nwork('private')").plm(Plm::Static);
    let id = run.into_future().instrument(tracing::info_span!("caller")).await.unwrap().id;
    let mut spans = spans.0.lock().unwrap().clone();
    spans.sort();
    let expected = [
        &format!("caller > pysolate.run run_id={id:?} plm=Static"),
        "pysolate.call > pysolate.request tool=\"put\" kind=Call early=false",
        "pysolate.run > pysolate.call tool=\"put\" line=1",
        "pysolate.run > pysolate.call tool=\"work\" line=2",
        "pysolate.run > pysolate.request tool=\"work\" kind=Call early=true",
    ];
    assert_eq!(spans, expected);
}
