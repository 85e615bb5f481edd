"""Gives a pydantic-ai agent's own tools to its programs: `Agent(model, capabilities=[RunPython()])`."""

import asyncio
import contextvars
import copy
import functools
import itertools
import json
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import pydantic
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolDenied, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ToolFailed, UserError
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, ToolCallPart, ToolReturnPart
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from typing_extensions import TypedDict, Unpack

from .._described import Described
from .._errors import InvalidArguments, ToolError
from .._process import log
from .._runtime import Runtime
from .._streams import code_from_arguments
from ._common import ARGUMENTS, NAME, STATE, Cell, Options, Sandbox, describe

__all__ = ["RunPython"]

MAX_RUNTIMES = 16

_running: contextvars.ContextVar["_Program"] = contextvars.ContextVar("pysolate")
_numbers = itertools.count(1)


class _Arguments(TypedDict):
    code: str


_VALIDATOR: Any = pydantic.TypeAdapter(_Arguments).validator


class RunPython(AbstractCapability[Any]):
    """Replaces an agent's tools by `run_python`. Those that need approval or are executed elsewhere stay as they are.

    Where a run streams, a program's calls start as it is written. `stream` makes every run stream.
    """

    def __init__(self, *, stream: bool = False, **options: Unpack[Options]) -> None:
        self._sandbox, self._stream = Sandbox(options), stream
        self._runtime = functools.lru_cache(MAX_RUNTIMES)(self._new_runtime)
        self._run = _Run(self)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    @property
    def has_wrap_run_event_stream(self) -> bool:
        return self._stream

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def for_run(self, ctx: RunContext[Any]) -> "RunPython":
        own = copy.copy(self)
        own._run = _Run(self)
        return own

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Toolset(toolset, self._run)

    async def wrap_run_event_stream(self, ctx: RunContext[Any], *, stream: AsyncIterable[Any]) -> AsyncIterator[Any]:
        index = None
        async for event in stream:
            if isinstance(event, PartStartEvent) and isinstance(part := event.part, ToolCallPart):
                if part.tool_name == NAME and self._run.streamed is None and self._sandbox.contracts:
                    index, self._run.streamed = event.index, _Program(self._run, ctx)
                    self._run.streamed.begin(part.args)
            elif isinstance(event, PartDeltaEvent) and event.index == index and self._run.streamed is not None:
                self._run.streamed.feed(getattr(event.delta, "args_delta", None))
            yield event

    def _new_runtime(self, definitions: str) -> tuple[Runtime, str]:
        tools, direct = json.loads(definitions)
        offered = {
            name: Described(name, about, schema, functools.partial(_call, name), *rest)
            for name, about, schema, *rest in tools
        }
        for name in self._sandbox.contracts.keys() - offered.keys():
            log.warning("contracts has %r, which is no tool of this step's programs", name)
        runtime = self._sandbox.runtime(offered)
        return runtime, describe(runtime, direct)


@dataclass(eq=False)
class _Run:
    """What one run of the agent has."""

    capability: RunPython
    #: The state that its latest cell left.
    state: str | None = None
    #: The tools that asked for approval during a program, with nobody to ask.
    deferred: set[str] = field(default_factory=set)
    streamed: "_Program | None" = None
    #: These belong to the present step.
    wrapped: Any = None
    tools: dict[str, Any] = field(default_factory=dict)
    runtime: Any = None

    def drop_streamed(self) -> None:
        if self.streamed is not None:
            self.streamed.task.cancel()
        self.streamed = None


