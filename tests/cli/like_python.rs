//! What goes into a run and comes out of it: arguments, streams, statuses and the result object.

use serde_json::json;

use crate::cli::support::{Folder, Running, run};

#[test]
fn arguments_after_the_dashes_are_the_programs() {
    run("import sys; print(__name__, sys.argv)", "-- a --json é").prints("__main__ ['main.py', 'a', '--json', 'é']\n");
}

#[test]
fn input_prompts_reads_and_meets_the_end() {
    let folder = Folder::new();
    let mut running =
        folder.start("print(input('a? '), input())\ntry: input('b? ')\nexcept EOFError: print('end')", "");
    running.send("one\ntwo é");
    running.finish().prints("a? one two é\nb? end\n");
}

#[test]
fn every_byte_passes_in_and_out_unchanged() {
    let (folder, bytes) = (Folder::new(), Vec::from_iter(0..=255).repeat(1000));
    let mut running = folder.start("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())", "");
    running.send(&bytes);
    assert!(running.finish().bytes == bytes);
}

#[test]
fn the_streams_open_by_their_device_names() {
    let folder = Folder::new();
    let source = "text = open('/dev/stdin').read()\nfor name in 'stdout', 'stderr', 'null':\n  \
                  with open('/dev/' + name, 'w') as file: file.write(name + text)";
    let mut running = folder.start(source, "");
    running.send("!");
    let ended = running.finish();
    assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (0, "stdout!", "stderr!"));
}

#[test]
fn a_large_single_write_is_whole() {
    let ended = run("import sys; sys.stdout.write('x' * 9_000_000)", "");
    assert_eq!((ended.code, ended.bytes.len()), (0, 9_000_000));
}

#[test]
fn streams_can_be_reconfigured_and_stderr_takes_lone_surrogates() {
    let ended = run("import sys\nsys.stdout.reconfigure(encoding='latin-1')\nprint('é')\nsys.exit('\\ud800')", "");
    assert_eq!((&*ended.bytes, &*ended.stderr), (&b"\xe9\n"[..], "\\ud800\n"));
}

#[test]
fn output_arrives_while_the_program_runs() {
    let folder = Folder::new();
    let mut running = folder.start("print('ready'); print(input())", "");
    assert_eq!(running.line(), "ready");
    running.send("go\n");
    running.finish().prints("go\n");
}

#[test]
fn a_closed_pipe_raises_in_the_program() {
    let folder = Folder::new();
    let mut running = folder.start("while True: print('y')", "");
    assert_eq!(running.line(), "y");
    drop(running.0.stdout.take());
    running.finish().fails(1, &["BrokenPipeError"]);
}

#[test]
#[cfg(target_os = "linux")]
fn lost_output_is_no_success() {
    let (folder, full) = (Folder::new(), std::fs::File::create("/dev/full").unwrap());
    let ended = Running::start(folder.program("import os; os.write(1, b'x')", "").stdout(full)).finish();
    ended.fails(120, &["could not be written", "No space left"]);
}

#[test]
fn the_exit_status_is_the_programs() {
    for (source, code, stderr) in [
        ("sys.exit()", 0, ""),
        ("sys.exit(7)", 7, ""),
        ("sys.exit(-1)", 255, ""),
        ("sys.exit(258)", 2, ""),
        ("sys.exit('no')", 1, "no\n"),
        ("atexit.register(print, 'skipped'); os._exit(9)", 9, ""),
    ] {
        let ended = run(format!("import atexit, os, sys\nprint('a')\n{source}\nprint('b')"), "");
        assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (code, "a\n", stderr), "{source}");
    }
    assert_eq!(run("import os; print('a'); os.abort()", "").fails(134, &["GuestCrash", "os.abort()"]).stdout, "a\n");
    run("raise KeyboardInterrupt", "").fails(130, &["KeyboardInterrupt"]);
}

