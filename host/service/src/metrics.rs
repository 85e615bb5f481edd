//! Counts what the service does, for Prometheus.
//!
//! Invariant: a label's value is a tenant's or its tool's name, or a word from a fixed list, never anything that a client chose.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use pysolate::{RunResult, Status};
use pysolate_contract::Toolset;
use serde::Serialize;

use crate::Shared;
use crate::refusal::Refusal;
use crate::tenants::Tenant;

const SECONDS: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0];

/// The process's own figures.
#[derive(Default)]
pub(crate) struct Metrics {
    /// All tenants together, with the requests that named none.
    pub total: Counters,
    pub connections: Gauge,
    reloads: Family<[(&'static str, &'static str); 1], Counter>,
}

/// The figures that are kept for each tenant.
pub(crate) struct Counters {
    runs: Tally,
    refusals: Tally,
    calls: Tally,
    physical: Tally,
    run_seconds: Histogram,
    queue_seconds: Histogram,
    /// For each of its own tools that has been called, and under one name for all of its clients'.
    tools: parking_lot::Mutex<BTreeMap<String, Arc<ToolCounters>>>,
}

struct ToolCounters {
    calls: Tally,
    requests: Tally,
    request_seconds: Histogram,
}

/// A count for each value of one label.
#[derive(Default)]
struct Tally(parking_lot::Mutex<BTreeMap<String, Counter>>);

/// Whose figures a scrape shows.
pub(crate) enum View {
    /// The sums, with no tenant's name.
    Totals,
    Tenant(Arc<Tenant>),
    /// Every tenant's.
    Operator,
}

impl Metrics {
    pub fn reloaded(&self, succeeded: bool) {
        self.reloads.get_or_create(&[("outcome", if succeeded { "ok" } else { "failed" })]).inc();
    }
}

impl Default for Counters {
    fn default() -> Self {
        let [runs, refusals, calls, physical] = Default::default();
        let [run_seconds, queue_seconds] = [SECONDS; 2].map(Histogram::new);
        let counters = Self { runs, refusals, calls, physical, run_seconds, queue_seconds, tools: Default::default() };
        // A rate needs a sample from before the first run.
        for status in [Status::Ok, Status::Error, Status::Limit, Status::Cancelled, Status::Suspended] {
            counters.runs.add(status, 0);
        }
        counters
    }
}

impl Counters {
    pub fn ran(&self, result: &RunResult) {
        self.runs.add(result.status, 1);
        self.run_seconds.observe(result.elapsed_ms / 1000.0);
        result.calls.iter().filter(|call| call.has_just_ended).for_each(|call| self.calls.add(call.served, 1));
        result.physical.iter().for_each(|work| self.physical.add(work.fate, 1));
    }

    pub fn used_tools(&self, result: &RunResult, own: &Toolset) {
        let of = |tool: &str| {
            let new = || ToolCounters {
                calls: Tally::default(),
                requests: Tally::default(),
                request_seconds: Histogram::new(SECONDS),
            };
            self.tools
                .lock()
                .entry(own.find(tool).map_or("(client)", |_| tool).into())
                .or_insert_with(|| new().into())
                .clone()
        };
        for call in result.calls.iter().filter(|call| call.has_just_ended) {
            of(&call.tool).calls.add(if call.error.is_some() { "error" } else { "ok" }, 1);
        }
        for request in &result.physical {
            let counters = of(&request.tool);
            counters.requests.add(request.fate, 1);
            if own.find(&request.tool).is_some() {
                counters.request_seconds.observe((request.end_ms - request.start_ms) / 1000.0);
            }
        }
    }

    pub fn abandoned(&self) {
        self.runs.add(Status::Cancelled, 1);
    }

    pub fn refused(&self, refusal: &Refusal) {
        self.refusals.add(refusal.kind().1, 1);
    }

    pub fn waited(&self, time: Duration) {
        self.queue_seconds.observe(time.as_secs_f64());
    }
}

impl Tally {
    /// The label is the word that JSON has for `value`.
    fn add(&self, value: impl Serialize, count: u64) {
        if let Ok(serde_json::Value::String(word)) = serde_json::to_value(value) {
            self.0.lock().entry(word).or_default().inc_by(count);
        }
    }
}

pub(crate) fn render(shared: Arc<Shared>, view: View) -> String {
    let (mut registry, mut output) = (Registry::with_prefix("pysolate"), String::new());
    if !matches!(view, View::Tenant(_)) {
        registry.register("connections", "Open connections", shared.metrics.connections.clone());
        registry.register(
            "guests",
            "Guests, with scouts and those kept for suspended cells",
            ConstGauge::new(shared.engine.images().engine().guests() as i64),
        );
        registry.register("reloads", "Reloads of the configuration", shared.metrics.reloads.clone());
        registry.register(
            "log_lines_dropped",
            "Lines that a slow reader had no room for",
            ConstCounter::new(crate::log::dropped()),
        );
        if let Some(store) = &shared.store {
            let is_up = ConstGauge::new(i64::from(store.is_up()));
            registry.register("store_up", "Whether the quota store is in use", is_up);
        }
    }
    registry.register_collector(Box::new(Scrape { shared, view }));
    // Writing to a string cannot fail.
    let _ = text::encode(&mut output, &registry);
    output
}

