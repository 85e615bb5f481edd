//! `pysolate-wasm mcp`, with the official SDK's client and with a bare one.

use std::process::Command;

use serde_json::{Value, json};

use super::support::{FLAGS, await_ends, await_event, events, folder, with_program};
use crate::cli::support::{Folder, Running};
use crate::peers::python;

/// The client's modes, and the version that each settles on.
const MODES: [(&str, &str); 2] = [("auto", "2026-07-28\n"), ("legacy", "2025-11-25\n")];

fn client(folder: &Folder, scenario: &str, (mode, version): (&str, &str), flags: &str) {
    folder.write("client.py", include_str!("peers/client.py"));
    let mut command = Command::new(python());
    command.args(["client.py", scenario, mode, env!("CARGO_BIN_EXE_pysolate-wasm"), "mcp"]).args(flags.split(' '));
    let output = command.current_dir(folder.path("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), version, "{}", String::from_utf8_lossy(&output.stderr));
}

fn send(server: &mut Running, id: u32, method: &str, params: Value) {
    server.send(format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })));
}

fn result(server: &mut Running) -> Value {
    serde_json::from_str::<Value>(&server.line()).unwrap()["result"].take()
}

fn greet(command: &mut Command) -> Running {
    let mut server = Running::start(command);
    let client = json!({ "name": "test", "version": "1" });
    let params = json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client });
    send(&mut server, 0, "initialize", params);
    assert_eq!(result(&mut server)["protocolVersion"], "2024-11-05");
    server.send("{\"jsonrpc\": \"2.0\", \"method\": \"notifications/initialized\"}\r\n");
    server
}

#[test]
fn the_sdk_client_gets_output_values_errors_and_limits() {
    for mode in MODES {
        client(&folder(), "results", mode, "--timeout 10m");
    }
}

#[test]
fn the_sdk_client_gets_code_mode_over_another_server() {
    for mode in MODES {
        let folder = with_program("sdk.py", "");
        client(&folder, "code_mode", mode, FLAGS);
        await_ends(&folder, 1);
    }
}

#[test]
fn an_approval_is_elicited_from_a_client_that_can_ask() {
    for (mode, scenario) in MODES.into_iter().flat_map(|mode| [(mode, "approvals"), (mode, "nobody")]) {
        client(&with_program("sdk.py", "[tools.'shop.price']\napproval = true"), scenario, mode, FLAGS);
    }
}

#[test]
fn the_handshake_and_the_list_do_not_wait_for_the_compiler() {
    let folder = folder();
    let mut server = greet(folder.command("mcp").env("PYSOLATE_CACHE_DIR", folder.path("cache")));
    send(&mut server, 1, "tools/list", json!({}));
    assert_eq!(result(&mut server)["tools"][0]["name"], "run_python");
    server.finish().prints("");
    let cached = std::fs::read_dir(folder.path("cache")).into_iter().flatten().flatten();
    assert!(cached.into_iter().all(|file| file.metadata().unwrap().len() < 1 << 20), "the guest was compiled first");
}

#[test]
fn the_handshake_does_not_wait_for_other_servers() {
    // This server waits for a second one, which never comes.
    let folder = with_program("raw.py rendezvous", "");
    let server = greet(&mut folder.command("mcp --config p.toml"));
    await_event(&folder, "pid");
    server.finish().prints("");
    await_ends(&folder, 1);
}

#[test]
fn the_end_of_input_cancels_what_is_running() {
    let folder = with_program("raw.py", "");
    let mut server = greet(&mut folder.command(&format!("mcp {FLAGS}")));
    server.send("not JSON\n");
    send(&mut server, 1, "tools/call", json!({ "name": "run_python", "arguments": { "code": "shop.ignore()" } }));
    await_event(&folder, "call ignore");
    assert_eq!(server.finish().code, 0);
    assert_eq!(events(&folder, "notifications/cancelled").len(), 1);
    await_ends(&folder, 1);
    Running::start(&mut folder.command("mcp")).finish().prints("");
}

#[test]
fn a_configuration_that_cannot_be_used_ends_the_server() {
    let folder = folder();
    for (text, words) in [("[mcp.shop]", "needs a command"), ("[mcp.shop]\ncommand = ['no-such-program']", "not found")]
    {
        let ended = Running::start(&mut folder.write("p.toml", text).command("mcp --config p.toml")).wait();
        assert_eq!(ended.fails(125, &["p.toml:1:", words]).stdout, "");
    }
}

#[test]
fn every_signature_comes_before_a_client_would_cut_the_description() {
    let table = |n| format!("[tools.tool_{n}]\nhttp = 'GET http://127.0.0.1/{{key}}'\ndescription = '{:x<300}'\n", "");
    let folder = folder();
    let mut server =
        greet(&mut folder.write("p.toml", (0..20).map(table).collect::<String>()).command("mcp --config p.toml"));
    send(&mut server, 1, "tools/list", json!({}));
    let description = result(&mut server)["tools"][0]["description"].take();
    let (shown, rest) = description.as_str().unwrap().split_at(2048);
    assert!((0..20).all(|n| shown.contains(&format!("tool_{n}(key"))), "{shown}");
    assert!(rest.contains("def tool_19("), "{rest}");
}

#[test]
fn a_failed_reply_lists_the_effects_that_the_run_had() {
    let folder = with_program("raw.py", "");
    let mut server = greet(&mut folder.command(&format!("mcp {FLAGS}")));
    let code = "shop.echo(1)\nshop.die()";
    send(&mut server, 1, "tools/call", json!({ "name": "run_python", "arguments": { "code": code } }));
    let reply = result(&mut server);
    let effects = reply["structuredContent"]["effects"].as_str().unwrap();
    let listed: Vec<_> = effects.lines().skip(1).collect();
    assert_eq!(listed, ["line 1: shop.echo({\"value\": 1}) took effect", "line 2: shop.die({}) may have taken effect"]);
    assert!(reply["content"][0]["text"].as_str().unwrap().ends_with(effects), "{reply}");
}

#[test]
fn a_large_catalogue_is_searched() {
    let (folder, tool) = (folder(), |n| format!("[tools.'api.thing_{n}']\nhttp = 'GET http://api.invalid/{{key}}'\n"));
    folder.write("large.toml", (0..2000).map(tool).collect::<String>());
    let mut server = greet(&mut folder.command("mcp --config large.toml"));
    send(&mut server, 1, "tools/list", json!({}));
    let listed = result(&mut server);
    assert!(listed.to_string().len() < 20_000 && listed["tools"][1]["name"] == "search_tools", "{listed}");
    send(
        &mut server,
        2,
        "tools/call",
        json!({ "name": "search_tools", "arguments": { "query": "thing 42", "limit": 1 } }),
    );
    assert_eq!(result(&mut server)["content"][0]["text"], "# api.thing_42\ndef thing_42(key: Any) -> Any: ...\n");
}
