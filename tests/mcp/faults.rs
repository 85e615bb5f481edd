//! Servers that chatter, hang, die or never start.

use super::support::{await_ends, events, folder, run, tools, with_program};
use crate::cli::support::SECRET;

#[test]
fn a_server_that_dies_of_the_current_protocol_gets_the_older_handshake() {
    run(&with_program("raw.py fragile", ""), "print(shop.echo(1)['name'])").prints("echo\n");
    tools(&with_program("raw.py", "protocol = 'discover'")).fails(125, &["Method not found"]);
}

#[test]
fn floods_of_log_and_noise_block_nothing_and_reach_nobody() {
    run(&with_program("raw.py", ""), "print(shop.chatter()['name'], shop.echo(1)['name'])").prints("chatter echo\n");
}

#[test]
fn a_request_from_the_server_is_declined() {
    run(&with_program("raw.py", ""), "print(list(shop.ask()))").prints("['jsonrpc', 'id', 'error']\n");
}

#[test]
fn a_call_that_is_ignored_times_out_and_is_cancelled() {
    let folder = with_program("raw.py", "[tools.'shop.ignore']\ntimeout = '100ms'");
    let ended = run(&folder, "print(attempt(shop.ignore))");
    assert!(ended.stdout.contains("timed out after 100ms; the call may have taken effect"), "{}", ended.stdout);
    assert_eq!([events(&folder, "call ignore").len(), events(&folder, "notifications/cancelled").len()], [1, 1]);
}

#[test]
fn a_hung_server_is_replaced_and_the_call_is_not_repeated() {
    let folder = with_program("raw.py", "[tools.'shop.hang']\ntimeout = '100ms'");
    let source = "first = shop.pid()\nprint('timed out' in str(attempt(shop.hang)), shop.pid() != first)";
    run(&folder, source).prints("True True\n");
    assert_eq!(events(&folder, "call hang").len(), 1);
    await_ends(&folder, 2);
}

#[test]
fn a_server_that_dies_in_a_call_is_restarted_and_the_call_is_not_repeated() {
    // The grandchild keeps the dead server's output open.
    let folder = with_program("raw.py", "");
    let source = "first = shop.pid()\nshop.spawn()\nerror = str(attempt(shop.die))\n\
                  print('may have taken effect' in error, 'last words' in error, shop.pid() != first)";
    run(&folder, source).prints("True False True\n");
    assert_eq!(events(&folder, "call die").len(), 1);
    await_ends(&folder, 3);
}

#[test]
fn a_failed_restart_tells_the_program_nothing_of_the_log() {
    let ended = run(&with_program("raw.py once", ""), "attempt(shop.die)\nprint(attempt(shop.pid))");
    assert!(
        ended.stdout.ends_with("it exited with status 1 before it answered; nothing was sent\n"),
        "{}",
        ended.stdout
    );
    assert!(!format!("{}{}", ended.stdout, ended.stderr).contains("last words"));
}

#[test]
fn a_servers_refusal_stays_on_one_line_with_no_control_character() {
    tools(&with_program("raw.py unlisted", "")).fails(125, &["error -32603: no  [2Jlist; check that"]);
}

#[test]
fn a_server_that_cannot_start_is_explained_to_the_operator() {
    let cases: [(&str, &[&str]); 5] = [
        ("['no-such-program']", &["p.toml:1: the MCP server \"shop\"", "was not found"]),
        ("['./raw.py']", &["may not be run"]),
        ("['sh', '-c', 'seq 99999 >&2; echo $0 >&2; exit 7', '${SHOP_TOKEN}']", &["status 7", "99999\n  | [redacted]"]),
        ("['sh', '-c', 'echo usage: frob']", &["status 0", "usage: frob"]),
        ("['sleep', '600']\nstart_timeout = '200ms'", &["in time", "start_timeout"]),
    ];
    for (command, phrases) in cases {
        let ended = tools(folder().write("p.toml", format!("[mcp.shop]\ncommand = {command}")));
        ended.fails(125, phrases);
        assert!(ended.stderr.len() < 5000 && !ended.stderr.contains(SECRET), "{}", ended.stderr);
    }
}
