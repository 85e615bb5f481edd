//! The description, the metrics and the spans, each read by its format's own library.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::client::bearer;
use super::streaming::LINES;
use super::support::{A, B, Service, Site, TENANTS, eventually, serve};
use crate::cli::support::Running;

fn peer(script: &str, input: Value) -> Value {
    let mut command = Command::new(crate::peers::python());
    command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut running = Running::start(&mut command);
    running.send(input.to_string());
    running.finish().json()
}

fn samples(service: &Service, headers: &[&str]) -> Value {
    peer(include_str!("peers/metrics.py"), service.get("/metrics", headers).body.into())
}

#[test]
fn real_responses_match_the_description() {
    let overlay = "[[mounts]]\nhost = 'data'\nguest = '/data'\naccess = 'overlay'\n";
    let site = Site::new(&format!("{overlay}{TENANTS}rate = '1/d'\nlimits = {{ output = 1, source = 100 }}"));
    site.folder.write("data/old", "");
    let service = site.serve();
    let busy = "import sys\nopen('/data/new', 'w').write('x')\nprint([count(n * n) for n in range(3)])\n\
                print('e', file=sys.stderr)\nmail('..')";
    let stream = |headers| service.client().stream(A, headers).chunk(busy).chunk("").reply();
    let replies = [
        ("/v1/runs", 200, service.run(A, "{'a': [1, None]}")),
        ("/v1/runs", 200, service.run(A, busy)),
        ("/v1/runs", 200, service.run(B, "print('too long')")),
        ("/v1/runs", 429, service.run(B, "1")),
        ("/v1/runs", 413, service.run(B, &"#".repeat(101))),
        ("/v1/runs", 401, service.run("none", "1")),
        ("/v1/runs", 400, service.client().request("POST /v1/runs", &[&bearer(A)], "{}").reply()),
        ("/v1/runs/stream", 200, stream(&[])),
        ("/v1/runs/stream", 200, stream(&[LINES])),
        ("/v1/runs/stream", 200, stream(&["Accept: text/event-stream"])),
        ("/healthz", 200, service.get("/healthz", &[])),
        ("/metrics", 200, service.get("/metrics", &[])),
        ("/openapi.json", 200, service.get("/openapi.json", &[])),
    ];
    let responses = replies.each_ref().map(|(path, status, reply)| {
        assert_eq!(reply.status, *status, "{reply:?}");
        json!([path, status, reply.headers, reply.body])
    });
    let document = service.get("/openapi.json", &[]).json();
    assert_eq!(peer(include_str!("peers/described.py"), json!([document, responses])), replies.len());
}

#[test]
fn metrics_name_a_tenant_only_to_itself_and_to_the_operator() {
    let (site, service) = serve(TENANTS);
    for (token, code) in [(A, "mail('x')"), (A, "1 / 0"), (B, "1"), ("none", "1")] {
        service.run(token, code);
    }
    let totals = samples(&service, &[]);
    let names = [
        "runs_total,status=ok",
        "runs_total,status=error",
        "refusals_total,type=Unauthorized",
        "calls_total,served=direct",
        "physical_calls_total,fate=direct",
        "run_seconds_count",
        "active_runs",
    ];
    assert_eq!(names.map(|name| &totals[format!("pysolate_{name}")]), [2.0, 1.0, 1.0, 1.0, 1.0, 3.0, 0.0]);
    assert!(!totals.to_string().contains("tenant"), "{totals}");
    let own = samples(&service, &[&bearer(B)]);
    assert!(own.as_object().unwrap().keys().all(|name| name.contains(",tenant=b")), "{own}");
    assert_eq!(own["pysolate_runs_total,tenant=b,status=error"], 0.0);

    site.configure(&format!("{TENANTS}[service]\nmetrics_token = 'operator'"));
    service.reload();
    service.get("/metrics", &[]).refused(401, "Unauthorized");
    service.run("operator", "1").refused(401, "Unauthorized");
    let all = samples(&service, &[&bearer("operator")]);
    assert_eq!(["a", "b"].map(|name| &all[format!("pysolate_run_seconds_count,tenant={name}")]), [2.0, 1.0]);
}

#[test]
fn spans_reach_the_collector_within_the_callers_trace() {
    let (trace, parent) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    for (config, accept) in [("[service]\notlp = 'http://SHOP/'", "Accept: */*"), ("", LINES)] {
        let site = Site::new(&format!("{TENANTS}{config}"));
        let variable =
            config.is_empty().then(|| ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", site.shop.address)));
        let mut service = site.serve_with(site.command("0").envs(variable));
        let traceparent = format!("traceparent: 00-{trace}-{parent}-01");
        assert_eq!(
            service.client().stream(A, &[&traceparent, accept]).chunk("mail('private')").chunk("").reply().status,
            200
        );
        service.drain();
        service.exits_cleanly();
        assert!(site.shop.count("/v1/traces") > 0);

        let spans = peer(include_str!("peers/spans.py"), json!(*site.shop.traces.lock().unwrap()));
        let named = |name| spans.as_array().unwrap().iter().find(|span| span["name"] == name).expect(name);
        let [request, run, call] = ["POST /v1/runs/stream", "pysolate.run", "pysolate.call"].map(named);
        assert_eq!(
            [&request["parent"], &request["pysolate.tenant"], &request["service.name"]],
            [parent, "a", "pysolate"]
        );
        assert_eq!([&run["parent"], &call["parent"]], [&request["id"], &run["id"]]);
        assert_eq!(named("pysolate.request")["trace"], trace);
        assert!(!spans.to_string().contains("private") && !spans.to_string().contains(A), "{spans}");
    }
}

#[test]
fn a_collector_that_does_not_answer_holds_up_no_run() {
    let site = Site::new(TENANTS);
    let endpoint = format!("http://{}/hold/spans", site.shop.address);
    let variables = [("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
    let service = site.serve_with(site.command("0").envs(variables));
    service.run(A, "1").value();
    site.shop.wait_for("/hold/spans", 1);
    service.run(A, "1").value();
    eventually("the complaint", || service.log().contains("the OTLP collector takes no spans"));
}

#[test]
fn no_span_is_exported_if_the_exporter_is_none() {
    let site = Site::new(TENANTS);
    let endpoint = format!("http://{}", site.shop.address);
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), ("OTEL_TRACES_EXPORTER", "none")];
    let mut service = site.serve_with(site.command("0").envs(variables));
    service.run(A, "1").value();
    service.drain();
    service.exits_cleanly();
    assert_eq!(site.shop.count("/v1/traces"), 0);
}
