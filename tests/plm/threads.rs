//! Top-level `await`, `asyncio` and thread pools. Each call takes 200 ms, so a program's time counts its waves.

use pysolate::{Config, Plm, Recording, RunResult, Status};

use super::observed;
use super::scout::expect;
use super::shop::{Shop, ms, stdout};

pub(super) const IMPORTS: &str =
    "import asyncio, functools, threading, concurrent.futures as cf; Pool = cf.ThreadPoolExecutor\n";

pub(super) async fn run(mode: Plm, source: &str) -> RunResult {
    Shop::open(Config::default()).1.run(format!("{IMPORTS}{source}")).plm(mode).record().await.unwrap()
}

pub(super) async fn assert_replays(result: &RunResult, source: &str) {
    let recording = Recording::from_bytes(&result.recording().unwrap().to_bytes()).unwrap();
    let (shop, runtime) = Shop::open(Config::default());
    let replayed = runtime.run(format!("{IMPORTS}{source}")).replay(recording).await.unwrap();
    assert_eq!((stdout(&replayed), replayed.status, shop.log().len()), (stdout(result), result.status, 0), "{source}");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_a_tool_runs_concurrently_whatever_its_contract() {
    for (waves, printed, source) in [
        (1, "abcdefgh", "for it in Pool().map(current, 'abcdefgh'): print(it['name'], end='')"),
        (3, "abcdefgh", "for it in Pool(3).map(current, 'abcdefgh'): print(it['name'], end='')"),
        (1, "3", "with Pool() as pool: print(len([pool.submit(put, key) for key in 'abc']), end='')"),
        (1, "ab", "for it in Pool().map(functools.partial(shop.get, ms=200), 'ab'): print(it['name'], end='')"),
        (1, "8", "print(len(await asyncio.gather(*(asyncio.to_thread(current, k) for k in 'abcdefgh'))), end='')"),
        (1, "a", "print((await asyncio.get_running_loop().run_in_executor(None, current, 'a'))['name'], end='')"),
        (
            2,
            "bca",
            "pool = Pool()
for it in cf.as_completed([pool.submit(current, k, ms=t) for k, t in zip('abc', (400, 100, 200))]):
    print(it.result()['name'], end='')",
        ),
        (
            1,
            "late",
            "try:
    await asyncio.wait_for(asyncio.to_thread(current, 'a'), 0)
except TimeoutError:
    print('late', end='')
    current('b')",
        ),
        (
            1,
            "False current: not found",
            "slow, bad = (Pool().submit(current, key) for key in ('a', 'missing'))
print(slow.done(), bad.exception(), end='')",
        ),
        (
            3,
            "90",
            "pools = [Pool(30) for _ in range(3)]
calls = [pool.submit(tool, 'a') for pool, tool in zip(pools, (current, leased, paid)) for _ in range(30)]
print(len(cf.wait(calls).done), end='')",
        ),
    ] {
        for mode in [Plm::Off, Plm::Full] {
            let result = run(mode, source).await;
            assert_eq!((stdout(&result), &result.error), (printed, &None), "{source}");
            // Three pools of 30 share 32 open calls, and each tool takes 16 at once.
            let exact = printed != "90";
            let took = result.elapsed_ms as u32 / 200;
            assert!(if exact { took == waves } else { took <= 2 * waves }, "{took} waves: {source}");
            assert_replays(&result, source).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn reads_within_tasks_overlap_by_their_contract() {
    let programs = [
        (2, "with Pool(4) as pool:\n    print(list(pool.map(lambda key: paid(key)['name'], 'abcdefgh')))"),
        (1, "for key in 'abcd':\n    print((await paid(key))['name'])"),
        (
            1,
            "def get(key):
    try:
        return paid(key)
    except ToolError:
        return None
with Pool() as pool:
    tasks = {pool.submit(get, key): key for key in 'abcd'}
    print(sorted(tasks[task] for task in cf.as_completed(tasks)))",
        ),
        (2, "def get(key):\n    return paid(paid(key)['name'] * 2)\nprint(list(Pool().map(get, 'abcd')))"),
        (1, "async def get(key):\n    return paid(key)\nprint(await asyncio.gather(*map(get, 'abcd')))"),
        (
            1,
            "async def get(key):
    try:
        return paid(key)
    except ToolError:
        return None
print(await asyncio.gather(*map(get, 'abcd')))",
        ),
        (
            1,
            "def get(key):\n    return paid(key)\nprint(await asyncio.gather(*(asyncio.to_thread(get, k) for k in 'abcd')))",
        ),
        (
            2,
            "async def get(key):
    user = await asyncio.to_thread(lambda: paid(key))
    return await asyncio.to_thread(lambda: paid(user['name'] * 2))
async def main():
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(get(key)) for key in 'abcd']
    print([task.result() for task in tasks])
asyncio.run(main())",
        ),
        (
            1,
            "found = {}
def get(key):
    found[key] = paid(key)
threads = [threading.Thread(target=get, args=(key,)) for key in 'abcd']
for thread in threads: thread.start()
for thread in threads: thread.join()
print(found)",
        ),
        (
            1,
            "async def get(key):\n    return paid(key)\nfor task in asyncio.as_completed(map(get, 'abcd')):\n    await task",
        ),
        (1, "pool = Pool()\ncf.wait([pool.submit(lambda key: leased(key), key) for key in 'abcd'], timeout=10)"),
        (1, "await asyncio.sleep(0)\nprint(paid('a'), paid('b'))"),
    ];
    let sources = programs.map(|(waves, source)| (waves, format!("{IMPORTS}{source}")));
    expect(&sources.iter().map(|(waves, source)| (*waves, 0, &**source)).collect::<Vec<_>>()).await;
}

#[tokio::test(start_paused = true)]
async fn a_thread_reads_what_an_earlier_one_wrote() {
    let source =
        "def work(key):\n    put(key)\n    return leased('a'), leased('b')\nprint(list(Pool(1).map(work, 'ab')))";
    assert_eq!(observed(&run(Plm::Full, source).await), observed(&run(Plm::Off, source).await));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_stopped_with_a_call_open_replays() {
    let source = "pool = Pool()\nhung = pool.submit(current, 'a', ms=10**6)\nprint(current('b'))\nhung.result()";
    let mut config = Config::default();
    config.limits.timeout = ms(1000);
    let result = Shop::open(config).1.run(format!("{IMPORTS}{source}")).record().await.unwrap();
    assert_eq!((result.status, stdout(&result)), (Status::Limit, "{'name': 'b', 'n': 1}\n"));
    assert_replays(&result, source).await;
}

#[tokio::test(start_paused = true)]
async fn awaiting_a_tool_gives_its_result() {
    for source in [
        "print(await put('a'))",
        "later = put('a')\nprint(await later)",
        "async def f(tool): return await tool('a')\nprint(asyncio.run(f(put)))",
        "print(asyncio.run(put('a')))",
        "print(*await asyncio.gather(put('a')))",
        "print(await asyncio.wait_for(put('a'), 9))",
        "print(await asyncio.create_task(put('a')))",
        "print(await asyncio.shield(put('a')))",
        "for it in asyncio.as_completed([put('a')]): print(await it)",
        "print((await asyncio.wait([put('a')]))[0].pop().result())",
        "async with asyncio.TaskGroup() as group: task = group.create_task(put('a'))\nprint(task.result())",
        "open('m.py', 'w').write('async def f(tool): return await tool(\"a\")')\nimport m\nprint(await m.f(put))",
    ] {
        let result = run(Plm::Full, source).await;
        assert_eq!((stdout(&result), result.calls.len()), ("written\n", 1), "{source}: {:?}", result.error);
    }
    assert_eq!(run(Plm::Full, "put('a')\nawait [1]").await.error.unwrap().kind, "TypeError");
    let result = run(Plm::Full, "len(await asyncio.gather(*[work(key) for key in 'abcdefgh']))").await;
    assert_eq!((result.value, result.elapsed_ms as u32 / 200), (8.into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_repeated_after_any_kind_of_sleep_gets_a_new_answer() {
    for sleep in ["import time; time.sleep(0.01)", "await asyncio.sleep(0.01)", "threading.Event().wait(0.01)"] {
        for source in [
            "a = leased('drift')\nSLEEP\nb = leased('drift')\nprint(a, b)",
            "for _ in 'ab':\n    print(leased('drift'), end=' '); SLEEP",
        ] {
            let result = run(Plm::Full, &source.replace("SLEEP", sleep)).await;
            assert_eq!(stdout(&result).trim(), "old new", "{sleep}");
        }
    }
}

// A paused clock would stand still while they spin.
#[tokio::test]
async fn threads_that_sleep_and_spin_replay_in_their_order() {
    let source = "import random, time\nseen = []
def each(key):
    time.sleep(random.random() / 100)
    seen.append(work(key)['name'])
    while len(seen) < 6: pass
list(Pool().map(each, 'abcdef'))\nprint(seen, time.process_time())";
    let result = run(Plm::Full, source).await;
    assert_eq!(result.status, Status::Ok, "{:?}", result.error);
    assert_replays(&result, source).await;
}

#[tokio::test(start_paused = true)]
async fn a_scout_that_meets_calls_in_another_order_goes_on_guessing() {
    let source =
        "class Job:\n    def __init__(self, key): self.key = key\nfor job in set(map(Job, 'abcdefgh')): work(job.key)";
    let result = run(Plm::Full, source).await;
    assert_eq!((result.elapsed_ms as u32 / 200, result.physical.len()), (1, 8));
}
