//! Each limit ends or refuses what passes it, keeps the output so far, and names its flag. So does cancelling.

use rustix::process::Signal;

use crate::cli::server::Server;
use crate::cli::support::{Folder, Running, run};

#[test]
fn time_runs_out_whatever_the_program_is_doing() {
    let runs = [
        "while True: pass",
        "import time; time.sleep(3600)",
        "import re; re.match('(a+)+$', 'a' * 80 + 'b')",
        // Recursion in C with no loop, and long copies with few steps between them.
        "s = slice(0)\nfor _ in range(99): s = slice(s, s, s)\nhash(s)",
        "a = bytes(1 << 26); b = memoryview(bytearray(a))\nwhile True: b[:] = a",
        "import atexit, time; atexit.register(time.sleep, 3600)",
        "import asyncio; asyncio.run(asyncio.Event().wait())",
        "input()",
        "hang()",
    ]
    .map(|source| {
        let (_, folder) = Server::start();
        (folder.start(format!("print('so far')\n{source}"), "--timeout 3s --config tools.toml"), folder, source)
    });
    for (running, _folder, source) in runs {
        assert_eq!(running.wait().fails(124, &["time limit of 3s", "--timeout"]).stdout, "so far\n", "{source}");
    }
}

#[test]
fn a_source_that_never_ends_runs_out_of_time() {
    let folder = Folder::new();
    Running::start(&mut folder.command("run - --timeout 100ms")).wait().fails(124, &["source", "--timeout"]);
}

#[test]
fn memory_runs_out_in_one_piece_or_in_many() {
    for source in ["bytearray(64 << 20)", "x = []\nwhile True: x.append([len(x)])"] {
        let ended = run(format!("print('so far')\n{source}"), "--memory 16MiB");
        assert_eq!(ended.fails(1, &["MemoryError", "memory limit of 16 MiB", "--memory"]).stdout, "so far\n");
    }
    run("try: bytearray(64 << 20)\nexcept MemoryError: print(len(bytearray(8 << 20)))", "--memory 16MiB")
        .prints("8388608\n");
}

#[test]
fn limits_are_on_by_default() {
    run("bytearray(600 << 20)", "").fails(1, &["memory limit of 512 MiB"]);
    run("while True: print('x' * 1_000_000)", "").fails(124, &["output limit of 16 MiB"]);
    run("open('f', 'w').truncate(300 << 20)", "").fails(1, &["disk limit of 256 MiB"]);
    run("#".repeat(5 << 20), "").fails(125, &["source limit of 4 MiB"]);
}

#[test]
fn output_is_cut_at_the_limit_and_the_program_cannot_catch_it() {
    let source =
        "import os\nos.write(2, b'abc')\nwhile True:\n  try: os.write(1, b'0123')\n  except BaseException: pass";
    let ended = run(source, "--max-output 10");
    assert_eq!(
        ended.fails(124, &["abc\npysolate-wasm: ", "output limit of 10 bytes", "--max-output"]).stdout,
        "0123012"
    );
    let result = run(source, "--max-output 10 --json").json();
    assert_eq!([&result["status"], &result["limit"]["name"], &result["stdout"]], ["limit", "output", "0123012"]);
    run("print('123456789')", "--max-output 10").prints("123456789\n");
}

#[test]
fn the_output_limit_covers_the_device_files() {
    run("open('/dev/stdout', 'w').write('x' * 99)", "--max-output 10").fails(124, &["--max-output"]);
}

#[test]
fn a_long_source_never_runs() {
    run("print(1)", "--max-source 8").prints("1\n");
    assert_eq!(run("print(1) ", "--max-source 8").fails(125, &["--max-source"]).stdout, "");
}

#[test]
fn a_flag_overrides_the_configuration() {
    let folder = Folder::new();
    folder.write("run.toml", "[limits]\noutput = 2");
    folder.run("print('abc')", "--config run.toml").fails(124, &["2 bytes"]);
    folder.run("print('abc')", "--config run.toml --max-output 4").prints("abc\n");
}

#[test]
fn calls_past_the_limit_are_never_sent() {
    let (server, folder) = Server::start();
    let ended = folder.run(
        "for n in range(5):\n    try: mail('ada', n); print(n)\n    except: pass",
        "--config tools.toml --max-calls 2",
    );
    assert_eq!(ended.fails(124, &["limit of 2 calls", "--max-calls"]).stdout, "0\n1\n");
    assert_eq!(server.events().len(), 2);
}

#[test]
fn large_or_deep_arguments_are_never_sent() {
    let (server, folder) = Server::start();
    let flags = "--config tools.toml --max-arguments 4KiB";
    folder.run("echo('x' * 5000)", flags).fails(124, &["echo", "4 KiB", "--max-arguments"]);
    for source in ["x = []\nfor _ in range(300): x = [x]\necho(x)", "x = []; x.append(x); echo(x)"] {
        folder.run(source, flags).fails(1, &["ValueError", "200 levels"]);
    }
    assert!(server.events().is_empty());
}

#[test]
fn a_large_result_stops_the_run_and_a_deep_one_raises() {
    let (_, folder) = Server::start();
    let flags = "--config tools.toml --max-result 4KiB";
    folder.run("print(len(sized(4000)), len(nested(150)))", flags).prints("4000 1\n");
    folder.run("sized(5000)", flags).fails(124, &["sized", "--max-result"]);
    folder.run("nested(1000)", flags).fails(1, &["ToolError"]);
}

#[test]
fn a_large_value_fails_the_run() {
    let result = run("'x' * 50", "--max-result 10 --json").json();
    assert_eq!([&result["status"], &result["limit"]["name"]], ["limit", "result"]);
    assert!(result["value"].is_null());
}

#[test]
fn ctrl_c_cancels_the_run_and_its_tool() {
    let (server, folder) = Server::start();
    let running = folder.start("print('so far')\nhang()\nmail('ada', 1)", "--config tools.toml --plm off --json");
    server.wait_for("GET /hang");
    running.signal(Signal::INT);
    let result = running.wait().fails(130, &[]).json();
    assert_eq!([&result["status"], &result["stdout"]], ["cancelled", "so far\n"]);
    assert_eq!(result["physical"][0]["fate"], "cancelled");
    server.wait_for("closed");
    assert_eq!(server.events(), ["GET /hang", "closed"]);
}

#[test]
fn sigterm_stops_a_spinning_program() {
    let folder = Folder::new();
    let mut running = folder.start("print('ready')\nwhile True: pass", "");
    assert_eq!(running.line(), "ready");
    running.signal(Signal::TERM);
    running.wait().fails(143, &["cancelled"]);
}

#[test]
fn a_limit_that_is_caught_by_accident_allows_no_more_calls_and_no_success() {
    let (server, folder) = Server::start();
    for (step, flag) in [
        ("bytearray(64 << 20)", "--memory 16MiB"),
        ("open('a', 'wb', 0).write(bytes(2000))", "--max-disk 1000"),
        ("[open(str(n), 'w').close() for n in range(3)]", "--max-files 2"),
    ] {
        for (last, line) in [("1", serde_json::json!(null)), ("mail('ada', 'done')", 3.into())] {
            let source = format!("try: {step}\nexcept Exception: pass\n{last}");
            let result = folder.run(source, &format!("--config tools.toml --json {flag}")).json();
            assert!(
                result["status"] == "limit" && result["value"].is_null() && result["error"]["line"] == line,
                "{result}"
            );
        }
    }
    assert!(server.events().is_empty());
}
