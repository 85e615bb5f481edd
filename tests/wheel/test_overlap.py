"""Threads, loops and cancellation."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pysolate
import pytest
from support import PATIENCE, READ, on_a_loop, runtime, value

EIGHT = "[fetch(n) for n in range(8)]"


def test_sync_calls_overlap_even_after_quick_ones():
    barrier = threading.Barrier(8, timeout=PATIENCE)

    @pysolate.tool(**READ)
    def fetch(n):
        if n >= 0:
            barrier.wait()
        return n

    tools = runtime(fetch)
    for _ in range(2):
        value(tools.run("for n in range(50): fetch(-1)", plm="off"))
        assert value(tools.run(EIGHT)) == list(range(8))


def gathering(loops):
    arrived = []

    @pysolate.tool(**READ)
    async def fetch(n):
        loops.add(asyncio.get_running_loop())
        arrived.append(asyncio.Event())
        if len(arrived) == 8:
            for event in arrived:
                event.set()
        await arrived[-1].wait()
        return n

    return runtime(fetch)


@on_a_loop
async def test_async_calls_overlap_on_the_callers_loop():
    loops = set()
    assert value(await gathering(loops).run_async(EIGHT)) == list(range(8))
    assert loops == {asyncio.get_running_loop()}


def test_async_calls_overlap_under_plain_run():
    assert value(gathering(set()).run(EIGHT)) == list(range(8))


@on_a_loop
async def test_plain_run_works_inside_a_running_loop():
    assert value(gathering(set()).run(EIGHT)) == list(range(8))


def test_a_tool_may_return_an_awaitable_or_run_a_program(caplog):
    inner = runtime(pysolate.tool(lambda: asyncio.sleep(0, 5), name="five"))

    def nested():
        return inner.run("five()").value

    async def awaits():
        return (await inner.run_async("five()")).value

    async def blocks():
        return inner.run("five()").value

    outer = runtime(nested, awaits, blocks)
    assert value(outer.run("nested() + awaits()")) == 10
    assert outer.run("blocks()").error and "use await run_async()" in caplog.text


@on_a_loop
async def test_each_run_gives_its_tools_its_callers_context():
    user = contextvars.ContextVar("user")

    @pysolate.tool(**READ)
    def plain(n):
        return user.get()

    @pysolate.tool(**READ)
    async def awaited(n):
        return user.get()

    tools, program = runtime(plain, awaited), "list({f(n) for n in range(3) for f in (plain, awaited)})"

    async def serve(name):
        user.set(name)
        return value(await tools.run_async(program)) + value(await asyncio.to_thread(tools.run, program))

    assert await asyncio.gather(serve("ada"), serve("bo")) == [["ada", "ada"], ["bo", "bo"]]


@on_a_loop
async def test_early_work_that_is_not_needed_is_cancelled():
    started, cleaned = asyncio.Event(), asyncio.Event()

    @pysolate.tool(**READ)
    async def guess():
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            cleaned.set()

    @pysolate.tool(**READ)
    async def decide():
        await started.wait()
        return False

    result = await runtime(guess, decide).run_async("if decide():\n    guess()\n")
    assert [call.fate for call in result.physical if call.tool == "guess"] == ["cancelled"]
    await cleaned.wait()


@on_a_loop
async def test_cancelling_the_task_stops_the_run_and_its_tool():
    started, ends = asyncio.Event(), []

    async def wait():
        started.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            ends.append("cancelled")
            raise

    def effect():
        ends.append("effect")

    tools = runtime(wait, effect)
    task = asyncio.create_task(tools.run_async("try: wait()\nfinally: effect()"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ends == ["cancelled"]

    spinning = asyncio.Event()
    listen = lambda event: event.event == "stdout" and spinning.set()  # noqa: E731
    task = asyncio.create_task(
        tools.run_async("print(flush=True)\nwhile True: pass", on_event=listen, limits={"timeout": "1h"})
    )
    await spinning.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_a_stuck_function_meets_the_limits_and_keeps_its_slot():
    release, entered = threading.Event(), []

    @pysolate.tool(concurrency=1, timeout="1s")
    def stuck(wait):
        entered.append(wait)
        if wait:
            release.wait(PATIENCE)
        return release.is_set()

    tools = runtime(stuck)
    while not any(entered):
        tools.run("for _ in range(20): stuck(False)")
        assert "no answer within 1s" in tools.run("stuck(True)").error.message
    entered.clear()
    assert tools.run("stuck(False)", limits={"timeout": 0.2}).status == "limit"
    assert entered == []
    release.set()
    while (result := tools.run("stuck(False)")).status != "ok":
        assert "no answer within 1s" in result.error.message
    assert result.value is True


def test_other_threads_run_while_a_guest_does(tmp_path):
    program = "import os\nopen('/w/spinning', 'w').close()\nwhile not os.path.exists('/w/stop'): pass"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(runtime(mounts=[(tmp_path, "/w", "rw")]).run, program)
        while not (tmp_path / "spinning").exists():
            assert not running.done()
        (tmp_path / "stop").touch()
        assert running.result().status == "ok"


def test_many_threads_share_a_runtime():
    tools = runtime(pysolate.tool(lambda n: n + 1, name="step"))
    program = "n = inputs\nfor _ in range(50): n = step(n)\nn"
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: value(tools.run(program, inputs=n)), range(40))) == list(range(50, 90))


@on_a_loop
async def test_a_shared_call_outlives_the_run_that_started_it():
    started, joined, release, made = asyncio.Event(), asyncio.Event(), asyncio.Event(), []

    @pysolate.tool(share="tenant", **READ)
    async def slow():
        made.append(1)
        started.set()
        await release.wait()
        return 7

    tools = runtime(slow)
    first = asyncio.create_task(tools.run_async("slow()"))
    await started.wait()
    second = asyncio.create_task(tools.run_async("slow()", on_event=lambda it: it.event == "call" and joined.set()))
    await joined.wait()
    first.cancel()
    await asyncio.wait([first])
    release.set()
    assert (value(await second), made) == (7, [1])
