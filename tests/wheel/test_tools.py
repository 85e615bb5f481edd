"""Functions as tools: their signatures, contracts, values and failures."""

import collections
import enum
import functools
import gc
import math
import threading
import typing
import weakref
from datetime import timedelta
from typing import Annotated, Literal, TypedDict

import pysolate
import pytest
from support import PATIENCE, READ, runtime, value


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Item(TypedDict):
    sku: str
    size: "tuple[int, int]"


class Tree(TypedDict, total=False):
    children: "list[Tree]"


def test_a_decorated_function_is_still_a_function():
    @pysolate.tool
    def bare(x):
        "Doubles."
        return 2 * x

    @pysolate.tool(name="shop.price", **READ)
    def price(sku):
        return len(sku)

    assert (bare(2), bare.__name__, bare.__doc__, price(sku="abc")) == (4, "bare", "Doubles.", 3)
    assert value(runtime(bare, price).run("bare(4), shop.price('ab')")) == [8, 2]


def test_methods_partials_and_callable_objects_are_tools():
    class Shop:
        rate = 3

        @pysolate.tool(**READ)
        def price(self, count: int):
            return self.rate * count

        def __call__(self, x):
            return -x

    def fetch(token, path, region, limit=10):
        """Fetches."""
        return [token, path, region, limit]

    partial = functools.partial(fetch, "hunter2", region="moon-base")
    renamed = [pysolate.tool(partial, name=name) for name in ("one", "two")]
    tools = runtime(Shop().price, Shop(), partial, *renamed)
    result = tools.run("price(2), Shop(1), fetch('/a', 5), one('/b'), two(path='/c')[1]")
    assert value(result) == [6, -1, ["hunter2", "/a", "moon-base", 5], ["hunter2", "/b", "moon-base", 10], "/c"]
    assert result.calls[0].served == "adopted"
    assert 'def one(path: Any, limit: Any = 10) -> Any:\n    """Fetches."""' in tools.stubs()
    assert "hunter2" not in tools.stubs() and "moon-base" not in tools.stubs()
    for name in ("fetch", "one"):
        assert "unexpected keyword argument 'region'" in tools.run(f"{name}('/a', region='x')").error.message


def test_a_signature_becomes_a_stub_and_a_check():
    def order(
        items: "list[Item]",
        note: typing.Optional[str] = None,  # noqa: UP045
        *,
        speed: Literal["slow", "fast"],
        count: Annotated[int, "How many."] = 1,
        log: "OnlyForTheTypeChecker" = print,  # noqa: F821
    ) -> Tree:
        """Orders things.

        It takes a day.
        """
        return {"children": [], "got": repr((items, note, speed, count))}

    tools = runtime(order)
    stubs = tools.stubs()
    compile(stubs, "stubs", "exec")
    assert "class Item(TypedDict):\n    sku: str\n    size: tuple[int, int]\n" in stubs
    assert "children: NotRequired[list[Tree]]" in stubs
    assert (
        'def order(items: list[Item], note: str | None = None, *, speed: Literal["slow", "fast"], count: int = 1, '
        'log: Any = ...) -> Tree:\n    """Orders things.\n\n    It takes a day.\n\n    Args:\n        count: How many.'
    ) in stubs
    got = value(tools.run("order([{'sku': 'a', 'size': (1, 2)}], 'hi', speed='fast', count=2.0)['got']"))
    assert got == repr(([{"sku": "a", "size": (1, 2)}], "hi", "fast", 2))
    assert "speed" in value(tools.run("repr(order)"))
    for call, problem in {
        "[], speed='now'": 'must be "slow" or "fast"',
        "[{'sku': 1, 'size': [1, 2]}], speed='slow'": 'items[0]["sku"] must be str',
        "[{'sku': 'a'}], speed='slow'": 'needs the key "size"',
        "[]": "missing 1 required keyword-only argument: 'speed'",
        "[], None, 'fast'": "takes from 1 to 2 positional arguments but 3 were given",
    }.items():
        result = tools.run(f"order({call})")
        assert (result.error.type, result.calls) == ("TypeError", [])
        assert problem in result.error.message


def test_arguments_arrive_with_their_annotated_types():
    seen = []

    def take(first=1, second=2, /, colour: Colour | None = None, tags: set[str] = frozenset(), row: tuple = ()):
        seen.append((first, second, colour, tags, row))

    value(runtime(take).run("take(5, 6, 'red', ['a'], [1, [2]]); take(second=7, colour=None)"))
    assert seen == [(5, 6, Colour.RED, {"a"}, (1, [2])), (1, 7, None, frozenset(), ())]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"efect": "silent-read"}, '"effect"'),
        ({"effect": "silent_read"}, '"silent-read"'),
        ({"temporal": "leased"}, "needs a lease"),
        ({"lease": "5s"}, "only a leased tool"),
        ({"temporal": "versioned"}, "cannot check a version"),
        ({"effect": "prepare-commit"}, "cannot stage"),
        ({"share": "tenant"}, "only a silent-read"),
        ({"concurrency": 0}, "1 or more"),
        ({"timeout": -1}, "negative"),
        ({"timeout": math.nan}, "timeout"),
        ({"footprint": "users"}, "must be a list"),
        ({"total": object()}, "total cannot be"),
        ({"name": "get-user"}, "cannot call this name"),
    ],
)
def test_a_bad_contract_is_refused_where_it_is_written(keys, problem):
    with pytest.raises(pysolate.ConfigError) as raised:
        pysolate.tool(lambda: None, **{"name": "f", **keys})
    assert problem in str(raised.value)


