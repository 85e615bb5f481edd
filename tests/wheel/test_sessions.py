import asyncio

import pysolate
import pytest
from support import READ, on_a_loop, runtime, value


def test_a_session_forks_saves_and_rolls_back():
    with runtime().session() as session:
        session.run("rows = [1]")
        fork, saved = session.fork(), session.save()
        assert session.run(["rows.append(", "2)\n1 / 0"]).kept
        assert (value(session.run("rows")), value(fork.run("rows"))) == ([1, 2], [1])
        for earlier in (fork, saved):
            session.run("rows.clear()")
            session.restore(earlier)
            assert value(session.run("rows")) == [1]
        assert "is a cell" in session.stubs()
    assert value(runtime().session(saved).run("rows")) == value(fork.run("rows")) == [1]
    with pytest.raises(pysolate.Error, match="closed"):
        session.run("rows")


def test_files_go_in_and_out():
    session = runtime().session()
    session.write_file("/tmp/in.txt", "é")
    [file] = session.run("open('out', 'wb').write(open('in.txt', 'rb').read() * 2)").files
    assert (file.path, file.bytes, session.read_file(file.path)) == ("/tmp/out", 4, "éé".encode())
    assert [file.path for file in session.files()] == ["/tmp/in.txt", "/tmp/out"]
    with pytest.raises(FileNotFoundError, match="/tmp/none"):
        session.read_file("/tmp/none")
    with pytest.raises(OSError, match="in /tmp or in an overlay"):
        session.write_file("/etc/passwd", b"")


def test_what_is_no_saved_session_is_refused():
    for saved, error in [(b"", pysolate.Error), (runtime().session().save()[:-1], pysolate.Error), ("s", TypeError)]:
        with pytest.raises(error, match="session"):
            runtime().session(saved)


@on_a_loop
async def test_async_cells_overlap_and_a_cancelled_one_is_undone():
    arrived, all_there, waiting = [], asyncio.Event(), asyncio.Event()

    @pysolate.tool(**READ)
    async def meet(n: int) -> int:
        arrived.append(n)
        if len(arrived) == 8:
            all_there.set()
        await all_there.wait()
        return n

    async def wait() -> None:
        waiting.set()
        await asyncio.Event().wait()

    async with runtime(meet, wait).session() as session:
        await session.run_async("def double(n): return 2 * meet(n)")
        assert value(await session.run_async("total = sum(double(n) for n in range(8))\ntotal")) == 56
        task = asyncio.ensure_future(session.run_async("total = 0\nwait()"))
        await waiting.wait()
        with pytest.raises(pysolate.Error, match="another cell"):
            await session.run_async("total = 1")
        task.cancel()
        await asyncio.wait([task])
        assert value(await session.run_async("total")) == 56


def test_a_cell_is_suspended_for_a_client_tool_and_for_an_approval():
    sent = []
    send = pysolate.tool(lambda to: sent.append(to), name="send", approval=True)
    schema = {"type": "object", "properties": {"sku": {}}, "required": ["sku"]}
    session = runtime(send).session(tools=[{"name": "price", "input_schema": schema, **READ}])
    result = session.run("total = sum(price(sku) for sku in [b'a', b'bb'])\nsend(total)\ninput()", stdin="kept")
    assert result.status == "suspended" and session.pending == result.pending and "def price" in session.stubs()
    with pytest.raises(ValueError, match=result.pending[0].id):
        session.resume({result.pending[0].id: {"approved": True}})
    [asked] = session.resume({it.id: {"value": len(it.args["sku"])} for it in result.pending}).pending
    assert (asked.kind, asked.args, sent) == ("approval", {"to": 3}, [])

    moved = runtime(send).session(session.save())
    assert value(asyncio.run(moved.resume_async({asked.id: {"approved": True}}))) == "kept"
    session.abandon()
    assert (session.pending, sent) == ([], [3])


def test_a_final_tool_ends_the_run_and_a_run_can_give_tools_up():
    done = pysolate.tool(lambda answer: answer, name="final_answer", final=True)
    result = runtime(done).run("try: final_answer({1: b'a'})\nexcept: print('caught')\n2")
    assert (result.value, result.ended_by, result.stdout) == ({1: b"a"}, "final_answer", "")
    assert runtime(done).run("final_answer(1)", tools=[]).error.type == "NameError"
