import threading

import pysolate
import pytest
from pysolate.adapters.smolagents import Executor
from smolagents import ChatMessage, CodeAgent, Model, tool
from support import PATIENCE, READ, runtime, value


class Script(Model):
    def __init__(self, *programs):
        super().__init__()
        self.programs = iter(programs)

    def generate(self, messages, **keywords):
        return ChatMessage(role="assistant", content=f"<code>\n{next(self.programs)}\n</code>")


@tool
def price(sku: str, count: int = 1) -> int:
    """What some of an item cost.

    Args:
        sku: The item.
        count: How many.
    """
    if sku == "none":
        raise KeyError("no such item")
    return len(sku) * count


def agent(*programs, tools=(price,), managed=(), **options):
    model, executor = Script(*programs), Executor(**options)
    return CodeAgent(list(tools), model, executor=executor, managed_agents=list(managed), verbosity_level=-1)


def test_steps_share_variables_and_final_answer_ends_the_run():
    ended = "try: final_answer({'total': total + tax})\nexcept BaseException: print('swallowed')"
    shopper = agent("total = price('abc', 2)\nprint(total)\ntotal + 1", ended, "final_answer(total)")
    assert shopper.run("Add up.", additional_args={"tax": 4}) == {"total": 10}
    first, second = shopper.memory.steps[1:]
    assert "6\n" in first.observations and first.observations.endswith("7")
    assert "swallowed" not in second.observations
    assert shopper.run("Again.", reset=False) == 6


def test_the_model_sees_output_errors_and_effects():
    shopper = agent("print('before')\nprice('a')\nprice('none')", "price(sku=1)", "final_answer(0)")
    shopper.run("Fail.")
    failed, mistyped = shopper.memory.steps[1:3]
    assert "before" in failed.observations
    assert "KeyError: 'no such item'" in str(failed.error)
    assert "line 2: price({'sku': 'a'}) took effect" in str(failed.error)
    assert "'sku' must be str" in str(mistyped.error)


def test_a_contract_overlaps_a_loop_in_a_later_step():
    barrier = threading.Barrier(3, timeout=PATIENCE)

    @tool
    def meet(n: int) -> int:
        """Waits for two other calls.

        Args:
            n: What to return.
        """
        barrier.wait()
        return n

    steps = "ns = [1, 2, 3]", "final_answer([meet(n) for n in ns])"
    assert agent(*steps, tools=[meet], contracts={"meet": READ}).run("Meet.") == [1, 2, 3]


def test_approval_goes_to_the_hook():
    program = "print(price('ok'))\ntry: price('no')\nexcept ToolError as error: final_answer(str(error))"
    shopper = agent(
        program, contracts={"price": {"approval": True}}, approve=lambda it: it.args["sku"] == "ok" or "dear"
    )
    assert "dear" in shopper.run("Ask.")
    assert "2\n" in shopper.memory.steps[1].observations


def test_a_managed_agent_is_a_tool():
    helper = CodeAgent([], Script("final_answer('inner')"), name="helper", description="Helps.", verbosity_level=-1)
    assert "inner" in agent("final_answer(helper('Help.'))", managed=[helper]).run("Delegate.")


def test_a_contract_for_no_tool_is_refused():
    with pytest.raises(pysolate.ConfigError, match="'prise'.*price"):
        agent("1", contracts={"prise": READ}).run("Misspell.")


def test_a_runtime_takes_such_a_tool_with_its_true_signature():
    for given in (price, pysolate.tool(price, **READ)):
        shop = runtime(given)
        assert "def price(sku: str, count: int | None = ...) -> int:" in shop.stubs()
        assert value(shop.run("price('ab', count=3)")) == 6


def test_any_other_wrapper_that_hides_its_parameters_is_refused():
    def wrapper(*args, verbose=False, **kwargs): ...

    with pytest.raises(pysolate.ConfigError, match="name the parameters"):
        runtime(wrapper)