@dataclass
class _Toolset(WrapperToolset[Any]):
    run: _Run

    async def __aexit__(self, *args: Any) -> Any:
        self.run.drop_streamed()
        return await super().__aexit__(*args)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        run, tools = self.run, await self.wrapped.get_tools(ctx)
        if NAME in tools:
            raise UserError(f"RunPython gives the agent a tool named {NAME}; rename your own")
        run.drop_streamed()
        run.wrapped, run.tools = self.wrapped, {name: it for name, it in tools.items() if _suits_a_program(it.tool_def)}
        definitions = [
            (
                name,
                it.description or "",
                it.parameters_json_schema,
                it.return_schema,
                {"concurrency": 1} if it.sequential else {},
            )
            for name, it in ((name, tool.tool_def) for name, tool in run.tools.items())
        ]
        waiting = [name for name, it in tools.items() if it.tool_def.defer]
        run.runtime, description = run.capability._runtime(json.dumps([definitions, waiting]))
        # A run that goes on after an approval must find the tool that the model called.
        called = {part.tool_name for it in ctx.messages[-2:] for part in it.parts if isinstance(part, ToolCallPart)}
        direct = {name: it for name, it in tools.items() if name not in run.tools or name in run.deferred | called}
        ours = ToolDefinition(name=NAME, description=description, parameters_json_schema=ARGUMENTS, sequential=True)
        return {**direct, NAME: ToolsetTool(toolset=self, tool_def=ours, max_retries=3, args_validator=_VALIDATOR)}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name != NAME:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        run, code = self.run, tool_args["code"]
        program = run.streamed
        if program is not None and program.is_of(code):
            program.ctx, run.streamed = ctx, None
            await program.seal()
        else:
            run.drop_streamed()
            await (program := _Program(run, ctx)).execute(code)
        run.state = run.capability._sandbox.keep(program.cell.session)
        program.cell.raise_hidden()
        return ToolReturn(program.cell.reply(), content=program.content or None, metadata={STATE: run.state})


def _suits_a_program(tool: ToolDefinition) -> bool:
    return tool.kind == "function" and not (
        tool.defer_loading or tool.tool_kind or tool.unless_native or tool.with_native
    )


class _Program:
    """One call of `run_python`. If it is streamed, no Python runs until the framework has made the call."""

    def __init__(self, run: _Run, ctx: RunContext[Any]) -> None:
        self.run, self.ctx = run, ctx
        parts = (part for message in reversed(ctx.messages) for part in reversed(message.parts))
        replies = (part.metadata for part in parts if isinstance(part, ToolReturnPart) and part.tool_name == NAME)
        states = (it[STATE] for it in replies if isinstance(it, dict) and STATE in it)
        self.cell: Cell = run.capability._sandbox.cell(run.runtime, run.state or next(states, None))
        #: What tools have returned for the model's own eyes.
        self.content: list[Any] = []
        self._chunks: asyncio.Queue[str | None] = asyncio.Queue()
        self._text: list[str] = []

    async def execute(self, code: Any) -> None:
        token = _running.set(self)
        try:
            await self.cell.run_async(code)
        finally:
            _running.reset(token)

    def begin(self, arguments: object) -> None:
        self.task = asyncio.ensure_future(self.execute(code_from_arguments(self._arguments())))
        # If it fails before its seal, the call runs it again from its arguments.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        self.feed(arguments)

    async def _arguments(self) -> AsyncIterator[str]:
        while (chunk := await self._chunks.get()) is not None:
            yield chunk

    def feed(self, chunk: object) -> None:
        if isinstance(chunk, str):
            self._text.append(chunk)
            self._chunks.put_nowait(chunk)

    def is_of(self, code: str) -> bool:
        try:
            return not self.task.done() and json.loads("".join(self._text)) == {"code": code}
        except ValueError:
            return False

    async def seal(self) -> None:
        self._chunks.put_nowait(None)
        await self.task


async def _call(name: str, arguments: dict[str, Any]) -> Any:
    """Makes a program's call as the agent would, with its validation, its hooks and its `RunContext`."""
    program = _running.get()
    run, ctx = program.run, program.ctx
    manager = ToolManager(toolset=run.wrapped, root_capability=ctx.root_capability, ctx=ctx, tools=run.tools)
    part = ToolCallPart(name, arguments, f"{ctx.tool_call_id or NAME}_{next(_numbers)}")
    validity: list[bool] = []

    async def note(is_valid: bool) -> None:
        validity.append(is_valid)

    try:
        result = await manager.handle_call(part, wrap_validation_errors=False, on_validate=note)
    except (ModelRetry, ToolFailed) as error:
        raise ToolError(error.message) from error
    except (ApprovalRequired, CallDeferred) as error:
        run.deferred.add(name)
        raise ToolError("this call must wait for a person, so make it yourself, outside a program") from error
    except ToolError:
        raise
    except Exception as error:
        if isinstance(error, pydantic.ValidationError) and validity == [False]:
            raise InvalidArguments.of(error) from error
        raise program.cell.hide(error) from error
    if isinstance(result, ToolDenied):
        raise ToolError(result.message)
    if not isinstance(result, ToolReturn):
        return result
    # A call with a contract may be an early one that the program never comes to.
    if result.content and name not in run.capability._sandbox.contracts:
        program.content += [result.content] if isinstance(result.content, str) else result.content
    return result.return_value
