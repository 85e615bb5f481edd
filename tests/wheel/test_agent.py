"""The example agent, against a loopback server that streams in the OpenAI format."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import agent
import openai
import pysolate
import pytest
from support import PATIENCE, READ, on_a_loop, runtime


@contextlib.contextmanager
def model(*replies):
    """Each reply is an iterator of deltas, which may end with the reason why it finished."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for step in replies[len(requests) - 1]:
                delta, reason = ({}, step) if isinstance(step, str) else (step, None)
                chunk = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
                chunk["choices"] = [{"index": 0, "delta": delta, "finish_reason": reason}]
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode() + (b"data: [DONE]\n\n" if reason else b""))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()


def call(index):
    function = {"name": "run_python", "arguments": ""}
    return {"tool_calls": [{"index": index, "id": f"call_{index}", "type": "function", "function": function}]}


def fragments(text, index=0):
    for at in range(0, len(text), 3):
        yield {"tool_calls": [{"index": index, "function": {"arguments": text[at : at + 3]}}]}


def answer(text):
    return [{"role": "assistant", "content": text}, "stop"]


async def ask(url, tools):
    async with openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0) as client:
        return await agent.ask(client, "m", tools, "Well?")


@on_a_loop
async def test_a_tool_call_starts_before_the_stream_ends():
    called, order = threading.Event(), []

    @pysolate.tool(**READ)
    async def get_user(name: str):
        order.append("read")
        called.set()
        return name.title()

    def send(text: str):
        order.append("effect")

    def reply():
        head, tail = json.dumps({"code": "user = get_user('ada')\nsend(user)\nprint(user, '😀')"}).split("print")
        yield call(0)
        yield from fragments(head)
        called.wait(PATIENCE)
        order.append("stream ends")
        yield from fragments("print" + tail)
        yield "tool_calls"

    with model(reply(), answer("Ada.")) as (url, requests):
        assert await ask(url, runtime(get_user, send)) == "Ada."
    assert order == ["read", "stream ends", "effect"]
    system, _, _, result = requests[1]["messages"]
    assert "def get_user(name: str)" in system["content"]
    assert (result["tool_call_id"], json.loads(result["content"])["stdout"]) == ("call_0", "Ada 😀\n")


@on_a_loop
async def test_a_truncated_or_broken_reply_runs_nothing():
    effects = []
    tools = runtime(pysolate.tool(lambda: effects.append(1), name="effect"))
    with model([call(0), *fragments('{"code": "effect()\\n'), "length"], answer("Sorry.")) as (url, requests):
        await ask(url, tools)
    assert requests[1]["messages"][-1]["content"].startswith("Nothing ran")
    with model([call(0), *fragments('{"code": "effect()"}')]) as (url, _), pytest.raises(ConnectionError):
        await ask(url, tools)
    assert effects == []


def test_the_example_runs_as_a_script():
    programs = [json.dumps({"code": f"get_temperature(get_user({name!r})['city'])"}) for name in ("ada", "bo")]
    reply = [call(0), *fragments(programs[0]), call(1), *fragments(programs[1], 1), "tool_calls"]
    with model(reply, answer("Where ada lives.")) as (url, requests):
        environment = {**os.environ, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}
        printed = subprocess.check_output([sys.executable, agent.__file__, "--model=m", "Where?"], env=environment)
    assert printed == b"Where ada lives.\n"
    assert [json.loads(message["content"])["value"] for message in requests[1]["messages"][-2:]] == [24.5, 11.0]
