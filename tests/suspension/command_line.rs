//! `resume`, and approvals at a terminal.

use std::process::Command;

use serde_json::{Value, json};

use crate::cli::support::{Ended, Folder, Running};
use crate::service::support::Site;

const FLAGS: &str = "--config service.toml --json";

fn site() -> Site {
    let site = Site::new("");
    let tools = site.folder.read("service.toml").replace("[tools.port]", "approval = true\n[tools.port]");
    site.folder.write("service.toml", tools).write("client.json", r#"[{"name": "ask"}]"#);
    site
}

fn resume(folder: &Folder, result: &Value, answer: Value) -> Running {
    folder.write("answers.json", json!({ result["pending"][0]["id"].as_str().unwrap(): answer }).to_string());
    Running::start(&mut folder.command(&format!("resume s --answers @answers.json {FLAGS}")))
}

fn command(folder: &Folder, arguments: &str) -> Ended {
    Running::start(&mut folder.command(arguments)).finish()
}

#[test]
fn a_cell_is_inspected_resumed_and_abandoned() {
    let Site { folder, shop } = site();
    let source = "print('one')\nn = ask()\nmail('a')\nn";
    let first = folder.run(source, "--session s --client-tools client.json --config service.toml");
    assert_eq!(first.fails(75, &["line 2 waits for the result of ask()", "--answers"]).stdout, "one\n");
    folder.run("1", "--session s").fails(125, &["suspended cell", "pysolate-wasm resume"]);
    let waiting = command(&folder, "resume s").json();
    resume(&folder, &waiting, json!({ "approved": true })).finish().fails(125, &["a call is pending"]);
    command(&folder, "resume missing --answers {}").fails(125, &["no such session"]);
    let second = resume(&folder, &waiting, json!({ "value": 4 })).finish().json();
    assert_eq!((&second["pending"][0]["args"], shop.count("/mail")), (&json!({ "to": "a" }), 0));
    let last = resume(&folder, &second, json!({ "approved": true })).finish().json();
    assert_eq!((&last["value"], &last["stdout"], shop.count("/mail")), (&json!(4), &json!(""), 1));

    folder.run("n = 0\nask()", "--session s").fails(75, &[]);
    command(&folder, "resume s --abandon").prints("");
    folder.run("print(n)", "--session s").prints("4\n");
}

#[test]
fn after_a_kill_the_next_result_tells_of_each_effect_and_none_is_repeated() {
    let Site { folder, shop } = site();
    let waiting = folder.run("mail('a')\nhold('b')", &format!("--session s {FLAGS}")).json();
    let mut killed = resume(&folder, &waiting, json!({ "approved": true }));
    shop.wait_for("/hold/b", 1);
    killed.0.kill().and(killed.0.wait()).unwrap();
    // So is a note that the kill cut short.
    let mut bytes = std::fs::read(folder.path("s")).unwrap();
    bytes.extend(b"\xffeffect \x40");
    folder.write("s", bytes);

    let told = resume(&folder, &waiting, json!({ "approved": true })).finish().json();
    let expected = json!([
        { "tool": "mail", "args": { "to": "a" }, "line": 1, "effect": "done" },
        { "tool": "hold", "args": { "name": "b" }, "line": 2, "effect": "unknown" },
    ]);
    assert_eq!((&told["error"]["type"], &told["interrupted"]), (&json!("Interrupted"), &expected));
    assert_eq!((shop.count("/mail"), shop.count("/hold")), (1, 1));
    folder.run("print(1)", "--session s").prints("1\n");
}

#[test]
fn with_no_session_the_terminal_is_asked_if_there_is_one() {
    let Site { folder, shop } = site();
    let source =
        "for to in ['no', 'yes\\x1b[2K\\u202e']:\n    try: mail(to)\n    except ToolError as error: print(error)";
    assert_eq!(folder.run(source, "--config service.toml").stdout.matches("nobody to ask").count(), 2);

    let typist = "import os, pty, sys\npid, terminal = pty.fork()\nif not pid: os.execv(sys.argv[1], sys.argv[1:])\n\
        seen = b''\nfor count, answer in enumerate([b'\\n', b'y\\n'], 1):\n    \
        while seen.count(b'[y/N]') < count: seen += os.read(terminal, 999)\n    os.write(terminal, answer)\n\
        print(os.waitpid(pid, 0)[1], seen.decode())";
    let mut python = Command::new("python3");
    python.args(["-c", typist, env!("CARGO_BIN_EXE_pysolate-wasm"), "run", "main.py", "--config", "service.toml"]);
    let seen = String::from_utf8(python.current_dir(folder.path("")).output().unwrap().stdout).unwrap();
    assert!(
        seen.starts_with("0 ") && seen.contains(r#"line 2 asks to call mail(to="no")"#) && seen.contains("refused"),
        "{seen}"
    );
    assert!(!seen.contains("\x1b[2K") && !seen.contains('\u{202e}'), "{seen:?}");
    assert_eq!((shop.count("/mail/no"), shop.count("/mail/yes")), (0, 1));
}
