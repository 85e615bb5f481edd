//! Collecting a result late overlaps it with computation, and no program can tell.

use std::task::Poll;

use pysolate::{Config, Plm, Status};

use super::observed;
use super::shop::{Shop, agreed, stdout};

const SUNK: &str = "x = total('a')\nn = 0\nfor i in range(5):\n    n += i\n";

fn is_sunk(source: &str) -> bool {
    let mut config = Config::default();
    config.tools = Shop::new().tools();
    pysolate::explain(&config, source.as_bytes()).unwrap().to_string().contains("is collected after")
}

/// The tool never answers in time. A guest that waits for it is idle, so the clock jumps to the timeout. A guest
/// that computes keeps yielding, and is cancelled for that.
#[tokio::test(start_paused = true)]
async fn the_guest_computes_while_the_call_is_in_flight() {
    for (plm, status) in [(Plm::Off, Status::Limit), (Plm::Static, Status::Cancelled)] {
        let (shop, runtime) = Shop::open(Config::default());
        let mut polls = 0;
        let computing = std::future::poll_fn(move |_| {
            polls += shop.log().len();
            if polls > 50 { Poll::Ready(()) } else { Poll::Pending }
        });
        let source = "x = total('a', 99_000)\nn = 0\nfor i in range(10 ** 9):\n    n += i\n";
        assert_eq!(runtime.run(source).plm(plm).cancel_on(computing).await.unwrap().status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn tracebacks_are_as_written() {
    for source in [
        format!("{SUNK}x['absent']"),
        SUNK.replace("'a'", "'missing'"),
        SUNK.replace("'a'", "\n    range(1),\n"),
        SUNK.replace("'a'", "1, 2, 3"),
    ] {
        assert!(is_sunk(&source), "{source}");
        assert_eq!(agreed(&source).await.0.status, Status::Error);
    }
}

#[tokio::test(start_paused = true)]
async fn statements_are_counted_as_cpython_counts_them() {
    for before in [
        "'''doc\nx = 1\n'''\na = 1; b = 2;\n",
        "\u{feff}import os, sys\r\nfrom math import (pi,\r e)\r\n",
        "if 1: a = 1; b = 2\nelse: pass\n\x0cc: int\n# note\n",
        "@staticmethod\ndef f(): pass\nmatch 1:\n    case 1: pass\nglobal z\na = 1 + \\\n2\n",
    ] {
        let source = format!("{before}{SUNK}print(x['n'], n)");
        assert!(is_sunk(&source), "{source}");
        assert_eq!(stdout(&agreed(&source).await.0), "1 10\n");
    }
    for misleading in ["if 1:\n  a = 1\n\\\n  b = 2\n", "# coding: unicode_escape\n#\\nint('1')\\nint('2')\n"] {
        assert_eq!(stdout(&agreed(&format!("{misleading}{SUNK}print(x['n'], n)")).await.0), "1 10\n");
    }
}

#[tokio::test(start_paused = true)]
async fn a_program_that_looks_at_itself_sees_nothing() {
    let tracer = "import sys\ndef note(frame, event, arg):\n    print(event, frame.f_lineno)\n    return note\n";
    for source in [
        format!("{SUNK}print(list(locals()))"),
        format!("{SUNK}print(eval('x'), eval('work(n)'))"),
        format!("import sys\n{SUNK}print(list(sys._getframe().f_globals))"),
        format!("{tracer}sys._getframe().f_trace = note\nsys.settrace(note)\n{SUNK}"),
        format!("{tracer}getattr(sys, '_get' + 'frame')().f_trace = note\ngetattr(sys, 'set' + 'trace')(note)\n{SUNK}"),
        format!("{SUNK}ｘ = sum(range(3))\nprint(x)"),
        "def f(key):\n    a = work(key)\n    b = work('b')\n    print(locals())\nf('a')".into(),
    ] {
        let (result, _) = agreed(&source).await;
        assert!(result.status == Status::Ok && !result.stdout.is_empty(), "{}", observed(&result));
    }
}
