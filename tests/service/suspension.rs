//! Suspended cells in the service, across processes and through kills.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{Client, Reply, bearer};
use super::sessions::{ask, begin, cell, files, site};
use super::support::{A, B, Service, Site, eventually};

fn start() -> Site {
    site("sessions = 'store'", "")
}

fn create(service: &Service) -> String {
    let reply = ask(service, B, "POST /v1/sessions", r#"{"tools": [{"name": "ask", "description": "Ask me."}]}"#);
    format!("/v1/sessions/{}", reply.json()["id"].as_str().unwrap())
}

fn send(service: &Service, session: &str, waiting: &Value) -> Client {
    let body = json!({ "answers": { waiting["pending"][0]["id"].as_str().unwrap(): { "value": 7 } } }).to_string();
    service.client().request(&format!("POST {session}/resume"), &[&bearer(B)], &body)
}

/// Resumes as soon as a dead process's lease has run out.
fn resume(service: &Service, session: &str, waiting: &Value) -> Reply {
    let mut reply = None;
    eventually("the session", || !reply.insert(send(service, session, waiting).reply()).body.contains("SessionBusy"));
    reply.unwrap()
}

#[test]
fn a_suspended_cell_is_inspected_refuses_bad_requests_and_is_abandoned() {
    let site = start();
    let service = site.serve();
    let session = create(&service);
    let waiting = cell(&service, &session, "n = ask()").json();
    let id = waiting["pending"][0]["id"].as_str().unwrap();
    assert_eq!(ask(&service, B, &format!("GET {session}"), "").json()["pending"], waiting["pending"]);
    service.wait_for_load(B, 0, 0);
    begin(&service, B, &session, "1").reply().refused(409, "SessionSuspended");
    for (body, cause) in [
        (json!({ "answers": { id: { "approved": true } } }), id),
        (json!({ "answers": { "other": { "value": 1 } } }), "other"),
        (json!({ "answers": [] }), "no object"),
        (json!({ "code": "1" }), "answers"),
    ] {
        let reply = ask(&service, B, &format!("POST {session}/resume"), &body.to_string());
        assert!(reply.refused(400, "BadRequest").body.contains(cause), "{reply:?}");
    }
    let answer = json!({ "answers": { id: { "value": 1 } } }).to_string();
    ask(&service, A, &format!("POST {session}/resume"), &answer).refused(404, "NotFound");
    let clash = ask(&service, B, "POST /v1/sessions", r#"{"tools": [{"name": "mail"}]}"#);
    assert!(clash.refused(400, "BadRequest").body.contains("mail"));

    assert_eq!(ask(&service, B, &format!("POST {session}/abandon"), "").json()["pending"], json!([]));
    send(&service, &session, &waiting).reply().refused(409, "NotPending");
    assert_eq!(cell(&service, &session, "'n' in dir()").value(), false);
    let prompt = service.get(&format!("/v1/prompt?session={}", &session[13..]), &[&bearer(B)]).body;
    assert!(prompt.contains("Ask me.") && prompt.contains("is a cell"), "{prompt}");
}

#[test]
fn of_two_processes_that_get_one_answer_one_uses_it() {
    let site = start();
    let services = [site.serve(), site.serve()];
    let session = create(&services[0]);
    for round in 0..20 {
        let waiting = cell(&services[round % 2], &session, &format!("ask()\nmail('{round}.')")).json();
        let clients = services.each_ref().map(|service| send(service, &session, &waiting));
        let mut statuses = clients.map(|mut client| client.reply().status);
        statuses.sort_unstable();
        assert_eq!((statuses, site.shop.count(&format!("/mail/{round}."))), ([200, 409], 1));
    }
}

#[test]
fn a_kill_at_each_step_repeats_no_effect_and_hides_none() {
    // Each cell is killed at its `hold`, which is an effect, or else as it computes.
    let spin = "count('spinning')\nwhile True: pass";
    for (before, after, seen, told) in [
        ("mail('a')\nhold('h')", "", "/hold/h", json!([["mail", "done"], ["hold", "unknown"]])),
        ("mail('a')\nask()", "hold('h')", "/hold/h", json!([["hold", "unknown"]])),
        ("ask()", &*format!("mail('a')\n{spin}"), "/count/spinning", json!([["mail", "done"]])),
    ] {
        let site = start();
        let (first, second) = (site.serve_with(site.command("127.0.0.1:0").args(["--plm", "off"])), site.serve());
        let session = create(&first);
        let mut client = begin(&first, B, &session, &format!("n = 1\n{before}\n{after}"));
        let waiting = (!after.is_empty()).then(|| client.reply().json());
        let _resuming = waiting.as_ref().map(|waiting| send(&first, &session, waiting));
        site.shop.wait_for(seen, 1);
        first.process.signal(Signal::KILL);

        let next = waiting.map_or_else(|| cell(&second, &session, "1"), |it| resume(&second, &session, &it)).json();
        let effects = next["interrupted"].as_array().unwrap().iter().map(|it| json!([it["tool"], it["effect"]]));
        assert_eq!(effects.collect::<Value>(), told, "{next}");
        let later = cell(&second, &session, "'n' in dir()").json();
        assert_eq!((&later["value"], &later["interrupted"], site.shop.count("/mail")), (&json!(false), &json!([]), 1));
        eventually("the notes' removal", || !format!("{:?}", files(&site.folder.path("store"))).contains("note-"));
    }
}

#[test]
fn a_kill_at_any_moment_of_a_resume_sends_its_effect_at_most_once() {
    let site = start();
    let (survivor, mut victims) = (site.serve(), Vec::new());
    for round in 0..12_u64 {
        let (victim, session) = (site.serve(), create(&survivor));
        let waiting = cell(&victim, &session, &format!("ask()\nmail('{round}.')\nask()")).json();
        let _client = send(&victim, &session, &waiting);
        std::thread::sleep(std::time::Duration::from_micros(round * round * 100));
        victim.process.signal(Signal::KILL);
        victims.push((session, waiting));
    }
    for (round, (session, waiting)) in victims.iter().enumerate() {
        let reply = resume(&survivor, session, waiting);
        let (json, sent) = (reply.json(), site.shop.count(&format!("/mail/{round}.")));
        let is_told = json["interrupted"][0]["tool"] == "mail";
        assert!(
            sent == 1 && (reply.status == 409 || json["status"] == "suspended") || sent <= 1 && is_told,
            "{sent} {json}"
        );
    }
}

#[test]
fn a_process_that_was_taken_for_dead_sends_no_further_effect() {
    let site = start();
    let (stalled, other) = (site.serve(), site.serve());
    let session = create(&stalled);
    let mut client = begin(&stalled, B, &session, "hold('h')\nmail('late')");
    site.shop.wait_for("/hold/h", 1);
    stalled.process.signal(Signal::STOP);
    assert_eq!(cell(&other, &session, "1").json()["interrupted"][0]["tool"], "hold");
    site.shop.release("h");
    stalled.process.signal(Signal::CONT);
    assert_eq!((&client.reply().json()["kept"], site.shop.count("/mail")), (&json!(false), 0));
}

#[test]
fn the_example_client_drives_a_cell_through_an_approval() {
    let (site, examples) = (Site::new(""), concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/suspension"));
    site.folder
        .write("service.toml", std::fs::read(format!("{examples}/service.toml")).unwrap())
        .write("out/.keep", "");
    let service = site.serve();
    let mut client = Command::new("sh");
    client.args([
        "-c",
        "echo y | python3 \"$0\" \"$1\"",
        &format!("{examples}/client.py"),
        &format!("http://{}", service.address),
    ]);
    let output = client.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains("3 answers") && printed.ends_with("ok 1050\n"),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(site.folder.read("out/total.txt"), "1050");
}
