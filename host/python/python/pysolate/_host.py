"""Serves one run's messages: its tool calls and approvals, and its news for the caller.

Invariant: whatever a tool or a hook raises, its request is answered, and the program sees no text of the Host's own.
"""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from ._errors import InvalidArguments, ToolError
from ._native import Request
from ._process import is_on_own_loop, log, own_loop
from ._result import Proposal
from ._tools import Tool, is_async

Approve = Callable[[Proposal], bool | str | Awaitable[bool | str]]
#: A kind, what comes with it, and the request to answer once it has been handled.
News = tuple[str, Any, Request | None]


class Host:
    """Its methods are named for the kinds of message, and are called on the tool threads."""

    __slots__ = ("context", "hooks", "loop", "tasks", "tell")

    def __init__(self, hooks: list[Approve], loop: asyncio.AbstractEventLoop | None) -> None:
        self.context, self.hooks, self.loop = contextvars.copy_context(), hooks, loop
        self.tasks: set[Task] = set()
        #: Passes news to the caller, for as long as it listens.
        self.tell: Callable[[News], object] | None = None

    def call(self, request: Request, contents: tuple[int, dict[str, Any]]) -> None:
        tool = Tool.by_number.get(contents[0])
        if tool is None:
            request.fail("transient", "the tool was removed", None)
        else:
            self._perform(Call(request, tool), partial(tool.call, contents[1]), tool.is_async)

    def approve(self, request: Request, contents: tuple[str, dict[str, Any], int, int]) -> None:
        proposal, hook = Proposal(zip(("tool", "args", "line"), contents[:3], strict=True)), self.hooks[contents[3]]
        self._perform(Approval(request, contents[0]), partial(hook, proposal), is_async(hook))

    def events(self, request: Request, contents: object) -> None:
        self.pass_on(("events", contents, request))

    def finish(self, request: Request, contents: object) -> None:
        self.pass_on(("finish", contents, None))

    def pass_on(self, news: News) -> None:
        tell = self.tell
        try:
            if tell is not None:
                tell(news)
        except RuntimeError:
            log.debug("a run outlived its event loop")

    def _perform(self, reply: "Reply", work: Callable[[], Any], on_loop: bool) -> None:
        if reply.request.abandoned:
            return
        context = self.context.copy()
        try:
            if not on_loop:
                value = context.run(work)
                if not (hasattr(type(value), "__await__") and inspect.isawaitable(value)):
                    return reply.succeed(value)
                work = partial(_itself, value)
            # A result that runs share may be asked for after the first one's loop has closed.
            loop = self.loop if self.loop is not None and not self.loop.is_closed() else own_loop()
            loop.call_soon_threadsafe(Task, reply, work, self.tasks, context=context)
        except BaseException as error:
            reply.fail(error)

    def cancel_abandoned(self) -> bool:
        """On the loop, cancels the coroutines that nobody waits for, and says whether there were any."""
        abandoned = [task for task in list(self.tasks) if task.reply.request.abandoned]
        for task in abandoned:
            task.cancel()
        return bool(abandoned)


def _itself(value: Any) -> Any:
    return value


class Reply:
    """A request that needs its answer."""

    __slots__ = ("request", "tool")

    def __init__(self, request: Request, tool: str) -> None:
        self.request, self.tool = request, tool

    def succeed(self, value: object) -> None:
        raise NotImplementedError

    def fail(self, error: BaseException) -> None:
        raise NotImplementedError


class Call(Reply):
    """Only a `ToolError` speaks to the program. The text of any other exception may quote a secret."""

    __slots__ = ("dump",)

    def __init__(self, request: Request, tool: Tool) -> None:
        super().__init__(request, tool.name)
        self.dump = tool.dump

    def succeed(self, value: object) -> None:
        self.request.succeed(value if self.dump is None else self.dump(value))

    def fail(self, error: BaseException) -> None:
        if isinstance(error, ToolError):
            return self.request.fail(error.kind, _text(error), error.detail, error.retry_after)
        if isinstance(error, InvalidArguments):
            return self.request.fail("invalid", str(error), None)
        if not isinstance(error, asyncio.CancelledError):
            log.error("the tool %s raised", self.tool, exc_info=error)
        self.request.fail("unknown", f"it raised {type(error).__name__}, which the Host has logged", None)


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


class Approval(Reply):
    """Only `True` approves."""

    __slots__ = ()

    def succeed(self, value: object) -> None:
        if value is True:
            self.request.succeed(None)
        else:
            self.request.fail("definite", value if value and isinstance(value, str) else "no reason was given", None)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, ToolError):
            return self.succeed(_text(error))
        if not isinstance(error, asyncio.CancelledError):
            log.error("the approval hook raised, so a call to %s was refused", self.tool, exc_info=error)
        self.succeed("the approval hook failed")


class Task:
    """A request that is a coroutine. It is made on its loop, and is cancelled once, when it is abandoned."""

    def __init__(self, reply: Reply, work: Callable[[], Awaitable[Any]], tasks: "set[Task]") -> None:
        self.reply, self.tasks, self.loop = reply, tasks, asyncio.get_running_loop()
        self.cancelled = False
        self.task = self.loop.create_task(self._run(work), name=f"pysolate {reply.tool}")
        self.task.add_done_callback(self._ended)
        tasks.add(self)
        if not reply.request.on_abandon(self._cancel_soon):
            self.cancel()

    async def _run(self, work: Callable[[], Awaitable[Any]]) -> None:
        try:
            self.reply.succeed(await work())
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            # Ctrl-C must reach the caller, but nothing may stop the package's own loop.
            if isinstance(error, KeyboardInterrupt) and not is_on_own_loop():
                raise
            self.reply.fail(error)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self.tasks.discard(self)
        # This does nothing if it has been answered.
        self.reply.fail(asyncio.CancelledError())

    def _cancel_soon(self) -> None:
        try:
            self.loop.call_soon_threadsafe(self.cancel)
        except RuntimeError:
            self.reply.fail(asyncio.CancelledError())

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            self.task.cancel()
