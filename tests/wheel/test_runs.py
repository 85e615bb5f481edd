"""Results, options, events, approvals and changes of authority."""

import asyncio
import json
import threading

import pysolate
import pytest
from support import PATIENCE, READ, on_a_loop, runtime, value


def echo(text):
    return text


def test_a_result_has_attributes_and_a_dict_form():
    result = runtime(echo).run("import sys\nprint(echo(b'a'))\nsys.stderr.buffer.write(b'\\xff')\n{'n': 1}")
    assert (result.status, result.exit_code, result.value, result.error) == ("ok", 0, {"n": 1}, None)
    assert (result.stdout, result.stderr, result.stderr_bytes) == ("b'a'\n", "\ufffd", b"\xff")
    (call,) = result.calls
    assert (call.tool, call["line"], call.args, call.served, call.error) == ("echo", 2, {"text": b"a"}, "direct", None)
    whole = json.loads(json.dumps(result.to_dict()))
    assert whole["calls"][0]["args"] == {"text": "b'a'"}
    for name in whole.keys() - {"calls"}:
        assert getattr(result, name) == whole[name]
    assert repr(result) == """Result(status='ok', value={'n': 1}, stdout="b'a'\\n")"""
    assert runtime().run("x = 1\n1 / 0").error == {
        "type": "ZeroDivisionError",
        "message": "division by zero",
        "line": 2,
    }


def test_options_reach_the_program():
    program = "import sys\n[sys.argv, input(), inputs]"
    result = runtime().run(program, inputs={"a": 1}, filename="job.py", args=["-v"], stdin="line\n")
    assert value(result) == [["job.py", "-v"], "line", {"a": 1}]
    tools = runtime(pysolate.tool(echo, **READ))
    assert [tools.run("echo(1)", plm=plm).calls[0].served for plm in ("off", "static")] == ["direct", "adopted"]
    assert "echo" in tools.explain("echo(1)")


def test_a_runs_limits_replace_only_those_that_it_names():
    tools = runtime(echo, limits={"calls": 1, "output": "1KiB", "timeout": PATIENCE})
    assert tools.run("echo(1); echo(2)", limits={"memory": "64MiB"}).limit.name == "calls"
    assert tools.run("echo(1); echo(2); print('x' * 2000)", limits=pysolate.Limits(calls=2)).limit.name == "output"
    assert tools.run("while True: pass", limits={"timeout": 0.05}).status == "limit"


def test_a_limits_message_names_its_key_in_python():
    result = runtime().run("print('x' * 2000)", limits={"output": "1KiB"})
    assert result.error.message == result.limit.message
    assert result.limit.message.endswith('output limit of 1 KiB; raise it with `limits["output"]`')


@pytest.mark.parametrize(
    ("keywords", "problem"),
    [
        ({"plm": "on"}, '"static"'),
        ({"timeout": 1}, "no keyword 'timeout'"),
        ({"limits": {"timout": 1}}, '"timeout"'),
        ({"limits": {"memory": "lots"}}, "512MiB"),
        ({"limits": 5}, "must be a dict"),
        ({"args": "-v"}, "list of strings"),
        ({"approve": False}, "must be a function"),
        ({"on_event": asyncio.sleep}, "cannot await"),
        ({"code": None}, "code must be"),
        ({"code": [1]}, "a chunk must be"),
    ],
)
def test_a_bad_option_is_named(keywords, problem):
    with pytest.raises((TypeError, ValueError)) as raised:
        runtime().run(**{"code": "1", **keywords})
    assert problem in str(raised.value)


def test_mounts_and_overlays(tmp_path):
    (tmp_path / "in.txt").write_text("data")
    program = "open('out.txt', 'w').write(open('in.txt').read())"
    assert runtime(mounts=[pysolate.Mount(tmp_path, "/workspace")]).run(program).status == "error"
    overlay = runtime(mounts=[{"host": tmp_path, "guest": "/workspace", "access": "overlay"}])
    assert [change.path for change in overlay.run(program).changes] == ["/workspace/out.txt"]
    assert not (tmp_path / "out.txt").exists()
    assert overlay.run(program, commit=True).committed and (tmp_path / "out.txt").read_text() == "data"
    for mount in [(tmp_path / "missing", "/w"), (tmp_path, "/w", "write"), ("", "/w"), "ab", (tmp_path,)]:
        with pytest.raises(pysolate.ConfigError):
            runtime(mounts=[mount])


def test_events_come_in_order_while_the_program_runs():
    events, heard = [], threading.Event()

    def listen(event):
        assert threading.current_thread() is threading.main_thread()
        events.append(event)
        if event.event == "stdout":
            heard.set()

    def wait(data):
        return heard.wait(PATIENCE)

    assert value(runtime(wait).run("print('a', end='', flush=True)\nwait(b'x')", on_event=listen)) is True
    assert events == [
        {"event": "sealed"},
        {"event": "stdout", "text": "a"},
        {"event": "call", "index": 0, "tool": "wait", "args": {"data": b"x"}, "line": 2},
        {"event": "return", "index": 0, "tool": "wait", "served": "direct", "error": None},
    ]


