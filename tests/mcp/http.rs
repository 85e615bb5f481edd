//! What only happens over HTTP. The raw server also redirects every request, and demands a token.

use serde_json::json;

use super::support::{await_event, events, run, tools, with_url};
use crate::cli::support::SECRET;
use crate::service::support::serve;

#[test]
fn a_session_is_renewed_when_it_expires_and_deleted_at_the_end() {
    let (folder, _server) = with_url("raw.py http", "");
    run(&folder, "shop.forget()\nprint(shop.echo(1)['name'])").prints("echo\n");
    assert_eq!(["initialize", "call echo", "delete"].map(|event| events(&folder, event).len()), [2, 1, 1]);

    let (folder, _server) = with_url("raw.py http vague", "");
    let source = "shop.forget()\nprint(attempt(shop.echo, 1).detail['status'], shop.echo(1)['name'])";
    run(&folder, source).prints("400 echo\n");
}

#[test]
fn an_answer_that_breaks_off_is_resumed_and_not_asked_for_again() {
    let (folder, _server) = with_url("raw.py http", "");
    run(&folder, "print(shop.resume()['name'])").prints("resume\n");
    assert_eq!((events(&folder, "call").len(), events(&folder, "resume after")), (1, vec!["e1".to_owned()]));
}

#[test]
fn a_call_that_times_out_is_cancelled_in_either_protocol() {
    const BRIEF: &str = "[tools.'shop.ignore']\ntimeout = '5s'";
    let (folder, _server) = with_url("raw.py http", BRIEF);
    run(&folder, "print('timed out' in str(attempt(shop.ignore)), shop.echo(1)['name'])").prints("True echo\n");
    await_event(&folder, "notifications/cancelled");

    // The run goes on until the server has heard, so it is not the end of the process that tells it.
    let (folder, _server) = with_url("sdk.py http", &BRIEF.replace("ignore", "wait"));
    let running = folder.start("try: shop.wait()\nexcept ToolError: input()", super::support::FLAGS);
    await_event(&folder, "cancelled");
    running.finish().fails(1, &["EOFError"]);
}

#[test]
fn failures_say_whether_the_call_was_sent_and_name_no_address() {
    let (folder, _server) = with_url("raw.py http", "");
    let ended = run(&folder, "for tool in shop.throttle, shop.die, shop.pid: print(attempt(tool))");
    let lines: Vec<_> = ended.stdout.lines().collect();
    for (line, words) in lines.iter().zip(["HTTP 429", "may have taken effect", "nothing was sent"]) {
        assert!(line.contains(words) && !line.contains("127.0.0.1"), "{line}");
    }
    assert_eq!((lines.len(), events(&folder, "call die").len()), (3, 1));
    tools(&folder).fails(125, &["refused the connection"]);
}

#[test]
fn a_refused_token_is_reported_and_not_shown() {
    let (folder, _server) = with_url("raw.py http", "");
    folder.write("p.toml", folder.read("p.toml").replace("Bearer ", "Bearer x"));
    assert!(!tools(&folder).fails(125, &["HTTP 401", "[redacted]"]).stderr.contains(SECRET));
}

#[test]
fn a_resume_outlasts_a_proxys_errors() {
    let (folder, _server) = with_url("raw.py http flaky", "");
    run(&folder, "print(shop.resume()['name'])").prints("resume\n");
    assert_eq!([events(&folder, "call").len(), events(&folder, "resume after").len()], [1, 3]);
}

#[test]
fn a_ping_on_the_standing_stream_is_answered() {
    let (folder, _server) = with_url("raw.py http", "");
    run(&folder, "print(shop.pinged())").prints("True\n");
}

#[test]
fn each_end_user_has_a_session_with_their_own_credential() {
    let (folder, _server) = with_url("raw.py http", "");
    let table =
        folder.read("p.toml").replace("headers", "headers = { Authorization = 'Bearer ${USER_TOKEN}' }\nlist_headers");
    let (_site, service) =
        serve(&format!("[tenants.a]\ntoken = 'a'\ntools = ['*']\nrequest_secrets = ['USER_TOKEN']\n{table}"));
    let call = |secrets| {
        let body = json!({ "code": "shop.pid()", "secrets": secrets }).to_string();
        service.client().request("POST /v1/runs", &["Authorization: Bearer a"], &body).reply().json()
    };
    assert_eq!(call(json!({ "USER_TOKEN": SECRET }))["status"], "ok");
    let refused = call(json!({ "USER_TOKEN": "of-a-stranger" }))["error"]["message"].to_string();
    assert!(refused.contains("401") && !refused.contains("stranger"), "{refused}");
    assert!(call(json!({}))["error"]["message"].to_string().contains("did not supply"));
}
