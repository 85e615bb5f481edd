//! A request's own secrets, tools and limits, the tenant's prompt, and what the operator sees.

use serde_json::{Value, json};

use super::client::{Reply, bearer};
use super::sessions::{ask, files};
use super::support::{A, B, Service, Site, TENANTS, eventually, serve};
use crate::cli::support::Running;

const ME: &str = "request_secrets = ['USER_TOKEN']\n[tools.me]\nhttp = 'GET http://SHOP/whoami'\n\
    headers = { Authorization = 'Bearer ${USER_TOKEN}' }\neffect = 'silent-read'\ntemporal = 'immutable'\nshare = 'tenant'\n\
    [tools.echo]\nhttp = 'GET http://SHOP/echo/{text}'\n";
const TENANT: &str = "[service]\nsessions = 'store'\n[tenants.b]\ntoken = 'token-b'\ntools = ['*']\n";

fn run(service: &Service, body: Value) -> Reply {
    ask(service, B, "POST /v1/runs", &body.to_string())
}

#[test]
fn a_requests_secret_is_its_own_and_is_neither_shown_nor_stored() {
    let site = Site::new(&format!("{TENANT}{ME}"));
    let service = site.serve_with(site.command("127.0.0.1:0").env("USER_TOKEN", "of-the-operator"));
    let as_user = |token: &str, code: &str| run(&service, json!({ "code": code, "secrets": { "USER_TOKEN": token } }));
    for token in ["first-user", "second-user", "first-user"] {
        assert_eq!(as_user(token, "me()[::-1]").value(), format!("Bearer {token}"));
    }
    assert_eq!(site.shop.count("/whoami"), 2);
    assert_eq!(as_user("first-user", "echo('first' + '-user')").value(), "[redacted]");
    assert!(service.run(B, "me()").json()["error"]["message"].as_str().unwrap().contains("did not supply"));
    let streamed = service
        .client()
        .request(
            "POST /v1/runs/stream",
            &[&bearer(B), r#"Pysolate-Secrets: {"USER_TOKEN": "third-user"}"#],
            "me()[::-1]",
        )
        .reply();
    assert_eq!(streamed.value(), "Bearer third-user");
    for secrets in
        [json!({ "SHOP_TOKEN": "first-user" }), json!({ "USER_TOKEN": "first-user\r\nHost: x" }), json!("first-user")]
    {
        let reply = run(&service, json!({ "code": "1", "secrets": secrets }));
        assert!(!reply.refused(400, "BadRequest").body.contains("first-user"), "{reply:?}");
    }

    let session = ask(&service, B, "POST /v1/sessions", r#"{"tools": [{"name": "ask"}]}"#).json();
    let path = format!("POST /v1/sessions/{}", session["id"].as_str().unwrap());
    let body = json!({ "code": "ask()\nme()[::-1][-9:-5]", "secrets": { "USER_TOKEN": "early-user" } });
    let waiting = ask(&service, B, &format!("{path}/runs"), &body.to_string()).json();
    let stored: Vec<u8> = files(&site.folder.path("store")).iter().flat_map(std::fs::read).flatten().collect();
    let answers = json!({ waiting["pending"][0]["id"].as_str().unwrap(): { "value": 1 } });
    let body = json!({ "answers": answers, "secrets": { "USER_TOKEN": "late-user" } });
    assert_eq!(ask(&service, B, &format!("{path}/resume"), &body.to_string()).value(), "late");
    assert!(!String::from_utf8_lossy(&stored).contains("early-user") && !service.log().contains("-user"));
}

#[test]
fn a_request_secret_cannot_stand_where_it_would_widen_a_tool() {
    for (table, cause) in [
        ("[tools.t]\nhttp = 'GET http://${USER_TOKEN}.example.com/'", "choose the server"),
        ("[tools.t]\nhttp = 'GET http://SHOP/${USER_TOKEN}/a'", "choose the server or the path"),
        ("[mcp.t]\ncommand = ['server', '${USER_TOKEN}']", "USER_TOKEN is a request secret"),
        ("[mcp.t]\nurl = 'http://SHOP/mcp?key=${USER_TOKEN}'", "keep request secrets to headers"),
    ] {
        let site = Site::new(&format!("{TENANT}request_secrets = ['USER_TOKEN']\n{table}"));
        Running::start(site.command("127.0.0.1:0").env("USER_TOKEN", "set")).finish().fails(125, &[cause]);
    }
}

#[test]
fn a_request_narrows_its_tools_and_limits_and_never_widens_them() {
    let (_site, service) = serve(&TENANTS.replacen("['*']", "['count']", 1));
    let listed = "[name for name in ('count', 'mail', 'port') if name in dir(__import__('__main__'))]";
    assert_eq!(run(&service, json!({ "code": listed, "tools": ["port"] })).value(), json!(["port"]));
    assert_eq!(run(&service, json!({ "code": listed, "tools": [] })).value(), json!([]));
    assert_eq!(
        run(&service, json!({ "code": "port(), port()", "limits": { "calls": 1 } })).json()["limit"]["name"],
        "calls"
    );
    ask(&service, A, "POST /v1/runs", r#"{"code": "1", "tools": ["mail"]}"#).refused(400, "BadRequest");
    for limits in [json!({ "timeout": "11m" }), json!({ "calls": 1001 }), json!({ "cals": 1 })] {
        run(&service, json!({ "code": "1", "limits": limits })).refused(400, "BadRequest");
    }

    // A resumption does not undo it.
    let session = ask(&service, B, "POST /v1/sessions", r#"{"tools": [{"name": "ask"}]}"#).json();
    let path = format!("POST /v1/sessions/{}", session["id"].as_str().unwrap());
    let body = json!({ "code": format!("ask()\nprint({listed})\nport(), port()"), "tools": ["port"], "limits": { "calls": 2 } });
    let waiting = ask(&service, B, &format!("{path}/runs"), &body.to_string()).json();
    let body = json!({ "answers": { waiting["pending"][0]["id"].as_str().unwrap(): { "value": 1 } } });
    let last = ask(&service, B, &format!("{path}/resume"), &body.to_string()).json();
    assert_eq!((&last["stdout"], &last["limit"]["name"]), (&json!("['port']\n"), &json!("calls")));
}

#[test]
fn the_prompt_is_the_tenants_own() {
    let own = "limits = { calls = 7 }\nmounts = [{ host = 'data', guest = '/mine' }]\n";
    let site = Site::new(&(TENANTS.replacen("['*']", "['count']", 1).replace("token-a", "${A}") + own));
    site.folder.write("data/f", "");
    let service = site.serve_with(site.command("127.0.0.1:0").env("A", A));
    let [a, b] = [A, B].map(|token| service.get("/v1/prompt", &[&bearer(token)]).body);
    assert!(a.contains("def count") && !a.contains("def mail") && !a.contains("/mine"), "{a}");
    assert!(b.contains("def mail") && b.contains("/mine (read-only)") && b.contains("7 tool calls"), "{b}");
    assert!(!service.get("/v1/prompt?tools=port", &[&bearer(B)]).body.contains("def mail"));
    service.get("/v1/prompt", &[]).refused(401, "Unauthorized");
    let tools = |name| {
        Running::start(&mut site.folder.command(&format!("tools --config service.toml --tenant {name}"))).finish()
    };
    tools("b").prints(&b);
    tools("c").fails(125, &["no tenant \"c\""]);
}

#[test]
fn each_run_refusal_and_effect_has_a_line_with_none_of_the_programs_data() {
    let (site, service) = serve(TENANTS);
    let ran = service.run(B, "count('private'), mail('private')");
    let id = ran.header("pysolate-run-id").unwrap();
    assert_eq!(ran.json()["id"], id);
    let refused = service.run("private", "1");
    let leaving = service.begin(A, "hold('private')");
    site.shop.wait_for("/hold/", 1);
    drop(leaving);
    eventually("five lines", || service.log().lines().filter(|line| line.starts_with('{')).count() == 5);

    let lines: Vec<Value> = service.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let has =
        |fields: Value| lines.iter().any(|line| fields.as_object().unwrap().iter().all(|(key, it)| line[key] == *it));
    assert!(has(json!({ "event": "run", "id": id, "tenant": "b", "status": "ok", "calls": 2 })), "{lines:?}");
    assert!(has(json!({ "event": "effect", "id": id, "tool": "mail", "effect": "done" })));
    assert!(has(json!({ "event": "refusal", "id": refused.header("pysolate-run-id"), "type": "Unauthorized" })));
    assert!(has(json!({ "event": "run", "tenant": "a", "status": "cancelled" })));
    assert!(
        has(json!({ "event": "effect", "tenant": "a", "effect": "unknown" })) && !service.log().contains("private")
    );

    let metrics = |headers: &[&str]| service.get("/metrics", headers).body;
    let own = metrics(&[&bearer(B)]);
    assert!(own.contains(r#"pysolate_tool_calls_total{tenant="b",tool="mail",outcome="ok"} 1"#), "{own}");
    assert!(own.contains(r#"pysolate_tool_request_seconds_count{tenant="b",tool="count"} 1"#));
    assert!(!metrics(&[]).contains("mail") && !metrics(&[&bearer(A)]).contains("mail"));
}
