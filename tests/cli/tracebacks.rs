//! Errors read as CPython's do: with the program's source lines, and none of the bootstrap's frames.

use crate::cli::support::run;

#[test]
fn an_uncaught_exception_shows_the_programs_frames() {
    let expected = r#"Traceback (most recent call last):
  File "main.py", line 3, in <module>
    f()
    ~^^
  File "main.py", line 2, in f
    raise ValueError('bad')
ValueError: bad
"#;
    assert_eq!(run("def f():\n    raise ValueError('bad')\nf()", "").fails(1, &[]).stderr, expected);
}

#[test]
fn a_top_level_await_adds_no_frames() {
    let ended = run("import asyncio\nawait asyncio.sleep(0)\nraise ValueError('bad')", "");
    let trace = "Traceback (most recent call last):\n  File \"main.py\", line 3, in <module>\n";
    assert_eq!(ended.fails(1, &[]).stderr, format!("{trace}    raise ValueError('bad')\nValueError: bad\n"));
    run("import asyncio, sys\nawait asyncio.sleep(0)\nsys.exit(3)", "").fails(3, &[]);
    assert_eq!(run("import asyncio\nawait asyncio.sleep(0, 42)", "--json").json()["value"], 42);
}

#[test]
fn a_threads_exception_shows_none_of_the_bootstrap() {
    for last in ["threading.Thread(target=fail).start()", "cf.ThreadPoolExecutor().submit(fail).result()"] {
        let ended = run(format!("import threading, concurrent.futures as cf\ndef fail(): 1 / 0\n{last}"), "");
        assert!(ended.stderr.contains("line 2, in fail") && !ended.stderr.contains("_pysolate"), "{}", ended.stderr);
    }
}

#[test]
fn a_syntax_error_has_no_traceback_and_runs_nothing() {
    let ended = run("print('ran')\nreturn 1", "");
    let expected = "  File \"main.py\", line 2\n    return 1\n    ^^^^^^^^\nSyntaxError: 'return' outside function\n";
    assert_eq!((ended.code, &*ended.stdout, &*ended.stderr), (1, "", expected));
}

#[test]
fn chained_exceptions_show_both_and_the_librarys_source() {
    let source =
        "import json\ntry:\n    json.loads('{')\nexcept ValueError as error:\n    raise KeyError(1) from error";
    let ended = run(source, "");
    ended.fails(1, &["    json.loads('{')\n", "_default_decoder.decode(s)", "direct cause", "KeyError: 1\n"]);
    assert!(!ended.stderr.contains("_pysolate"), "{}", ended.stderr);
}

#[test]
fn the_stack_starts_in_the_program() {
    for (last, frames) in [
        ("show()", "<module> show"),
        ("atexit.register(show)", "show"),
        ("sys.excepthook = show; 1 / 0", "show"),
        ("class A: __del__ = show\na = A()", "show"),
    ] {
        let show = "def show(*args): print(*[frame.name for frame in traceback.extract_stack()])";
        assert_eq!(run(format!("import atexit, sys, traceback\n{show}\n{last}"), "").stdout.trim(), frames, "{last}");
    }
    let ended = run("import traceback\ntraceback.print_stack()", "");
    assert_eq!(ended.stderr, "  File \"main.py\", line 2, in <module>\n    traceback.print_stack()\n");
}

#[test]
fn errors_in_exit_functions_and_finalisers_show_their_lines_and_keep_the_status() {
    for last in ["import atexit; atexit.register(fail)", "class A: __del__ = fail\na = A()"] {
        let ended = run(format!("def fail(*args):\n    raise ValueError('late')\n{last}"), "");
        let trace = "last):\n  File \"main.py\", line 2, in fail\n    raise ValueError('late')\nValueError: late\n";
        ended.fails(0, &["Exception ignored", trace]);
    }
}

#[test]
fn a_profiler_left_on_sees_only_the_program() {
    run("import sys\nsys.setprofile(lambda frame, event, arg: print(frame.f_code.co_name, event))", "")
        .prints("<module> return\n");
}

#[test]
fn a_warning_shows_its_line() {
    let ended = run("import warnings\nwarnings.warn('old', DeprecationWarning)", "");
    assert_eq!(ended.stderr, "main.py:2: DeprecationWarning: old\n  warnings.warn('old', DeprecationWarning)\n");
}
