//! Overlap that a program asks for, which needs no contract. Each call takes 200 ms unless it says otherwise.

use pysolate::{Config, EffectState, Plm, Status};

use super::shop::{Shop, stdout};
use super::threads::{IMPORTS, assert_replays, run};

const HELPER: &str = "def two(key): return current(current(key)['name'] * 2)['name']\n";

async fn expect(cases: &[(u32, &str, &str)]) {
    for (&(millis, printed, source), mode) in cases.iter().flat_map(|case| [(case, Plm::Off), (case, Plm::Full)]) {
        let result = run(mode, source).await;
        let seen = (result.elapsed_ms as u32 / 100 * 100, stdout(&result), String::from_utf8_lossy(&result.stderr));
        assert_eq!(seen, (millis, printed, "".into()), "{source}");
        assert_replays(&result, source).await;
    }
}

#[tokio::test(start_paused = true)]
async fn asyncio_takes_tool_calls() {
    expect(&[
        (200, "2\n", "print(len(await asyncio.gather(put('a'), shop.add(key='b'))))"),
        (200, "3\n", "from asyncio import gather\nprint(len(await gather(*map(current, 'abc'))))"),
        (200, "3\n", "get = functools.partial(current, ms=200)\nprint(len(await asyncio.gather(*[get(k) for k in 'abc'])))"),
        (200, "3\n", "tasks = [current(k) for k in 'abc']\nprint(len(await asyncio.gather(*tasks)))"),
        (200, "3\n", "tasks = []\nfor k in 'abc': tasks.append(current(k))\nprint(len(await asyncio.gather(*tasks)))"),
        (200, "2\n", "a = current('a'); b = current('b')\nprint(len(await asyncio.gather(a, b)))"),
        (200, "a\n", "t = asyncio.get_running_loop().create_task(current('a'))\nawait put('b')\nprint((await t)['name'])"),
        (200, "1\n", "async with asyncio.TaskGroup() as g: ts = [g.create_task(put(k)) for k in 'ab']\nprint(ts[1].result().count('w'))"),
        (400, "3\n", "async def f(k): return await current((await current(k))['name'])\nprint(len(await asyncio.gather(*map(f, 'abc'))))"),
        (300, "b\na\n", "for it in asyncio.as_completed([current('a', 300), current('b', 100)]): print((await it)['name'])"),
        (200, "tick\ndone\n", "async def f(): await asyncio.sleep(0); print('tick')\nt = asyncio.create_task(f())\nawait put('a')\nprint('done')"),
        (200, "ToolError\n", "print(type((await asyncio.gather(current('missing'), put('a'), return_exceptions=True))[0]).__name__)"),
        // The tool has 16 slots.
        (1400, "100\n", "print(len(await asyncio.gather(*map(put, range(100)))))"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn any_other_call_gives_its_plain_result() {
    expect(&[
        (400, "a 2\n", "rs = [current(k) for k in 'ab']\nprint(rs[0]['name'], len(await asyncio.gather(*rs)))"),
        (400, "ab\n", "import asyncio\ndef gather(*rs): print(''.join(r['name'] for r in rs))\ngather(current('a'), current('b'))"),
        (400, "a\n", "import asyncio\nclass Todo:\n    def create_task(self, r): print(r['name']); put('b')\nTodo().create_task(current('a'))"),
        (400, "a\n", "print((await current(current('a')['name']))['name'])"),
        (200, "a\n", "async def f(): return current('a')['name']\nprint(await f())"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn helpers_in_threads_overlap_at_every_step() {
    let cases = [
        (400, "aabbcc\n", "print(''.join(Pool().map(two, 'abc')))"),
        (800, "aabbcc\n", "print(''.join(Pool(2).map(two, 'abc')))"),
        (400, "aabb\n", "print(''.join(await asyncio.gather(*(asyncio.to_thread(two, k) for k in 'ab'))))"),
        (400, "bb\n", "t = threading.Thread(target=two, args='a'); t.start(); print(two('b')); t.join()"),
        (200, "ToolError\n", "print(type(Pool().submit(two, 'missing').exception()).__name__)"),
        (
            800,
            "2\n",
            "lock = threading.Lock()\ndef f(k):\n    with lock: return two(k)\nprint(len(list(Pool().map(f, 'ab'))))",
        ),
        (
            200,
            "1\n",
            "def f(k): return asyncio.run(g(k))\nasync def g(k): return await current(k)\nprint(list(Pool().map(f, 'ab'))[1]['n'])",
        ),
        (1400, "100\n", "print(len(list(Pool(100).map(lambda k: put(k), range(100)))))"),
    ];
    for (millis, printed, source) in cases {
        expect(&[(millis, printed, &format!("{HELPER}{source}"))]).await;
    }
}

// A guest's timers follow the real clock. The slow call outlasts the run's time limit.
#[tokio::test]
async fn a_call_that_timed_out_is_reported_and_one_that_was_left_is_finished() {
    for (source, effect) in [
        ("try: await asyncio.wait_for(put('a', 10**6), 0.1)\nexcept TimeoutError: print('late')", EffectState::Unknown),
        ("asyncio.create_task(put('a'))\nawait asyncio.sleep(0)", EffectState::Done),
    ] {
        let result = run(Plm::Full, source).await;
        assert_eq!((result.status, result.calls[0].effect), (Status::Ok, Some(effect)), "{source}");
        assert_replays(&result, source).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waits_for_room_keeps_its_arguments_and_is_not_made_once_cancelled() {
    let (shop, runtime) = Shop::open(Config::default());
    let source = "import asyncio\nk = []\nts = [asyncio.create_task(put((k.append(n), k)[1])) for n in range(34)]\n\
                  k.clear(); ts.pop().cancel(); await asyncio.gather(*ts)";
    let result = runtime.run(source).await.unwrap();
    assert_eq!((result.status, shop.log().len()), (Status::Ok, 33));
    assert!(shop.log()[32].ends_with("31, 32])"), "{:?}", shop.log());
}

#[tokio::test]
async fn a_session_goes_on_after_any_of_them() {
    let session = Shop::open(Config::default()).1.session();
    for (source, printed) in [
        (&*format!("{IMPORTS}{HELPER}t = asyncio.create_task(current('a'))\nawait asyncio.sleep(0)"), ""),
        ("try: await asyncio.wait_for(put('a', 10**6), 0.1)\nexcept TimeoutError: print((await t)['name'])", "a\n"),
        (
            "def poll():\n    while True: current('a')\nthreading.Thread(target=poll, daemon=True).start()\nprint(two('b'))",
            "bb\n",
        ),
        ("print(*Pool().map(two, 'cd'), len(await asyncio.gather(*map(current, 'ef'))))", "cc dd 2\n"),
    ] {
        let result = session.run(source).await.unwrap();
        assert_eq!((stdout(&result), &result.error), (printed, &None), "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_daemon_that_calls_for_ever_does_not_keep_a_run_alive() {
    expect(&[(
        200,
        "",
        "def poll():\n    while True: current('a', 900)\nthreading.Thread(target=poll, daemon=True).start()\nput('b')",
    )])
    .await;
}
