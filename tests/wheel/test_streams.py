"""Streamed source, and the helpers that take it from a model."""

import asyncio
import json
import random
import sys
import threading

import pysolate
import pytest
from pysolate import StreamError, code_from_arguments, code_from_fence
from support import PATIENCE, READ, on_a_loop, runtime, value

CODE = 's = "é😀\\n\\\\"\n\tprint(s, {"code": 1}, "\x01/")\n'


def cuttings(text):
    """Whole, a unit at a time, and at random: as characters, as UTF-8 bytes and as UTF-16 units."""
    data = text.encode("utf-16-le")
    halves = "".join(chr(int.from_bytes(data[at : at + 2], "little")) for at in range(0, len(data), 2))
    dice = random.Random(1)
    for whole in (text, text.encode(), halves):
        yield [whole]
        yield [whole[at : at + 1] for at in range(len(whole))]
        for _ in range(20):
            cuts = [0, *sorted(dice.choices(range(len(whole) + 1), k=6)), len(whole)]
            yield [None, *(whole[start:end] for start, end in zip(cuts, cuts[1:], strict=False))]


@pytest.mark.parametrize("ascii", [True, False])
@pytest.mark.parametrize("indent", [None, 2])
def test_arguments_give_their_code_however_they_are_cut(ascii, indent):
    decoys = {"why": 'the "code": "x" }', "what": "code", "a": {"code": "no"}, "b": ["code", {"code": "no"}], "n": 1.5}
    text = json.dumps({**decoys, "code": CODE, "after": "]"}, ensure_ascii=ascii, indent=indent)
    for chunks in cuttings(text):
        assert "".join(code_from_arguments(chunks)) == CODE
    assert "".join(code_from_arguments('\ufeff{"\\u0073rc": "a\nb"}', key="src")) == "a\nb"


def test_arguments_that_break_off_anywhere_are_an_error():
    text = json.dumps({"a": [1], "code": CODE, "b": None})
    broken = ['{"code": 1}', '{"code": "a", "code": "b"}', '["code", "a"]', '{"code": "\\x"}', '{"code": "\\ud83d"}']
    broken += ['{"code": "a"} x', '{"code": "\\u12g4"}', "{}", '{"code": "a", "b": ' + "[" * 10**5 + "}" * 10**5 + "}"]
    for bad in [text[:end] for end in range(len(text))] + broken:
        with pytest.raises(StreamError):
            list(code_from_arguments([bad]))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Sure 😀:\n```python\nx = 1\n\n  y = '😀'\n```\nDone.", "x = 1\n\n  y = '😀'\n"),
        ("\ufeff``` Py title=a\r\nx = 1\r\n```  \r\n", "x = 1\r\n"),
        ("```\nx\n```", "x\n"),
        ("Use ```a``` so:\n```b``` too\n```json\n{}\n```\n~~~python\n```\n~~~\n", "```\n"),
        ("````python\ns = '''\n```\n'''\n````\n", "s = '''\n```\n'''\n"),
        ("1. So:\n   ```python\n   if x:\n       ```\n\n   ``` y\n   ```\n", "if x:\n    ```\n\n``` y\n"),
        ("```python\n```\n```python\nsecond\n```", ""),
    ],
)
def test_a_fence_gives_its_code_however_it_is_cut(text, code):
    for chunks in cuttings(text):
        assert "".join(code_from_fence(chunks)) == code


def test_a_fence_that_breaks_off_anywhere_is_an_error():
    text = "Here:\n```python\nx = '```'\ny = 2\n```"
    for bad in [text[:end] for end in range(len(text))] + ["```sh\nls\n```\n"]:
        for chunks in ([bad], bad and list(bad)):
            with pytest.raises(StreamError):
                list(code_from_fence(chunks))


@pytest.mark.parametrize(
    ("extract", "head", "unit", "tail"),
    [
        (code_from_arguments, '{"code": "', "a\\n", '"}'),
        (code_from_arguments, '{"', "k", '": 1, "code": ""}'),
        (code_from_fence, "```\n", " ", "\n```"),
        (code_from_fence, "", "`", " `\n```\n```"),
    ],
)
def test_the_helpers_handle_each_character_a_bounded_number_of_times(extract, head, unit, tail):
    def handled(count):
        total = 0

        def note(frame, event, argument):
            nonlocal total
            if event == "return" and "_streams" in frame.f_code.co_filename:
                total += sum(len(it) for it in frame.f_locals.values() if isinstance(it, str))

        sys.setprofile(note)
        try:
            list(extract(list(head + unit * count + tail)))
        finally:
            sys.setprofile(None)
        return total

    assert 0 < handled(2000) < 11 * handled(200)


def test_a_call_starts_before_the_source_ends():
    called = threading.Event()

    @pysolate.tool(**READ)
    def fetch(n):
        called.set()
        return n

    def reply():
        yield "```python\nx = fetch(4)\ny"
        assert called.wait(PATIENCE)
        yield " = '\ud83d"
        yield "\ude00'\nx, y\n```\n"
        raise AssertionError("the rest is not needed")

    result = runtime(fetch).run(code_from_fence(reply()))
    assert (value(result), result.physical[0].origin) == ([4, "😀"], "stream")


@on_a_loop
async def test_a_source_that_raises_is_never_sealed():
    effects = []
    tools = runtime(pysolate.tool(lambda: effects.append(1), name="effect"))

    def plain(error):
        yield "effect()\n"
        raise error

    async def awaited(error):
        yield "effect()\n"
        raise error

    for error in (ConnectionError, asyncio.CancelledError):
        with pytest.raises(error):
            tools.run(plain(error))
        for source in (plain, awaited):
            with pytest.raises(error):
                await tools.run_async(source(error))
    with pytest.raises(StreamError):
        tools.run(code_from_arguments(['{"code": "effect()\\n']))
    with pytest.raises(TypeError, match="run_async"):
        tools.run(awaited(None))
    assert effects == []
    assert (await tools.run_async(["eff", b"ect()"])).status == "ok" and effects == [1]


@on_a_loop
async def test_a_source_that_stalls_or_never_ends_meets_a_limit():
    release = threading.Event()

    def stalls():
        yield "x = 1\n"
        release.wait(PATIENCE)

    async def sleeps():
        yield "x = 1\n"
        await asyncio.Event().wait()

    assert runtime().run(stalls(), limits={"timeout": 0.1}).limit.name == "timeout"
    release.set()
    assert (await runtime().run_async(sleeps(), limits={"timeout": 0.1})).limit.name == "timeout"
    assert runtime().run(iter(lambda: "#" * 1000, None), limits={"source": "64KiB"}).limit.name == "source"
