"""Gives a LangChain agent's tools to its programs: `create_agent(model, code_tools([...]))`."""

import contextlib
import contextvars
from collections.abc import Iterable, Iterator
from typing import Any, get_origin

import pydantic
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.tools import tool as make_tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.func import task
from langgraph.types import interrupt
from typing_extensions import Unpack

from .._described import Described
from .._errors import InvalidArguments, ToolError
from .._result import Result
from ._common import NAME, STATE, Cell, Options, Sandbox, by_name, decision, describe

__all__ = ["code_tools"]

ONE_AT_A_TIME = "This did not run: send one program at a time, since each builds on the last."

#: What a task leaves in the checkpoint: a reply, or else a suspended cell.
Step = dict[str, Any]
Answers = dict[str, dict[str, Any]]

_running: contextvars.ContextVar[tuple[Any, Cell]] = contextvars.ContextVar("pysolate")


def code_tools(tools: Iterable[Any], **options: Unpack[Options]) -> list[BaseTool]:
    """`run_python`, whose programs call the tools, and then those of them that need the graph itself.

    Before a call whose contract has `approval`, the graph is interrupted as by `HumanInTheLoopMiddleware`.
    """
    given = [each if isinstance(each, BaseTool) else make_tool(each) for each in tools]
    direct = [each for each in given if each.return_direct or None in _injected(each).values()]
    names = [each.name for each in direct]
    programs = _Programs(Sandbox(options), [_described(each) for each in given if each.name not in names])
    description = describe(programs.runtime, names)
    return [StructuredTool.from_function(programs.run, programs.run_async, NAME, description), *direct]


class _Programs:
    """After an interrupt, LangGraph runs a tool again from its start. It does not run a finished task again."""

    def __init__(self, sandbox: Sandbox, tools: list[Described]) -> None:
        sandbox.check_contracts(each.name for each in tools)
        self.sandbox, self.runtime = sandbox, sandbox.runtime(by_name(tools))

    def run(self, code: str, runtime: ToolRuntime[Any, Any]) -> ToolMessage:
        def pysolate_cell(last: Step, answers: Answers) -> Step:
            with self._cell(runtime, last) as cell:
                return self._step(cell, cell.session.resume(answers) if last else cell.session.run(code))

        step = _refusal(runtime) or task(pysolate_cell)({}, {}).result()
        while "saved" in step:
            step = task(pysolate_cell)(step, _ask(step["pending"])).result()
        return ToolMessage(**step, name=NAME, tool_call_id=runtime.tool_call_id)

    async def run_async(self, code: str, runtime: ToolRuntime[Any, Any]) -> ToolMessage:
        async def pysolate_cell(last: Step, answers: Answers) -> Step:
            with self._cell(runtime, last) as cell:
                result = cell.session.resume_async(answers) if last else cell.session.run_async(code)
                return self._step(cell, await result)

        step = _refusal(runtime) or await task(pysolate_cell)({}, {})
        while "saved" in step:
            step = await task(pysolate_cell)(step, _ask(step["pending"]))
        return ToolMessage(**step, name=NAME, tool_call_id=runtime.tool_call_id)

    @contextlib.contextmanager
    def _cell(self, runtime: Any, last: Step) -> Iterator[Cell]:
        if last:
            cell = Cell(self.runtime.session(last["saved"]), None, *last["output"])
        else:
            artifacts = (it.artifact for it in reversed(_messages(runtime)) if isinstance(it, ToolMessage))
            states = (it[STATE] for it in artifacts if isinstance(it, dict) and STATE in it)
            cell = self.sandbox.cell(self.runtime, next(states, None))
        token = _running.set((runtime, cell))
        try:
            yield cell
        finally:
            _running.reset(token)

    def _step(self, cell: Cell, result: Result) -> Step:
        if pending := cell.add(result):
            asked = [{"id": it.id, "name": it.tool, "args": it.args} for it in pending]
            return {"saved": cell.session.save(), "pending": asked, "output": [cell.stdout, cell.stderr, cell.notes]}
        cell.raise_hidden()
        status = "error" if cell.failed else "success"
        return {"content": cell.reply(), "status": status, "artifact": {STATE: self.sandbox.keep(cell.session)}}


def _messages(runtime: Any) -> list[Any]:
    state = runtime.state
    return list(state.get("messages", ()) if isinstance(state, dict) else getattr(state, "messages", state))


def _refusal(runtime: Any) -> Step:
    """The calls of one message run at once, and would each start from the same state."""
    last = next((it for it in reversed(_messages(runtime)) if isinstance(it, AIMessage)), None)
    ours = [call["id"] for call in (last.tool_calls if last else ()) if call["name"] == NAME]
    return {"content": ONE_AT_A_TIME, "status": "error"} if runtime.tool_call_id in ours[1:] else {}


def _ask(pending: list[dict[str, Any]]) -> Answers:
    requests = [
        {"name": it["name"], "args": it["args"], "description": "A program is about to call this."} for it in pending
    ]
    configs = [{"action_name": it["name"], "allowed_decisions": ["approve", "reject"]} for it in pending]
    decisions = interrupt({"action_requests": requests, "review_configs": configs})["decisions"]
    answered = zip(pending, decisions, strict=True)
    return {it["id"]: decision(given["type"] == "approve", given.get("message")) for it, given in answered}


def _injected(tool: BaseTool) -> dict[str, type | None]:
    """The parameters that a model does not see, each with its type if a program's call can have it too."""
    if isinstance(tool.args_schema, dict):
        return {}
    fields = {name: it.annotation for name, it in tool.get_input_schema().model_fields.items() if name not in tool.args}
    return {name: ToolRuntime if ToolRuntime in (kind, get_origin(kind)) else None for name, kind in fields.items()}


def _described(tool: BaseTool) -> Described:
    # These would return a message in place of the result, which a program would take for one.
    raising = tool.model_copy(update={"handle_tool_error": False, "handle_validation_error": False})
    injected = _injected(tool)

    @contextlib.contextmanager
    def calling(arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
        (runtime, cell), handler = _running.get(), tool.handle_tool_error
        try:
            yield {**arguments, **dict.fromkeys(injected, runtime)}
        except ToolError:
            raise
        except Exception as error:
            if isinstance(error, ToolException) and handler:
                text = handler(error) if callable(handler) else handler if isinstance(handler, str) else error
                raise ToolError(str(text)) from error
            if isinstance(error, pydantic.ValidationError) and error.title == tool.get_input_schema().__name__:
                raise InvalidArguments.of(error) from error
            raise cell.hide(error) from error

    def call(arguments: dict[str, Any]) -> Any:
        with calling(arguments) as given:
            return raising.invoke(given)

    async def call_async(arguments: dict[str, Any]) -> Any:
        with calling(arguments) as given:
            return await raising.ainvoke(given)

    is_async = getattr(tool, "coroutine", None) is not None and getattr(tool, "func", None) is None
    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    return Described(tool.name, tool.description, schema, call_async if is_async else call)
