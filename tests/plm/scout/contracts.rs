//! What the scout may not start, and when it does not run at all.

use pysolate::{Access, Config, Mount, Origin, Plm, Value};

use super::super::shop::{Shop, agreed_in, stdout};
use super::{expect, scouted};

#[tokio::test(start_paused = true)]
async fn a_same_path_tool_is_never_guessed() {
    for body in [
        "for key in 'abcd':\n    if paid(key)['n']:\n        break",
        "for key in 'abcd':\n    if work(key)['n']:\n        continue\n    paid(key)",
        "for key in ('missing', 'b'):\n    try:\n        work(key)\n        paid(key + '!')\n    except ToolError:\n        break",
        "for key in 'ab':\n    u = work(key)\n    try:\n        u['absent']\n        paid(key)\n    except KeyError:\n        pass",
        "import contextlib\nfor key in 'ab':\n    with contextlib.suppress(KeyError):\n        work(key)['absent']\n        paid(key)",
        "import sys\ndef check(u):\n    if u['n']:\n        sys.exit()\nfor key in 'ab':\n    check(work(key))\n    paid(key)",
        "keys = ['x']\nalias = keys\nfor key in 'ab':\n    if work(key)['n']:\n        keys.clear()\nfor key in alias:\n    paid(key)",
        "state = {'key': 'x'}\nfor key in 'ab':\n    if work(key)['n']:\n        state['key'] = key\npaid(state['key'].title())",
        "a, b = ['x'], ['y']\nfor key in 'ab':\n    (a if work(key)['n'] else b).insert(0, key)\npaid(a[0].title())",
        "kept = [k for k in 'ab' if work(k)['n']]\nif not kept:\n    paid('none')\npaid(len(kept))",
        "for i, key in enumerate(k for k in 'abc' if k == 'c' or work(k)['n']):\n    paid(i)",
        "print(all(not paid(key)['n'] for key in 'abc'))",
        "mode = 'x'\ndef change():\n    global mode\n    mode = 'y'\nfor key in 'ab':\n    work(key)['n'] and change()\n    paid(mode)",
        "import random\nfor key in 'ab':\n    if work(key)['n']:\n        random.seed(key)\n    paid(random.random())",
    ] {
        let (result, _, _) = scouted(body).await;
        assert!(result.scout.is_some(), "{body}");
        let wasted = result.physical.iter().filter(|work| &*work.tool == "paid" && work.fate.is_waste());
        assert_eq!(wasted.count(), 0, "{body}\n{:#?}", result.physical);
    }
}

#[tokio::test(start_paused = true)]
async fn effects_and_current_reads_stay_in_place() {
    let (result, _, wasted) = scouted("for key in 'abc':\n    work(key)\n    put(key)\n    print(current(key))").await;
    let early: Vec<_> = result.physical.iter().filter(|it| it.origin != Origin::Demand).map(|it| &*it.tool).collect();
    assert_eq!((early, wasted), (vec!["work", "work"], 0));
}

#[tokio::test(start_paused = true)]
async fn only_immutable_reads_go_ahead_of_an_effect() {
    expect(&[
        (2, 0, "put('a')\nfor key in 'abcd':\n    print(leased(key))"),
        (4, 0, "for key in 'ab':\n    put(key)\n    print(leased(key))"),
        (4, 0, "for key in 'ab':\n    put(leased(key)['name'])"),
        (4, 0, "def save(u):\n    put('b')\nfor key in 'ab':\n    if leased(key):\n        save(key)"),
        (1, 0, "put('a')\nfor key in 'wxyz':\n    print(paid(key))"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_result_is_built_on_only_if_it_cannot_go_stale() {
    let program = |tool| format!("for key in 'abc':\n    paid({tool}(key)['name'] + '!')");
    expect(&[(2, 0, &program("leased")), (4, 0, &program("versioned"))]).await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_both_the_plan_and_the_scout_find_is_made_once() {
    expect(&[(2, 0, "for key in 'ab':\n    paid(key)\nuser = paid('cc')\nprint(paid(user['name'] + '!'), paid('d'))")])
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_run_with_nothing_to_find_starts_no_scout() {
    for source in [
        "for n in range(3):\n    print(n)",
        "for key in []:\n    paid(key)",
        "print(paid('a b'.title()))",
        "a = paid('a')\nprint(paid(a['name']), paid('b'))",
        "for key in 'abc':\n    put(key)",
    ] {
        assert_eq!(scouted(source).await.0.scout, None, "{source}");
    }
    let (result, _) = agreed_in(Plm::Static, "for key in 'abc':\n    paid(key)").await;
    assert_eq!((result.scout, result.elapsed_ms), (None, 600.0));
}

#[tokio::test(start_paused = true)]
async fn it_sees_the_real_runs_input_clock_and_randomness() {
    let source = "import random, sys, time, uuid
base = [sys.stdin.readline(), sys.argv[1], inputs['k'], time.time(), time.monotonic(), random.random(), uuid.uuid4().hex]
for part in base:
    paid(f'{part} {base}')";
    let run = Shop::open(Config::default()).1.run(source).stdin(&b"line\n"[..]).args(["arg"]);
    let result = run.inputs(Value::dict([("k", 1.into())])).await.unwrap();
    assert_eq!((result.calls.len(), result.physical.len()), (7, 7), "{:?}", result.error);
    assert!(result.elapsed_ms < 210.0, "{result:#?}");
}

#[tokio::test(start_paused = true)]
async fn its_output_and_its_writes_go_nowhere() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::default();
    config.mounts.push(Mount::open(folder.path(), "/workspace", Access::ReadWrite).unwrap());
    let source = "import os
for key in 'abc':
    work(key)
    os.write(1, key.encode())
    with open('log', 'a') as log:
        log.write(key)";
    let result = Shop::open(config).1.run(source).await.unwrap();
    assert_eq!(result.scout.as_ref().map(|scout| scout.hints), Some(2));
    assert_eq!((stdout(&result), &*std::fs::read_to_string(folder.path().join("log")).unwrap()), ("abc", "abc"));
}
