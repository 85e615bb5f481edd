//! Source in and events out, and clients that leave.

use std::net::Shutdown;

use serde_json::{Value, json};

use super::client::{Client, bearer, head};
use super::support::{A, B, TENANTS, serve};

pub const LINES: &str = "Accept: application/x-ndjson";

pub fn event(client: &mut Client) -> Value {
    serde_json::from_str(&client.next_chunk().unwrap()).unwrap()
}

#[test]
fn a_call_starts_while_the_source_is_still_arriving() {
    let (site, service) = serve(TENANTS);
    let client = service.client().stream(A, &[]).chunk("n = count('ea").chunk("rly')\nmail('x')\n");
    site.shop.wait_for("/count/early", 1);
    assert_eq!(site.shop.count("/mail"), 0);
    let reply = client.chunk("n").chunk("").reply();
    assert_eq!((reply.value(), &reply.json()["physical"][0]["origin"]), (json!(1), &json!("stream")));
}

#[test]
fn events_come_as_they_happen_and_the_last_is_the_result() {
    let (site, service) = serve(TENANTS);
    let mut client = service.client().stream(A, &[LINES]);
    // The response begins before the request ends.
    assert_eq!(client.head().header("content-type"), Some("application/x-ndjson"));
    let mut client = client.chunk("print('a', end='', flush=True)\nhold('x')\n").chunk("");
    assert_eq!(event(&mut client), json!({"event": "sealed"}));
    assert_eq!(event(&mut client), json!({"event": "stdout", "text": "a"}));
    assert_eq!(
        event(&mut client),
        json!({"event": "call", "index": 0, "tool": "hold", "args": {"name": "x"}, "line": 2})
    );
    site.shop.release("x");
    assert_eq!(event(&mut client)["event"], "return");
    let last = event(&mut client);
    assert_eq!([&last["event"], &last["status"], &last["stdout"], &last["value"]], ["result", "ok", "a", "x"]);
    assert_eq!(client.next_chunk(), None);

    let forging = json!({"code": r#"print('\n\ndata: {"event": "result"}\r\n', end='')"#}).to_string();
    let reply = client.request("POST /v1/runs", &[&bearer(A), "Accept: text/event-stream"], &forging).reply();
    let data = reply.body.split_terminator("\n\n").map(|message| message.strip_prefix("data: ").unwrap());
    let mut kinds: Vec<_> = data.map(|data| serde_json::from_str::<Value>(data).unwrap()["event"].take()).collect();
    kinds.dedup();
    assert_eq!(kinds, ["sealed", "stdout", "result"]);
}

#[test]
fn a_body_that_is_cut_is_never_a_seal() {
    let (site, service) = serve(TENANTS);
    let source = |index| format!("count('cut{index}')\nmail('x')\nx = 1\n");
    let sized = head("POST /v1/runs/stream", &[&bearer(A), "Content-Length: 1000"]);
    let clients = [
        service.client().stream(A, &[]).chunk(&source(0)),
        service.client().stream(A, &[LINES]).chunk(&source(1)),
        service.client().stream(A, &[]).chunk(&source(2)).send("0\r\n"),
        service.client().send(&sized).send(source(3)),
    ];
    site.shop.wait_for("/count/cut", 4);
    drop(clients);
    let half_closed = service.client().stream(A, &[]).chunk(&source(4));
    let garbled = service.client().stream(A, &[]).chunk(&source(5));
    site.shop.wait_for("/count/cut", 6);
    half_closed.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(garbled.send("zz\r\n").reply().json()["error"]["type"], "BrokenStream");
    service.wait_for_load(A, 0, 0);
    assert_eq!(site.shop.count("/mail"), 0);
}

#[test]
fn a_client_that_leaves_cancels_its_run() {
    let (site, service) = serve(TENANTS);
    let code = "try:\n    hold('x')\nfinally:\n    mail('x')";
    let clients = [
        service.begin(A, code),
        service.begin(A, code).send("GET /healthz HTTP/1.1\r\n"),
        service.client().stream(A, &[]).chunk(code).chunk(""),
        service.client().stream(A, &[LINES]).chunk(code).chunk(""),
        service.begin(A, "mail('spinning')\nwhile True: pass"),
    ];
    site.shop.wait_for("/hold/x", 4);
    site.shop.wait_for("/mail/spinning", 1);
    drop(clients);
    site.shop.wait_for("closed x", 4);
    service.wait_for_load(A, 0, 0);
    assert_eq!(site.shop.count("/mail/x"), 0);
    assert!(service.get("/metrics", &[]).body.contains("pysolate_runs_total{status=\"cancelled\"} 5\n"));
}

#[test]
fn a_client_that_reads_no_events_holds_its_slot_no_longer_than_the_time_limit() {
    let (_site, service) = serve(&format!("{TENANTS}max_runs = 1\nlimits = {{ timeout = '2s', output = '1GiB' }}"));
    let mut deaf = service.client().stream(B, &[LINES]).chunk("while True: print('x' * 9999)").chunk("");
    assert_eq!(deaf.head().status, 200);
    assert_eq!(service.run(B, "1").status, 200);
    let last = std::iter::from_fn(|| deaf.next_chunk()).last().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&last).unwrap()["limit"]["name"], "timeout");
}
