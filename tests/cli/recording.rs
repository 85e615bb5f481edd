//! `--record` and `--replay`.

use std::fs;

use crate::cli::server::Server;
use crate::cli::support::{Ended, Folder, Running, SECRET};

const RECORD: &str = "--config tools.toml --record run.rec";
const EVERYTHING: &str = "import random, time
print(input(), time.time(), random.random(), open('notes').read())
print([user(name) for name in ('ada', 'bob', 'cy')], whoami(200))
print(mail('ada', 'hello'))
with open('log', 'a') as log:
    log.write('x')
missing('a')
";
const TWO_CALLS: &str = "a = user('ada')\nb = user('bob')\nprint(a, b)\n";

fn recording(folder: &Folder) -> Vec<u8> {
    fs::read(folder.path("run.rec")).unwrap()
}

/// Replays in a folder that holds only the program and the recording, with no secret in the environment.
fn replay(source: &str, recording: &[u8], flags: &str) -> Ended {
    let folder = Folder::new();
    let mut command = folder.write("run.rec", recording).program(source, &format!("--replay run.rec {flags}"));
    Running::start(command.env_remove("SHOP_TOKEN")).finish()
}

fn two_calls() -> Vec<u8> {
    let (_, folder) = Server::start();
    folder.run(TWO_CALLS, RECORD).prints("ada bob\n");
    recording(&folder)
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

#[test]
fn a_run_from_any_mode_replays_offline_and_repeats_no_effect() {
    let seen = |ended: Ended| (ended.code, ended.stdout, ended.stderr);
    for mode in ["off", "static", "full"] {
        let (server, folder) = Server::start();
        let mount = "--mount data:/workspace:rw";
        let mut running =
            folder.write("data/notes", "noted").start(EVERYTHING, &format!("{RECORD} {mount} --plm {mode}"));
        running.send("typed\n");
        let first = running.finish();
        first.fails(1, &["line 7", "ToolError: missing: "]);
        assert!(first.stdout.starts_with("typed ") && first.stdout.contains("noted\n['ada', 'bob', 'cy']"));
        let (first, requests) = (seen(first), server.events());
        assert_eq!(requests.iter().filter(|request| *request == "POST /mail").count(), 1);

        // The tools and the folder are still on offer.
        assert_eq!(
            seen(folder.run(EVERYTHING, &format!("--replay run.rec --config tools.toml {mount}"))),
            first,
            "{mode}"
        );
        assert_eq!((server.events(), &*folder.read("data/log")), (requests, "x"), "{mode}");

        server.stop();
        assert_eq!(seen(replay(EVERYTHING, &recording(&folder), "")), first, "{mode}");
    }
}

#[test]
fn a_replay_reports_its_calls_and_no_request() {
    let result = replay(TWO_CALLS, &two_calls(), "--json").json();
    assert_eq!([&result["stdout"], &result["calls"][1]["args"]["name"]], ["ada bob\n", "bob"]);
    assert_eq!(result["physical"], serde_json::json!([]));
}

#[test]
fn a_recording_holds_results_but_no_secret_address_or_host_path() {
    let (server, folder) = Server::start();
    let source = "whoami(200), open('notes').read()\ntry: whoami(401)\nexcept ToolError: pass";
    folder.write("data/notes", "private notes").run(source, &format!("{RECORD} --mount data:/workspace")).prints("");
    let bytes = recording(&folder);
    for kept in ["Bearer [redacted]", "private notes"] {
        assert!(find(&bytes, kept).is_some(), "{kept}");
    }
    for hidden in [SECRET, &server.address.to_string(), folder.path("data").to_str().unwrap()] {
        assert_eq!(find(&bytes, hidden), None, "{hidden}");
    }
}

#[test]
fn a_file_that_is_not_a_whole_recording_runs_nothing() {
    let whole = two_calls();
    let second_call = find(&whole, r#"user(name="bob")"#).unwrap();
    let mut changed = whole.clone();
    changed[second_call] = b'U';
    for (bytes, phrases) in [
        (&whole[..second_call], ["truncated at byte", r#"after call 1, user(name="ada")"#]),
        (&whole[..whole.len() - 1], ["truncated at byte", "after the output"]),
        (b"", ["truncated in its first line", "record the run again"]),
        (&changed, ["changed since it was written", "record the run again"]),
        (b"pysolate-recording 9\n", ["format version 9", "upgrade"]),
        (TWO_CALLS.as_bytes(), ["not a recording", "--record"]),
    ] {
        let ended = replay(TWO_CALLS, bytes, "");
        assert_eq!(ended.fails(125, &["--replay run.rec"]).fails(125, &phrases).stdout, "");
    }
}

#[test]
fn a_mismatch_gives_125_and_names_the_first_difference() {
    let recording = two_calls();
    for (from, to, named) in [
        ("'bob'", "'cy'", r#"call 2 is user(name="cy") at line 2, but the recorded one is user(name="bob")"#),
        ("user('bob')", "'bob'", r#"the program never makes call 2, user(name="bob")"#),
        ("a, b", "b, a", r#"line 1 of standard output is "bob ada\n", but was "ada bob\n""#),
        ("a, b)", "a, b); exit(3)", "the exit status is 3, but was 0"),
    ] {
        replay(&TWO_CALLS.replace(from, to), &recording, "").fails(125, &[named, "of the program is"]);
    }
    replay(TWO_CALLS, &recording, "--input 1").fails(125, &["the recorded inputs are", "{}"]);
    replay(TWO_CALLS, &recording, "-- extra").fails(125, &["the recorded arguments are []"]);
}

#[test]
fn an_edit_that_changes_nothing_observable_still_replays() {
    replay("print(*map(user, ['ada', 'bob']))", &two_calls(), "").prints("ada bob\n");
}

#[test]
fn a_replay_with_a_lower_limit_names_the_flag_to_raise() {
    let folder = Folder::new();
    folder.run("print('abcdef')", "--record run.rec").prints("abcdef\n");
    folder.run("print('abcdef')", "--replay run.rec --max-output 3").fails(125, &["raise --max-output to 7"]);
}