@on_a_loop
async def test_a_listener_gets_everything_and_may_end_the_run():
    texts = []

    async def listen(event):
        await asyncio.sleep(0)
        texts.append(event.get("text", ""))

    result = await runtime().run_async("for n in range(2000): print(n, flush=True)", on_event=listen)
    assert "".join(texts) == result.stdout == "".join(f"{n}\n" for n in range(2000))
    endless = {"code": "while True: print(flush=True)", "on_event": lambda _: 1 / 0, "limits": {"timeout": "1h"}}
    with pytest.raises(ZeroDivisionError):
        await runtime().run_async(**endless)
    with pytest.raises(ZeroDivisionError):
        runtime().run(**endless)


@pytest.mark.parametrize("is_async", [False, True])
def test_only_true_approves_an_effect(is_async):
    sent, asked = [], []

    def send(to):
        sent.append(to)

    def approve(proposal):
        asked.append((proposal.tool, proposal.args["to"], proposal.line))
        return {"yes": True, "no": False, "why": "not on Fridays", "forgot": None, "truthy": 1}[proposal.args["to"]]

    async def approve_later(proposal):
        return approve(proposal)

    tools = runtime(send, pysolate.tool(echo, **READ), approve=approve_later if is_async else approve)
    whom = ["yes", "no", "why", "forgot", "truthy", "crash"]
    errors = [tools.run("echo(1)\nsend(inputs)", inputs=to).error for to in whom]
    assert (sent, asked, errors[0]) == (["yes"], [("send", to, 2) for to in whom], None)
    assert all("not approved" in error.message for error in errors[1:])
    assert "not on Fridays" in errors[2].message and "crash" not in errors[5].message
    for to, own, status in [("no", True, "error"), ("yes", False, "error"), ("yes", True, "ok")]:
        assert tools.run("send(inputs)", inputs=to, approve=lambda _, own=own: own).status == status
    assert sent == ["yes", "yes"]


def test_the_approver_sees_default_arguments():
    def remove(path: str, recursive: bool = True): ...

    asked = []
    runtime(remove, approve=lambda proposal: asked.append(proposal.args)).run("remove('a')")
    assert asked == [{"path": "a", "recursive": True}]


def test_the_value_is_exact():
    assert repr(runtime().run("{1: b'a', '1': float('nan'), None: 2**70}").value) == repr(
        {1: b"a", "1": float("nan"), None: 2**70}
    )


def test_revoking_and_reloading_reach_a_run_under_way():
    def change(how):
        tools.revoke("echo") if how == "revoke" else reloads.append(tools.reload([change, len_of]))

    def len_of(text):
        return len(text)

    tools, reloads = runtime(change, echo), []
    assert tools.run("echo(1)\nchange('revoke')\necho(2)").error.line == 3
    tools.grant("echo")
    assert tools.run("echo(1)\nchange('reload')\necho(2)").error.line == 3
    assert (reloads[0].added, reloads[0].changed, reloads[0].removed) == (["len_of"], [], ["echo"])
    with pytest.raises(pysolate.ConfigError):
        tools.reload([echo, echo])
    with pytest.raises(pysolate.ConfigError, match="no tool named"):
        tools.revoke("echo")
    assert value(tools.run("len_of('abc')")) == 3 and "def len_of" in tools.stubs()


def test_a_configuration_file_is_read_added_to_and_read_again(tmp_path, monkeypatch):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("hello")
    file = tmp_path / "tools.toml"
    file.write_text('[limits]\ncalls = 1\n[[mounts]]\nhost = "notes"\nguest = "/workspace"\n')
    monkeypatch.chdir(tmp_path)
    with pysolate.Runtime.from_config("tools.toml", tools=[echo], limits={"timeout": PATIENCE}) as tools:
        monkeypatch.chdir("notes")
        assert value(tools.run("echo(open('a.txt').read())")) == "hello"
        file.write_text("[limits]\ncals = 2\n")
        with pytest.raises(pysolate.ConfigError, match="tools.toml:2"):
            tools.reload()
        assert tools.run("echo(1); echo(2)").limit.name == "calls"
        file.write_text("[limits]\ncalls = 2\n")
        tools.reload()
        assert value(tools.run("echo(1); echo(2)")) == 2
    with pytest.raises(pysolate.Error, match="closed"):
        tools.run("1")


def test_an_mcp_server_lives_through_a_reload_and_ends_with_its_runtime(tmp_path, mcp_command):
    (tmp_path / "tools.toml").write_text(f"[mcp.shop]\ncommand = {json.dumps(mcp_command)}\nstart_timeout = '2m'\n")
    with pysolate.Runtime.from_config(tmp_path / "tools.toml") as tools:
        assert "class shop:" in tools.stubs()
        reloaded = tools.reload()
        assert reloaded.added == reloaded.changed == reloaded.removed == []
        assert tools.run("shop.price('egg')['cents']").value == 180