def test_every_contract_key_is_taken_and_text_stays_text():
    text = 'a "quoted" \\ line\x7f\n[limits]\u00a0é😀'
    keys = {"effect": "silent-read", "temporal": "leased", "lease": timedelta(minutes=1), "speculation": "budgeted"}
    keys |= {"failure": "stable", "authority": "commit", "footprint": ("a", "b"), "total": True, "share": "run"}
    tools = runtime(pysolate.tool(lambda: 1, name="f", description=text, timeout=99.5, concurrency=2, **keys))
    result = tools.run("f() + f(), f.__doc__")
    assert (value(result), len(result.physical)) == ([2, text], 1)


def test_functions_that_cannot_be_tools_are_refused():
    def locked(lock: threading.Event): ...
    def starred(*args, **kwargs): ...
    def generates():
        yield

    for tools, problem in [
        ([locked], "cannot pass a threading.Event for 'lock'"),
        ([starred], "name the parameters"),
        ([generates], "generator"),
        ([lambda: 1], "lambda has no name"),
        (["f"], "not a tool"),
        ([value, value], "two tools have this name"),
        (value, "list of functions"),
    ]:
        with pytest.raises(pysolate.ConfigError, match=problem):
            pysolate.Runtime(tools)


def test_values_cross_exactly():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    sent = [2**200, -(2**63) - 1, b"\0\xff", math.nan, -0.0, math.inf, True, 1, 1.0, None, "é😀\0", {1: 2, None: b""}]
    seen = []

    def give():
        return (sent, (1, (2,)), bytearray(b"x"), ordered)

    def take(data):
        seen.append(data)

    result = runtime(give, take).run("take(give()); take(inputs); take(1 << 14999)", inputs=sent)
    assert repr(seen[:2]) == repr([[sent, [1, [2]], b"x", {"b": 2, "a": 1}], sent])
    assert repr(result.calls[2].args) == repr({"data": sent})
    assert seen[2] == result.to_dict()["calls"][3]["args"]["data"] == 1 << 14999


def unfit_values():
    cycle, deep, doubling = [], [], [0]
    cycle.append({"again": cycle})
    for _ in range(10_000):
        deep = [deep]
    for _ in range(100):
        doubling = [doubling, doubling]
    return {
        "holds itself": cycle,
        "200 levels": deep,
        "large": doubling,
        "type 'object'": [object()],
        "not valid Unicode": "\ud800",
        "whose key": {(1, 2): 3},
        "15000 bits": 1 << 20_000,
    }


@pytest.mark.parametrize("problem", unfit_values())
def test_a_value_that_cannot_cross_says_why(problem):
    unfit = unfit_values()[problem]
    tools = runtime(pysolate.tool(lambda: unfit, name="give"), limits={"result": "1MiB"})
    error = tools.run("give()").error
    assert ("result limit" if problem == "large" else problem) in error.message
    with pytest.raises((TypeError, ValueError), match=problem):
        tools.run("1", inputs=unfit, limits={"memory": "1MiB"})


@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_becomes_a_tool_error_with_nothing_of_the_host(is_async, tmp_path, caplog):
    def fail(how):
        if how == "file":
            open(tmp_path / "private.key")
        raise {"own": pysolate.ToolError("no such user", {"code": 404}), "key": KeyError("k"), "exit": SystemExit(3)}[
            how
        ]

    async def fail_later(how):
        fail(how)

    tools = runtime(pysolate.tool(fail_later if is_async else fail, name="f"))
    program = "try: f(inputs)\nexcept ToolError as e: got = [str(e), e.detail]\ngot"
    assert value(tools.run(program, inputs="own")) == ["f: no such user", {"code": 404}]
    for how, kind in {"key": "KeyError", "exit": "SystemExit", "file": "FileNotFoundError"}.items():
        assert value(tools.run(program, inputs=how))[0].startswith(f"f: it raised {kind}, which the Host has logged; ")
    assert "private.key" in caplog.text
    assert "test_tools" not in tools.run("f('key')").stderr


def test_only_a_definite_failure_is_stable():
    made, started = [], threading.Semaphore(0)

    @pysolate.tool(failure="stable", **READ)
    def f(how):
        made.append(how)
        started.release()
        raise KeyError(how) if how == "bug" else pysolate.ToolError("no", kind=how)

    def source(how):
        yield f"x = f({how!r})\nx"
        while how not in made:
            assert started.acquire(timeout=PATIENCE)

    for how in ("definite", "transient", "bug"):
        assert runtime(f).run(source(how)).error.type == "ToolError"
    assert made == ["definite", "transient", "transient", "bug", "bug"]


def test_an_object_that_owns_its_runtime_is_collected():
    class Agent:
        def __init__(self):
            self.runtime = runtime(self.name)

        def name(self):
            return "ada"

    agent = Agent()
    assert value(agent.runtime.run("1")) == 1
    alive = weakref.ref(agent)
    del agent
    gc.collect()
    assert alive() is None
