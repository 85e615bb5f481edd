"""Gives an OpenAI Agents SDK agent's tools to its programs: `Agent(name, tools=code_tools([...]))`."""

import asyncio
import contextvars
import copy
import itertools
import json
import re
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from agents import FunctionTool, Tool
from agents.tool import maybe_invoke_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext
from typing_extensions import Unpack

from .._described import Described
from .._errors import ToolError
from ._common import ARGUMENTS, NAME, STATE, Cell, Options, Sandbox, by_name, describe

__all__ = ["code_tools"]

_running: contextvars.ContextVar[tuple[ToolContext[Any], Cell]] = contextvars.ContextVar("pysolate")
_numbers = itertools.count(1)


@dataclass
class _Run:
    """One `Runner.run`, whose programs take turns."""

    state: str | None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


def code_tools(
    tools: Iterable[Tool], *, conversation: Callable[[ToolContext[Any]], str] | None = None, **options: Unpack[Options]
) -> list[Tool]:
    """`run_python`, whose programs call the tools, and then those of them that the SDK must see each call of.

    A run finds its variables through its input. `conversation` names them where that has no history, as in a run that
    is resumed or whose history is on a server.
    """
    sandbox, given = Sandbox(options), list(tools)
    direct = [each for each in given if not _suits_a_program(each)]
    offered = by_name(_described(each) for each in given if _suits_a_program(each))
    sandbox.check_contracts(offered)
    runtime = sandbox.runtime(offered)
    runs: dict[int, _Run] = {}

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        try:
            code = json.loads(arguments)["code"] + ""
        except (ValueError, LookupError, TypeError):
            return 'The arguments must be a JSON object with the program in "code".'
        # All of a run's contexts share this object.
        if (run := runs.get(id(context.usage))) is None:
            run = runs[id(context.usage)] = _Run(_last_state(context.turn_input))
            weakref.finalize(context.usage, runs.pop, id(context.usage))
        # No name in a history has a colon.
        named = conversation and f"conversation:{conversation(context)}"
        async with run.turn:
            cell = sandbox.cell(runtime, named if named and sandbox.has(named) else run.state)
            token = _running.set((context, cell))
            try:
                await cell.run_async(code)
            finally:
                _running.reset(token)
            run.state = sandbox.keep(cell.session, named or None)
        cell.raise_hidden()
        return cell.reply() if named else f"{cell.reply()}\n[{STATE} {run.state}]"

    description = describe(runtime, [each.name for each in direct])
    return [FunctionTool(NAME, description, {**ARGUMENTS, "additionalProperties": False}, invoke), *direct]


def _suits_a_program(tool: Any) -> bool:
    if not isinstance(tool, FunctionTool) or getattr(tool, "_is_agent_tool", False):
        return False
    is_guarded = tool.needs_approval or tool.tool_input_guardrails or tool.tool_output_guardrails
    return tool.is_enabled is True and not is_guarded and not tool.defer_loading


def _last_state(history: list[Any]) -> str | None:
    items = [item for item in history if isinstance(item, dict)]
    ours = {item.get("call_id") for item in items if item.get("name") == NAME}
    outputs = (str(item.get("output")) for item in reversed(items) if item.get("call_id") in ours)
    return next((found[1] for text in outputs if (found := re.search(rf"\[{STATE} ([\w-]+)]$", text))), None)


def _described(tool: Any) -> Described:
    async def raise_message(context: Any, error: Exception) -> str:
        """The SDK would return the message in place of the result, which a program would take for one."""
        text = await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
        raise error if text is None else ToolError(text, kind="unknown")

    raising = copy.copy(tool)
    set_function_tool_failure_error_function(raising, raise_message)

    async def call(arguments: dict[str, Any]) -> Any:
        (outer, cell), text = _running.get(), json.dumps(arguments)
        call_id = f"{outer.tool_call_id}_{next(_numbers)}"
        context = ToolContext.from_agent_context(outer, call_id, tool_name=tool.name, tool_arguments=text)
        try:
            return await raising.on_invoke_tool(context, text)
        except ToolError:
            raise
        except Exception as error:
            raise cell.hide(error) from error

    schema = dict(tool.params_json_schema)
    if tool.strict_json_schema:
        # A strict schema requires every parameter, and has no default of None.
        schema["required"] = [
            name
            for name, own in schema.get("properties", {}).items()
            if "default" not in own and {"type": "null"} not in own.get("anyOf", ())
        ]
    return Described(
        tool.name, tool.description, schema, call, tool.output_json_schema, {"timeout": tool.timeout_seconds}
    )
