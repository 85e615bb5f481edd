//! What the routes take, and what they refuse.

use std::io::Read;

use serde_json::json;

use super::client::{bearer, head};
use super::support::{A, B, Site, TENANTS, serve};
use crate::cli::support::Running;

#[test]
fn a_run_gives_the_result_object_whatever_its_status() {
    let (_site, service) = serve(&format!("{TENANTS}limits = {{ output = 10 }}"));
    let body = r#"{"code": "print('é'); inputs['n'] + 1", "inputs": {"n": 123456789012345678901234567890}}"#;
    let mut client = service.client().request("POST /v1/runs", &[&bearer(A)], body);
    let reply = client.reply();
    assert!(reply.body.contains(r#""stdout":"é\n""#) && reply.body.contains(":123456789012345678901234567891,"));

    // The connection carries another request.
    let result = client.run(A, "x = 1\n1 / 0").reply().json();
    assert_eq!(result["error"], json!({"type": "ZeroDivisionError", "message": "division by zero", "line": 2}));
    let result = service.run(B, "print('x' * 100)").json();
    assert_eq!(result["status"], "limit");
    let fix = "; raise it with `output` in the tenant's limits";
    assert!(["error", "limit"].iter().all(|key| result[key]["message"].as_str().unwrap().ends_with(fix)), "{result}");
}

#[test]
fn what_ordinary_clients_send_is_taken() {
    let (_site, service) = serve(TENANTS);
    let (token, code) = (bearer(A), r#"{"code": "inputs or 7", "inputs": null}"#);
    let post = |target: &str, headers: &[&str], body: &str| service.client().request(target, headers, body).reply();
    assert_eq!(post("POST /v1/runs", &[&token, "Content-Type: application/x-www-form-urlencoded"], code).value(), 7);
    assert_eq!(post("POST /v1/runs", &["authorization: bearer  token-a "], &format!("\u{feff}\r\n{code}")).value(), 7);
    assert_eq!(post("POST /v1/runs?inputs=%5B1%5D", &[&token], code).value(), json!([1]));
    assert_eq!(post("POST /v1/runs/stream?inputs=%22a+b%22", &[&token], "\u{feff}x = 1\r\ninputs\r\n").value(), "a b");
    assert_eq!(post("POST /v1/runs/stream", &[&token], "").value(), json!(null));
    let chunked = service.client().send(head("POST /v1/runs", &[&token, "Transfer-Encoding: chunked"]));
    assert_eq!(chunked.chunk(&code[..5]).chunk(&code[5..]).chunk("").reply().value(), 7);

    for (target, body) in [("POST /v1/runs", code), ("POST /v1/runs/stream", "7")] {
        let length = format!("Content-Length: {}", body.len());
        let mut client = service.client().send(head(target, &[&token, "Expect: 100-continue", &length]));
        assert_eq!(client.head().status, 100);
        assert_eq!(client.send(body).reply().value(), 7);
    }
}

#[test]
fn a_request_may_ask_for_less_early_work_and_never_for_more() {
    let site = Site::new(TENANTS);
    let (full, off) = (site.serve(), site.serve_with(site.command("0").args(["--plm", "off"])));
    for (index, (service, mode, origin)) in
        [(&full, "static", "plan"), (&full, "off", "demand"), (&off, "full", "demand")].into_iter().enumerate()
    {
        let body = json!({"code": format!("count('x{index}'), count('y{index}')"), "plm": mode}).to_string();
        let result = service.client().request("POST /v1/runs", &[&bearer(A)], &body).reply().json();
        assert_eq!(result["physical"][1]["origin"], origin, "{result}");
    }
}

#[test]
fn a_bad_request_is_told_the_cause_and_the_fix() {
    let (site, service) = serve(TENANTS);
    let send = |line: &str, headers: &[&str], body: &str| service.client().request(line, headers, body).reply();
    let mail = r#"{"code": "mail('x')"}"#;
    for header in [
        "X: y",
        "Authorization: token-a",
        "Authorization: Bearer ",
        "Authorization: Bearer token-",
        "Authorization: Basic token-a",
    ] {
        for route in ["POST /v1/runs", "POST /v1/runs/stream"] {
            assert_eq!(
                send(route, &[header], mail).refused(401, "Unauthorized").header("www-authenticate"),
                Some("Bearer")
            );
        }
    }
    let deep = format!(r#"{{"code": "mail('x')", "inputs": {}{}}}"#, "[".repeat(200_000), "]".repeat(200_000));
    for body in [
        "",
        "mail('x')",
        r#"["mail('x')"]"#,
        "{}",
        r#"{"code": 1}"#,
        r#"{"code": "1", "input": 2}"#,
        r#"{"code": "1", "plm": "on"}"#,
        &deep,
    ] {
        send("POST /v1/runs", &[&bearer(A)], body).refused(400, "BadRequest");
    }
    for query in ["inputs=%7B", "plm=", "input=1"] {
        send(&format!("POST /v1/runs/stream?{query}"), &[&bearer(A)], "mail('x')").refused(400, "BadRequest");
    }
    send("POST /v1/runs/stream", &[&bearer(A), "Content-Encoding: gzip"], "mail('x')").refused(400, "BadRequest");
    service.get("/v2/runs", &[]).refused(404, "NotFound");
    assert_eq!(service.get("/v1/runs", &[]).refused(405, "MethodNotAllowed").header("allow"), Some("POST"));
    assert_eq!(
        service.client().request("GET /healthz", &[&format!("X: {}", "x".repeat(1 << 20))], "").head().status,
        431
    );
    assert_eq!(site.shop.count("/"), 0);
    assert!(service.log().lines().all(|line| line.contains(r#""event":"refusal""#)), "{}", service.log());
    service.wait_for_load(A, 0, 0);
}

#[test]
fn an_oversized_body_is_refused_even_to_a_client_that_sends_it_all_first() {
    let (site, service) = serve(&format!("{TENANTS}limits = {{ source = 100 }}\n[service]\nmax_body = '1KiB'"));
    let code = |size: usize| format!("mail('x') #{}", "x".repeat(size - 11));
    service.run(B, &code(101)).refused(413, "TooLarge");
    service.run(A, &code(20 << 20)).refused(413, "TooLarge");
    service.client().request("POST /v1/runs/stream", &[&bearer(B)], &code(101)).reply().refused(413, "TooLarge");
    service.client().stream(B, &[]).chunk(&code(100)).chunk("x").reply().refused(413, "TooLarge");
    let chunked = service.client().send(head("POST /v1/runs", &[&bearer(A), "Transfer-Encoding: chunked"]));
    chunked.chunk(&" ".repeat(1025)).reply().refused(413, "TooLarge");
    assert_eq!(site.shop.count("/mail"), 0);
    assert_eq!(service.run(B, &code(100)).value(), "x");
}

#[test]
fn a_silent_client_is_let_go() {
    let (site, service) = serve(&format!("{TENANTS}limits = {{ output = '64MiB' }}"));
    let mut deaf = service.begin(B, "hold('deaf'); print('x' * (30 << 20))");
    site.configure(&format!("{TENANTS}limits = {{ output = '64MiB' }}\n[service]\nclient_timeout = '2s'"));
    site.shop.wait_for("/hold/deaf", 1);
    site.shop.release("deaf");
    // An answer that nobody reads counts against its tenant.
    service.wait_for_load(B, 0, 1);
    assert_eq!(deaf.reply().status, 200);
    service.wait_for_load(B, 0, 0);

    service.reload();
    let mut deaf = service.begin(B, "print('x' * (30 << 20))");
    assert_eq!(deaf.head().status, 200);
    let mut slow = service.client().send(head("POST /v1/runs", &[&bearer(A), "Content-Length: 9"])).send("{");
    for mut client in [service.client(), service.client().send("POST /v1/runs HTTP/1.1\r\nHost")] {
        client.0.read_to_end(&mut Vec::new()).unwrap();
    }
    slow.reply().refused(408, "RequestTimeout");
    service.wait_for_load(B, 0, 0);
}

#[test]
fn without_tenants_only_local_programs_are_served() {
    let (site, service) = serve("");
    let post = |header: &str| service.client().request("POST /v1/runs/stream", &[header], "mail('x')").reply();
    for header in ["Origin: https://example.com", "Origin: null", "Host: example.com", "Host: localhost.example.com:80"]
    {
        post(header).refused(403, "Forbidden");
        service.get("/metrics", &[header]).refused(403, "Forbidden");
    }
    assert_eq!(site.shop.count("/mail"), 0);
    for header in ["Host: 127.0.0.1:80", "Host: [::1]:80", "Host: LOCALHOST", "Authorization: Bearer anything"] {
        assert_eq!(post(header).value(), "x");
    }
    Running::start(&mut site.command("0.0.0.0:0")).finish().fails(125, &["not a loopback address", "[tenants.NAME]"]);
    Running::start(&mut site.command(&service.address.to_string()))
        .finish()
        .fails(125, &["cannot listen", "free port"]);
    Running::start(&mut site.command("127.0.0.1")).finish().fails(125, &["127.0.0.1:8080"]);
}

#[test]
fn the_example_is_served_and_the_other_commands_take_it_without_its_tenants_variables() {
    let site = Site::new("");
    site.folder.write("service.toml", include_str!("../../examples/service/service.toml"));
    site.folder.run("print(get_user.__name__)", "--config service.toml").prints("get_user\n");
    Running::start(&mut site.command("0")).finish().fails(125, &["service.toml:", "ACME_TOKEN is not set"]);
    let variables = [("ACME_TOKEN", A), ("ACME_SHOP", "secret"), ("GLOBEX_TOKEN", B)];
    let service = site.serve_with(site.command("0").env_remove("SHOP_TOKEN").envs(variables));
    assert_eq!(
        [A, B].map(|token| service.run(token, "'get_user' in globals() or hasattr(__builtins__, 'get_user')").value()),
        [true, false]
    );
}
