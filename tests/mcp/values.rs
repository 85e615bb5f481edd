//! What crosses to a server and back, and what does not.

use super::support::{events, run, with_program, with_url};
use crate::cli::support::SECRET;

const LIMIT: &str = "max_message = 1_000_000";
const PROGRAM: &str = include_str!("programs/values.py");

#[test]
fn values_survive_or_are_refused_over_stdio() {
    let folder = with_program("raw.py", LIMIT);
    run(&folder, PROGRAM).prints("done\n");
    assert_eq!(events(&folder, "call echo").len(), 8, "a refused argument is not sent");
    assert_eq!(events(&folder, "pid").len(), 1, "a bad answer fails only its own call");
}

#[test]
fn values_survive_or_are_refused_over_http() {
    for arguments in ["raw.py http", "raw.py http json"] {
        let (folder, _server) = with_url(arguments, LIMIT);
        run(&folder, PROGRAM).prints("done\n");
    }
}

#[test]
fn arguments_that_break_the_schema_are_not_sent() {
    let folder = with_program("raw.py", "");
    run(&folder, "shop.get_user_v2(from_=7)").fails(1, &["from_", "str"]);
    assert!(events(&folder, "call").is_empty());
}

#[test]
fn a_server_gets_only_the_environment_that_it_is_given_and_its_secrets_stay_there() {
    let folder = with_program("../raw.py", "cwd = 'inner'\nenv = { KEY = '${SHOP_TOKEN}', PLAIN = 'a $${b}' }");
    folder.write("inner/file", "");
    let source = format!(
        r#"
seen = shop.environment()
print(seen["cwd"], seen["KEY"], seen["PLAIN"], "PATH" in seen, "SHOP_TOKEN" in seen)
error = attempt(shop.reply, '"error": {{"code": 1, "message": "{SECRET}", "data": "{SECRET}"}}')
print("{SECRET}" in f"{{error}} {{error.detail}}", error.detail["data"])
"#
    );
    run(&folder, &source).prints("inner [redacted] a ${b} True False\nFalse [redacted]\n");
}

#[test]
fn an_answer_past_max_message_stops_the_run() {
    let (over_http, _server) = with_url("raw.py http", "max_message = 1_000_000");
    for folder in [with_program("raw.py", "max_message = 1_000_000"), over_http] {
        for size in [1_000_001, 3_000_000] {
            run(&folder, &format!("attempt(shop.large, {size})")).fails(124, &["max_message"]);
        }
    }
}

#[test]
fn returns_chooses_how_a_result_is_read() {
    let source = r#"import json
for texts in ['[1]'], ['1', '2']:
    print(repr(shop.reply('"result": ' + json.dumps({'content': [{'type': 'text', 'text': it} for it in texts]}))))"#;
    for (returns, printed) in [
        ("Any", "[1]\n['1', '2']\n"),
        ("str", "'[1]'\n'1\\n2'\n"),
        ("list[str]", "['[1]']\n['1', '2']\n"),
        ("list[int]", "[1]\n[1, 2]\n"),
    ] {
        run(&with_program("raw.py", &format!("[tools.'shop.reply']\nreturns = '{returns}'")), source).prints(printed);
    }
}

#[test]
fn a_server_with_no_tools_stops_nothing() {
    run(&with_program("raw.py toolless", ""), "print(1)").prints("1\n");
}
