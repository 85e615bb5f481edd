import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pysolate.adapters.langchain import code_tools
from support import PATIENCE, READ

GO = {"messages": [("user", "Go.")]}


class Script(GenericFakeChatModel):
    def bind_tools(self, tools, **keywords):
        return self


def script(*steps):
    """A step is a program, a list of programs, or `None` for the end of a turn."""

    def message(step):
        codes = [step] if isinstance(step, str) else step or []
        return AIMessage("", tool_calls=[{"name": "run_python", "args": {"code": it}, "id": it} for it in codes])

    return Script(messages=map(message, steps))


def replies(state):
    return [message.content for message in state["messages"] if isinstance(message, ToolMessage)]


@tool
def price(sku: str, runtime: ToolRuntime[dict], count: int = 1) -> dict:
    """What some of an item cost."""
    if sku == "broken":
        raise OSError("disk")
    if sku not in runtime.context:
        raise ToolException("no such item")
    return {"total": runtime.context[sku] * count}


price.handle_tool_error = True


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    def invoke(agent, given, thread="t"):
        keywords = {"config": {"configurable": {"thread_id": thread}}, "context": {"a": 3}}
        return (
            agent.invoke(given, **keywords)
            if request.param == "sync"
            else asyncio.run(agent.ainvoke(given, **keywords))
        )

    return invoke


def test_a_thread_keeps_its_variables_and_no_other_has_them(invoke):
    model = script("n = price('a', 2)['total']", "price('b')", None, ["n", "n + 1"], None, "n ", None)
    agent = create_agent(model, code_tools([price]), checkpointer=InMemorySaver())
    failed = invoke(agent, GO)["messages"][-2]
    assert failed.status == "error" and "ToolError: price: no such item" in failed.content
    first, second = replies(invoke(agent, GO))[-2:]
    assert first == "6" and "one program at a time" in second
    assert "NameError" in replies(invoke(agent, GO, "other"))[0]


def test_an_error_that_the_graph_would_raise_is_raised(invoke):
    with pytest.raises(OSError, match="disk"):
        invoke(create_agent(script("price('broken')"), code_tools([price])), GO)


def test_a_contract_overlaps_a_loop(invoke):
    barrier = threading.Barrier(3, timeout=PATIENCE)

    def meet(n: int) -> int:
        """Waits for two other calls."""
        barrier.wait()
        return n

    agent = create_agent(script("[meet(n) for n in range(3)]", None), code_tools([meet], contracts={"meet": READ}))
    assert replies(invoke(agent, GO)) == ["[0, 1, 2]"]


def test_approvals_interrupt_the_graph_and_nothing_is_done_twice(invoke):
    done, saver = [], InMemorySaver()

    @tool
    async def note(text: str) -> None:
        """Writes."""
        done.append(text)

    @tool
    def pay(amount: int) -> None:
        """Pays."""
        done.append(amount)

    def new_agent(*steps):
        return create_agent(
            script(*steps), code_tools([note, pay], contracts={"pay": {"approval": True}}), checkpointer=saver
        )

    program = "note('once')\nprint('paying')\npay(1)\ntry: pay(2)\nexcept ToolError as error: print(error)"
    [asked] = invoke(new_agent(program), GO)["__interrupt__"]
    assert [(it["name"], it["args"]) for it in asked.value["action_requests"]] == [("pay", {"amount": 1})]
    assert done == ["once"]
    assert "__interrupt__" in invoke(new_agent(), Command(resume={"decisions": [{"type": "approve"}]}))
    [reply] = replies(invoke(new_agent(None), Command(resume={"decisions": [{"type": "reject", "message": "dear"}]})))
    assert (done, reply.startswith("paying\n"), "dear" in reply) == (["once", 1], True, True)