#[test]
fn each_run_has_new_randomness() {
    let source = "import os, random, secrets, tempfile, uuid\n\
                  print(random.random(), uuid.uuid4(), uuid.uuid1().node, tempfile.mkdtemp(), secrets.token_hex())";
    let [first, second] = [(); 2].map(|()| run(source, "").stdout);
    assert_eq!(first.split(' ').zip(second.split(' ')).filter(|(a, b)| a != b).count(), 5, "{first}{second}");
}

#[test]
fn source_may_have_a_bom_crlf_or_a_coding_line() {
    let sources: [&[u8]; 3] = [
        b"\xef\xbb\xbf# first\nprint('\xc3\xa9'); 1 / 0\n",
        b"# first\r\nprint('\xc3\xa9'); 1 / 0\r\n",
        b"# coding: latin-1\nprint('\xe9'); 1 / 0\n",
    ];
    for source in sources {
        assert_eq!(run(source, "").fails(1, &["line 2, in <module>\n    print('é'); 1 / 0\n"]).stdout, "é\n");
    }
}

#[test]
fn source_may_come_from_standard_input() {
    let folder = Folder::new();
    let mut running = Running::start(&mut folder.command("run - -- a"));
    running.send("import sys\nprint(sys.argv, repr(sys.stdin.read()))");
    running.finish().prints("['-', 'a'] ''\n");
}

#[test]
fn inputs_is_a_global() {
    run("print(inputs)", "").prints("{}\n");
    run("print(inputs)", r#"--input {"a":[1,2.5,null,true,12345678901234567890123]}"#)
        .prints("{'a': [1, 2.5, None, True, 12345678901234567890123]}\n");
}

#[test]
fn the_value_is_the_last_expression_and_only_a_part_with_no_json_form_changes() {
    for (source, value) in [
        ("6 * 7", json!(42)),
        ("{'a': (1, None)}", json!({"a": [1, null]})),
        ("{1: 'a', '1': 'b', (1, 2): {3, 2}}", json!({"1 (int)": "a", "1": "b", "(1, 2)": [2, 3]})),
        ("[1, float('nan'), b'a', range(2), '\\ud800']", json!([1, "nan", "b'a'", "range(0, 2)", "\\ud800"])),
        (
            "from datetime import *\n{date(2026, 1, 2): timedelta(1, 1.5), '2026-01-02': 2}",
            json!({"datetime.date(2026, 1, 2)": "P1DT1.5S", "2026-01-02": 2}),
        ),
        (
            "import datetime, decimal\n[datetime.date(2026, 1, 2), decimal.Decimal('0.10')]",
            json!(["2026-01-02", "0.10"]),
        ),
        ("x = [1]\nx.append(x)\nx", json!([1, "[1, [...]]"])),
        ("[1, 1 << 20_000]", json!([1, format!("0x1{}", "0".repeat(5000))])),
        ("1\nx = 2", json!(null)),
    ] {
        assert_eq!(run(source, "--json").json()["value"], value, "{source}");
    }
    run("6 * 7", "").prints("");
}

#[test]
fn json_takes_the_place_of_the_output() {
    let ended = run("print('out')\nraise ValueError('bad')", "--json");
    let result = ended.json();
    assert_eq!((ended.code, &*ended.stderr), (1, ""));
    assert_eq!([&result["status"], &result["stdout"]], ["error", "out\n"]);
    assert_eq!(result["exit_code"], 1);
    assert_eq!(result["error"], json!({"type": "ValueError", "message": "bad", "line": 2}));
    assert!(result["stderr"].as_str().unwrap().ends_with("ValueError: bad\n"));
    assert!(result["elapsed_ms"].is_number());
}

#[test]
fn a_report_is_written_beside_the_output() {
    let folder = Folder::new();
    folder.write("report.json", "old".repeat(1000)).run("print('out')\n42", "--report report.json").prints("out\n");
    let report = folder.json("report.json");
    assert_eq!(json!([report["status"], report["stdout"], report["value"]]), json!(["ok", "out\n", 42]));
}
