import threading

import dspy
import pytest
from dspy.primitives.code_interpreter import CodeExecutionError, CodeInterpreter, CodeInterpreterError, FinalOutput
from dspy.utils import DummyLM
from pysolate.adapters.dspy import Interpreter
from support import PATIENCE, READ


def price(sku: str) -> int:
    """What an item costs."""
    if sku == "none":
        raise KeyError("no such item")
    return len(sku)


def solve(*programs, tools, factory=Interpreter):
    with dspy.context(lm=DummyLM([{"plan": "Next.", "code": program} for program in programs])):
        return dspy.RLM("skus: list[str] -> total: int, note", tools=tools, interpreter_factory=factory)(
            skus=["a", "bc"]
        )


def test_an_rlm_works_in_steps_and_sees_errors():
    steps = (
        "prices = [price(sku) for sku in skus]\nprint(prices)",
        "price('none')",
        "def",
        "SUBMIT(sum(prices), note='n')",
    )
    answer = solve(*steps, tools=[price])
    assert (answer.total, answer.note) == (3, "n")
    printed, raised, unread = (step["output"] for step in answer.trajectory[:3])
    assert (printed, "no such item" in raised, "SyntaxError" in unread) == ("[1, 2]", True, True)


def test_a_contract_overlaps_a_loop():
    barrier = threading.Barrier(2, timeout=PATIENCE)

    def meet(sku: str) -> int:
        barrier.wait()
        return len(sku)

    factory = Interpreter.factory(contracts={"meet": READ})
    assert solve("SUBMIT(total=sum(meet(sku) for sku in skus), note='')", tools=[meet], factory=factory).total == 3


def test_it_keeps_the_protocol():
    async def double(n: int) -> int:
        return 2 * n

    with Interpreter() as interpreter:
        assert isinstance(interpreter, CodeInterpreter)
        assert interpreter.execute("y = x + 1", {"x": 1}) is None
        interpreter.tools["double"] = double
        assert interpreter.execute("SUBMIT(double(y))") == FinalOutput({"output": 4})
        with pytest.raises(CodeExecutionError, match="ZeroDivisionError"):
            interpreter.execute("1 / 0")
        with pytest.raises(CodeInterpreterError, match="object"):
            interpreter.execute("x", {"x": object()})
    with pytest.raises(CodeInterpreterError, match="shut down"):
        interpreter.execute("y")