struct Scrape {
    shared: Arc<Shared>,
    view: View,
}

/// The labels, counters, and running and waiting requests of a tenant, or of all together.
type Row<'a> = (Vec<(&'a str, &'a str)>, &'a Counters, [u64; 2]);

impl Scrape {
    fn rows<'a>(&'a self, tenants: &'a [Arc<Tenant>]) -> Vec<Row<'a>> {
        let row = |tenant: &'a Arc<Tenant>| (vec![("tenant", &*tenant.name)], &tenant.counters, tenant.queue.load());
        match &self.view {
            View::Tenant(tenant) => vec![row(tenant)],
            View::Operator => tenants.iter().map(row).collect(),
            View::Totals => {
                let loads = tenants.iter().map(|tenant| tenant.queue.load());
                let load = loads.fold([0, 0], |sum, load| [sum[0] + load[0], sum[1] + load[1]]);
                vec![(Vec::new(), &self.shared.metrics.total, load)]
            }
        }
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        type Pick<T> = fn(&Counters) -> &T;
        let tenants: Vec<_> = self.shared.tenants().iter().cloned().collect();
        let rows = self.rows(&tenants);

        let counts: [(_, _, _, Pick<Tally>); 4] = [
            ("runs", "Runs that have ended.", "status", |counters| &counters.runs),
            ("refusals", "Requests that got no result.", "type", |counters| &counters.refusals),
            ("calls", "Logical tool calls.", "served", |counters| &counters.calls),
            ("physical_calls", "Requests that reached a tool.", "fate", |counters| &counters.physical),
        ];
        for (name, help, label, pick) in counts {
            tallies(
                &mut encoder,
                [name, help, label],
                rows.iter().map(|(labels, counters, _)| (labels, pick(counters))),
            )?;
        }
        let gauges = [("active_runs", "Runs under way."), ("queued_runs", "Requests that hold a place and no slot.")];
        for (index, (name, help)) in gauges.into_iter().enumerate() {
            let gauges = rows.iter().map(|(labels, _, load)| (labels, ConstGauge::new(load[index] as i64)));
            family(&mut encoder, name, help, MetricType::Gauge, gauges)?;
        }
        let histograms: [(_, _, Pick<Histogram>); 2] = [
            ("run_seconds", "How long runs took.", |counters| &counters.run_seconds),
            ("queue_seconds", "How long runs waited for their turn.", |counters| &counters.queue_seconds),
        ];
        for (name, help, pick) in histograms {
            let histograms = rows.iter().map(|(labels, counters, _)| (labels, pick(counters).clone()));
            family(&mut encoder, name, help, MetricType::Histogram, histograms)?;
        }
        self.encode_tools(&mut encoder, &tenants)
    }
}

impl Scrape {
    /// Tools' names are for their tenant and the operator alone.
    fn encode_tools(&self, encoder: &mut DescriptorEncoder, tenants: &[Arc<Tenant>]) -> fmt::Result {
        let shown = match &self.view {
            View::Tenant(tenant) => std::slice::from_ref(tenant),
            View::Totals if !self.shared.tenants().is_anonymous() => &[],
            _ => tenants,
        };
        let tools: Vec<_> = shown.iter().map(|tenant| (&*tenant.name, tenant.counters.tools.lock().clone())).collect();
        let rows = tools.iter().flat_map(|(tenant, tools)| {
            let tenant = Some(("tenant", *tenant)).filter(|_| !matches!(self.view, View::Totals));
            tools
                .iter()
                .map(move |(tool, counters)| (Vec::from_iter(tenant.into_iter().chain([("tool", &**tool)])), counters))
        });
        let rows: Vec<_> = rows.collect();
        let calls = rows.iter().map(|(labels, counters)| (labels, &counters.calls));
        tallies(encoder, ["tool_calls", "Logical calls of each tool.", "outcome"], calls)?;
        let requests = rows.iter().map(|(labels, counters)| (labels, &counters.requests));
        tallies(encoder, ["tool_requests", "Requests that reached each tool.", "fate"], requests)?;
        let times = rows.iter().map(|(labels, counters)| (labels, counters.request_seconds.clone()));
        family(encoder, "tool_request_seconds", "How long those took.", MetricType::Histogram, times)
    }
}

fn tallies<'a>(
    encoder: &mut DescriptorEncoder,
    [name, help, label]: [&str; 3],
    members: impl Iterator<Item = (&'a Vec<(&'a str, &'a str)>, &'a Tally)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
    for (labels, tally) in members {
        let counts = tally.0.lock().clone();
        for (value, count) in &counts {
            count.encode(family.encode_family(&[labels, &[(label, &**value)][..]].concat())?)?;
        }
    }
    Ok(())
}

fn family<'a>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    kind: MetricType,
    members: impl Iterator<Item = (&'a Vec<(&'a str, &'a str)>, impl EncodeMetric)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, kind)?;
    for (labels, metric) in members {
        if labels.is_empty() {
            return metric.encode(family);
        }
        metric.encode(family.encode_family(labels)?)?;
    }
    Ok(())
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrape").finish_non_exhaustive()
    }
}
