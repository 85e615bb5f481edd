import asyncio
import json

import pydantic
import pytest
from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, DeferredToolResults, ModelRetry, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pysolate.adapters.pydantic_ai import RunPython
from support import READ, on_a_loop


class Item(pydantic.BaseModel):
    sku: str
    count: int = pydantic.Field(1, ge=1)


def price(ctx: RunContext[dict], item: Item, rush: bool = False) -> int:
    """What some of an item cost."""
    if item.sku == "broken":
        raise OSError("disk")
    if item.sku not in ctx.deps:
        raise ModelRetry("no such item")
    return ctx.deps[item.sku] * item.count


def script(*steps, offered=None):
    """A step is a program, or a direct call."""
    steps = iter(steps)

    def answer(messages, info):
        if offered is not None:
            offered.append({tool.name: tool.description for tool in info.function_tools})
        step = next(steps, None)
        part = ToolCallPart("run_python", {"code": step}) if isinstance(step, str) else step
        return ModelResponse([part or TextPart("Done.")])

    return FunctionModel(answer)


def replies(result):
    return [part.content for it in result.new_messages() for part in it.parts if isinstance(part, ToolReturnPart)]


@on_a_loop
async def test_a_history_carries_its_variables_and_each_branch_has_its_own():
    agent, offered = Agent(tools=[price], capabilities=[RunPython()]), []
    model = script("n = price(Item(sku='a', count=2))", "n += 1\nn", "price({'sku': 'b'})", offered=offered)
    first = await agent.run("Go.", model=model, deps={"a": 3})
    assert replies(first)[1] == "7" and "ToolError: price: no such item" in replies(first)[2]
    assert list(offered[0]) == ["run_python"] and "def price(" in offered[0]["run_python"]
    for _ in range(2):
        assert replies(await agent.run("On.", model=script("n += 1\nn"), message_history=first.all_messages())) == ["8"]
    assert "NameError" in replies(await agent.run("Go.", model=script("n")))[0]
    with pytest.raises(OSError, match="disk"):
        await agent.run("Go.", model=script("price({'sku': 'broken'})"), deps={})


@on_a_loop
async def test_calls_start_while_the_program_streams_and_no_python_runs_until_it_is_whole():
    started, reads, written = asyncio.Event(), [], []

    async def read(key: str) -> str:
        started.set()
        reads.append(key)
        return key.upper()

    async def write(key: str) -> None:
        written.append(key)

    async def stream(messages, info):
        if len(messages) > 1:
            yield "Done."
            return
        head, tail = json.dumps({"code": "a = read('a')\nwrite(a)\nprint(a)\n|a"}).split("|")
        yield {0: DeltaToolCall("run_python", head)}
        await started.wait()
        assert written == []
        yield {0: DeltaToolCall(json_args=tail)}

    capability = RunPython(stream=True, contracts={"read": READ})
    result = await Agent(FunctionModel(stream_function=stream), tools=[read, write], capabilities=[capability]).run(
        "Go."
    )
    assert (replies(result), reads, written) == (["A\n'A'"], ["a"], ["A"])


@pytest.mark.parametrize("declared", [True, False])
@on_a_loop
async def test_approval_is_the_frameworks_own(declared):
    agent, paid = Agent(capabilities=[RunPython()], output_type=[str, DeferredToolRequests]), []

    @agent.tool(requires_approval=declared)
    def pay(ctx: RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        paid.append(amount)
        return "paid"

    asked = await agent.run("Go.", model=script("due = 5\npay(due)", ToolCallPart("pay", {"amount": 5}, "id")))
    assert ("NameError" if declared else "make it yourself") in replies(asked)[0]
    assert (paid, [call.tool_name for call in asked.output.approvals]) == ([], ["pay"])
    approved = DeferredToolResults(approvals={"id": True})
    result = await agent.run(model=script("due"), message_history=asked.all_messages(), deferred_tool_results=approved)
    assert (replies(result), paid) == (["paid", "5"], [5])
