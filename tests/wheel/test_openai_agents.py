import asyncio

import pytest
from agents import Agent, RunContextWrapper, Runner, function_tool, set_tracing_disabled
from agents.testing.model import ScriptedModel, assistant_message, function_call
from pysolate.adapters.openai_agents import code_tools
from support import READ, on_a_loop

set_tracing_disabled(True)
DONE = [assistant_message("Done.")]


@function_tool(failure_error_function=lambda context, error: f"sorry: {error}")
def price(context: RunContextWrapper[dict], sku: str, count: int = 1, note: str | None = None) -> int:
    """What some of an item cost."""
    return context.context[sku] * count


def programs(*codes):
    return [[function_call("run_python", {"code": code}, call_id=f"call_{hash(code)}")] for code in codes]


def replies(result):
    outputs = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    return [output.partition("\n[pysolate_state")[0] for output in outputs]


@on_a_loop
async def test_a_conversation_keeps_its_variables_and_no_other_has_them():
    tools = code_tools([price])

    async def run(history, *codes):
        agent = Agent("shopper", model=ScriptedModel([*programs(*codes), DONE]), tools=tools)
        return await Runner.run(agent, [*history, {"role": "user", "content": "Go."}], context={"a": 3})

    first = await run([], "total = price('a', 2)", "total + price('a')", "price('b')")
    kept, summed, failed = replies(first)
    assert (kept, summed) == ("It printed nothing.", "9") and "ToolError: price: sorry: 'b'" in failed
    assert replies(await run(first.to_input_list(), "total")) == ["6"]
    assert "NameError" in replies(await run([], "total"))[0]


@on_a_loop
async def test_a_contract_overlaps_a_loop():
    arrived, all_here = [], asyncio.Event()

    @function_tool
    async def meet(n: int) -> int:
        arrived.append(n)
        if len(arrived) == 3:
            all_here.set()
        await all_here.wait()
        return n

    model = ScriptedModel([*programs("[meet(n) for n in range(3)]"), DONE])
    agent = Agent("meeter", model=model, tools=code_tools([meet], contracts={"meet": READ}))
    assert replies(await Runner.run(agent, "Go.")) == ["[0, 1, 2]"]


@on_a_loop
async def test_a_tool_that_needs_approval_interrupts_the_run_and_no_program_has_it():
    paid = []

    @function_tool(needs_approval=True)
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    steps = [
        *programs("due = 5\npay(due)"),
        [function_call("pay", {"amount": 5}, call_id="pay")],
        *programs("due"),
        DONE,
    ]
    agent = Agent(
        "payer", model=ScriptedModel(steps), tools=code_tools([price, pay], conversation=lambda context: "ada")
    )
    result = await Runner.run(agent, "Go.")
    assert "NameError" in replies(result)[0] and paid == []
    state = result.to_state()
    state.approve(*result.interruptions)
    assert (replies(await Runner.run(agent, state))[-2:], paid) == (["paid", "5"], [5])


@on_a_loop
async def test_an_error_that_the_sdk_would_raise_is_raised():
    @function_tool(failure_error_function=None)
    def broken() -> int:
        raise OSError("disk")

    with pytest.raises(Exception, match="disk"):
        await Runner.run(Agent("a", model=ScriptedModel(programs("broken()")), tools=code_tools([broken])), "Go.")
