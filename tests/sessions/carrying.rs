//! What of Python's state one cell leaves to the next.

use std::time::Duration;

use pysolate::{Error, Limits, Package, Status, Value};

use super::{carries, session, value};

#[tokio::test]
async fn objects_that_cannot_be_pickled_carry_over() {
    let first = "import sqlite3, re\ndb = sqlite3.connect('d'); db.execute('create table t(n)')\n\
                 db.execute('insert into t values (7)')\nsquares = (n * n for n in range(9)); next(squares)\n\
                 class A:\n    double = staticmethod(lambda n: n * 2)\nfound = re.finditer('.', 'ab'); next(found)";
    let last =
        "db.commit()\n[A.double(next(squares)), *sqlite3.connect('d').execute('select n from t'), next(found)[0]]";
    carries(&[first, "next(squares)", last], r#"[8, [7], "b"]"#).await;
}

#[tokio::test]
async fn open_files_keep_their_numbers_positions_and_flags() {
    let first = "import os, tempfile\nos.mkdir('d'); os.chdir('d'); os.umask(0o077)\ngap = open('gap', 'w')\n\
                 a = open('a', 'w+b', 0); a.write(b'0123'); a.seek(1)\nlog = open('a', 'ab', 0)\ngap.close()\n\
                 nameless = tempfile.TemporaryFile(); nameless.write(b'kept'); nameless.flush()\n\
                 folder = os.open('.', os.O_RDONLY); listing = os.scandir(); next(listing)\n\
                 null, out = open(os.devnull, 'w'), open('/dev/stdout', 'w')";
    let last = "other = open('other', 'w'); nameless.seek(0); print(1, file=null, flush=True); print(file=out, flush=True)\n\
                [a.read().decode(), nameless.read().decode(), os.stat('a', dir_fd=folder).st_size, next(listing).name,\n\
                 os.stat('other').st_mode & 0o777, os.getcwd()]";
    let expected = r#"["x23y", "kept", 5, "gap", 384, "/tmp/d"]"#;
    carries(&[first, "a.write(b'x'); a.seek(1); a.truncate(4)", "log.write(b'y')", last], expected).await;
}

#[tokio::test]
async fn a_large_memory_carries_over_as_parts_of_it_change() {
    let first = "big = bytearray(b'a') * (40 << 20)\nrows = [{'n': n} for n in range(20_000)]";
    let change = "big[5 << 20:8 << 20] = b'b' * (3 << 20)\nbig[-1] = 0\nrows[7]['n'] = 0";
    let last = "[big.count(b'a'), big.count(b'b'), big[-1], sum(row['n'] for row in rows)]";
    carries(&[first, change, "big[6 << 20] = 97", last], "[38797312, 3145727, 0, 199989993]").await;
}

#[tokio::test]
async fn pools_tasks_and_future_imports_carry_over() {
    let first = "from __future__ import annotations\nimport asyncio, concurrent.futures, decimal\n\
                 pool = concurrent.futures.ThreadPoolExecutor(2)\nfirst = pool.submit(lambda: 1)\n\
                 queue = asyncio.Queue()";
    let second =
        "task = asyncio.create_task(queue.get())\nawait asyncio.sleep(0)\ndecimal.setcontext(decimal.Context(3))";
    let third = "def f(x: missing): pass\nqueue.put_nowait(5)\nfive = await task";
    let last =
        "[first.result(), pool.submit(lambda: 2).result(), five, f.__annotations__, str(decimal.Decimal(1) / 3)]";
    carries(&[first, second, third, last], r#"[1, 2, 5, {"x": "missing"}, "0.333"]"#).await;
}

#[tokio::test]
async fn a_daemon_that_still_waits_is_ended_and_the_cell_says_so() {
    let session = session();
    let start = "import threading, time\nlog, never = [], threading.Event()\n\
                 def tidy():\n    try: never.wait()\n    finally: log.append('ended')\n\
                 def stubborn():\n    while True:\n        try: never.wait()\n        except BaseException: pass\n\
                 threads = [threading.Thread(target=f, daemon=True) for f in (tidy, stubborn)]\n\
                 for thread in threads: thread.start()\ntime.sleep(0.01)";
    let result = session.run(start).await.unwrap();
    assert!(result.kept && String::from_utf8_lossy(&result.stderr).contains("ended the daemon threads"), "{result:?}");
    let last = "import gc; gc.collect()\nnew = threading.Thread(target=log.append, args=[1]); new.start(); new.join()\n\
                [log, [thread.is_alive() for thread in threads]]";
    assert_eq!(value(session.run(last)).await, r#"[["ended", 1], [False, False]]"#);
}

#[tokio::test]
async fn exit_functions_and_finalisers_do_not_run_between_cells() {
    let first = "import atexit\nlog = []\natexit.register(log.append, 'exit')\n\
                 class A:\n    def __del__(self): log.append('del')\na = A()";
    carries(&[first, "seen = log[:]\ndel a\n[seen, log]"], r#"[[], ["del"]]"#).await;
}

#[tokio::test]
async fn a_traceback_shows_each_cells_own_lines() {
    let session = session();
    value(session.run("def inner():\n    raise KeyError(1)").filename("cell.py")).await;
    value(session.run("def outer():\n    inner()").filename("cell.py")).await;
    let result = session.run("\n\nouter()").await.unwrap();
    let stderr = String::from_utf8_lossy(&result.stderr);
    let places = [
        "\"<cell 3>\", line 3, in <module>\n    outer()",
        "(cell 2)\", line 2, in outer\n    inner()",
        "raise KeyError(1)",
    ];
    assert!(places.iter().all(|place| stderr.contains(place)), "{stderr}");
    assert_eq!(result.error.unwrap().line, Some(3));
}

#[tokio::test]
async fn a_cell_is_kept_unless_it_is_stopped_or_crashes() {
    let (session, mut limits) = (session(), Limits::default());
    (limits.memory, limits.output, limits.disk) = (32 << 20, 1000, 1000);
    value(session.run("import os\nrows = []")).await;
    for (number, (ending, kept)) in [
        ("1 / 0", true),
        ("raise SystemExit(3)", true),
        ("os._exit(0)", false),
        ("os.abort()", false),
        ("bytes(64 << 20)", false),
        ("print('.' * 2000)", false),
        ("open('big', 'wb', 0).write(bytes(2000))", false),
    ]
    .into_iter()
    .enumerate()
    {
        let cell = format!("rows.append({number}); open('{number}', 'w').close()\n{ending}");
        let result = session.run(cell).limits(limits.clone()).await.unwrap();
        assert!(result.kept == kept && result.status != Status::Ok, "{result:?}");
    }
    assert_eq!(session.run("rows.append(").await.unwrap().status, Status::Error);
    limits.timeout = Duration::from_millis(50);
    assert!(!session.run("rows.append(9)\nwhile True: pass").limits(limits).await.unwrap().kept);
    assert_eq!(value(session.run("[rows, os.listdir()]")).await, r#"[[0, 1], ["0", "1"]]"#);
}

#[tokio::test]
async fn a_second_cell_is_refused_and_a_dropped_one_frees_the_session() {
    let session = session();
    value(session.run("n = 1")).await;
    let mut first = session.run("n = 2\nimport time; time.sleep(1000)").into_future();
    assert!(futures::poll!(&mut first).is_pending());
    assert!(matches!(session.run("n = 3").await, Err(Error::Busy)));
    assert!(matches!(session.write_file("/tmp/a", "a"), Err(Error::Busy)));
    assert_eq!(value(session.fork().run("n")).await, "1");
    drop(first);
    assert_eq!(value(session.run("n")).await, "1");
}

#[tokio::test]
async fn inputs_last_until_a_cell_has_its_own() {
    let session = session();
    assert_eq!(value(session.run("inputs").inputs(Value::Int(1))).await, "1");
    assert_eq!(value(session.run("inputs")).await, "1");
    assert_eq!(value(session.run("inputs").inputs(Value::Int(2))).await, "2");
}

#[tokio::test]
async fn clocks_never_go_back() {
    let read = "import time\nsum(range(300_000)); time.sleep(0.05)\nthen = time.monotonic(), time.process_time()";
    carries(&[read, "[time.monotonic() > then[0], time.process_time() > then[1]]"], "[True, True]").await;
}

/// Which of the expressions give the same in two forks.
async fn alike_in_forks(first: &str, draws: &str) -> Vec<bool> {
    let session = session();
    value(session.run(first)).await;
    let (one, other) = (session.fork().run(draws).await.unwrap(), session.run(draws).await.unwrap());
    let (Value::List(one), Value::List(other)) = (&one.value, &other.value) else { panic!("{one:?}") };
    one.iter().zip(other).map(|(one, other)| one == other).collect()
}

#[tokio::test]
async fn forks_share_only_the_generators_that_were_seeded() {
    let first = "import random, tempfile\nrandom.gauss()\ntempfile.mktemp()\n\
                 own, seeded, noted = random.Random(), random.Random(1), random.Random()\nnoted.getstate()";
    let draws = "[random.gauss(), own.random(), tempfile.mktemp(), seeded.random(), noted.random()]";
    assert_eq!(alike_in_forks(first, draws).await, [false, false, false, true, true]);
    carries(&["from random import *\nseed(1)", "random()"], "0.13436424411240122").await;
}

#[tokio::test]
async fn that_holds_for_numpys_too() {
    crate::packages::set_up(Package::Numpy);
    let first = "import numpy as np\nnp.random.rand()\nown, set_, seeded = [np.random.default_rng(n) for n in (None, None, 1)]\n\
                 set_.bit_generator.state = seeded.bit_generator.state";
    let draws = "[np.random.rand(), own.random(), seeded.random(), set_.random()]";
    assert_eq!(alike_in_forks(first, draws).await, [false, false, true, true]);
    carries(&["import numpy as np\nnp.random.seed(0)", "np.random.rand()"], "0.5488135039273248").await;
}
