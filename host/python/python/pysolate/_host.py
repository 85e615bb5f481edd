"""Serves one run's errands: its tool calls and approvals, and its news for the caller.

Invariant: whatever a tool or a hook raises, its request is answered, and the program sees no traceback of the Host's.
"""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from ._errors import ToolError
from ._native import Request
from ._process import is_on_own_loop, log, own_loop
from ._result import Proposal
from ._tools import Tool, is_async

Approve = Callable[[Proposal], bool | str | Awaitable[bool | str]]
#: A kind, what comes with it, and the request to answer once it has been handled.
News = tuple[str, Any, Request | None]


class Host:
    """Its methods are named for the kinds of errand, and are called on the tool threads."""

    __slots__ = ("context", "hook", "loop", "tasks", "tell")

    def __init__(self, hook: Approve | None, loop: asyncio.AbstractEventLoop | None) -> None:
        self.context, self.hook, self.loop = contextvars.copy_context(), hook, loop
        self.tasks: set[Task] = set()
        #: Passes news to the caller, for as long as it listens.
        self.tell: Callable[[News], object] | None = None

    def call(self, request: Request, contents: tuple[int, dict[str, Any]]) -> None:
        tool = Tool.by_number.get(contents[0])
        if tool is None:
            request.fail("transient", "the tool was removed", None)
        else:
            self._perform(Errand(request, tool.name), partial(tool.call, contents[1]), tool.is_async)

    def approve(self, request: Request, contents: tuple[str, dict[str, Any], int]) -> None:
        assert self.hook is not None
        proposal = Proposal(zip(("tool", "args", "line"), contents, strict=True))
        self._perform(Approval(request, contents[0]), partial(self.hook, proposal), is_async(self.hook))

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

    def _perform(self, errand: "Errand", work: Callable[[], Any], on_loop: bool) -> None:
        if errand.request.abandoned:
            return
        context = self.context.copy()
        try:
            if not on_loop:
                value = context.run(work)
                if not (hasattr(type(value), "__await__") and inspect.isawaitable(value)):
                    return errand.succeed(value)
                work = partial(_itself, value)
            # A result that runs share may be asked for after the first one's loop has closed.
            loop = self.loop if self.loop is not None and not self.loop.is_closed() else own_loop()
            loop.call_soon_threadsafe(Task, errand, work, self.tasks, context=context)
        except BaseException as error:
            errand.fail(error)

    def cancel_abandoned(self) -> bool:
        """On the loop, cancels the coroutines that nobody waits for, and says whether there were any."""
        abandoned = [task for task in list(self.tasks) if task.errand.request.abandoned]
        for task in abandoned:
            task.cancel()
        return bool(abandoned)


def _itself(value: Any) -> Any:
    return value


class Errand:
    """A tool call that needs its answer."""

    __slots__ = ("request", "tool")

    def __init__(self, request: Request, tool: str) -> None:
        self.request, self.tool = request, tool

    def succeed(self, value: object) -> None:
        self.request.succeed(value)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, ToolError):
            return self.request.fail(error.kind, _text(error), error.detail)
        if not isinstance(error, asyncio.CancelledError):
            log.info("the tool %s raised", self.tool, exc_info=error)
        self.request.fail("unknown", ": ".join(filter(None, [type(error).__name__, _text(error)])), None)


def _text(error: BaseException) -> str:
    try:
        # The rest of an OSError's text is a path of the Host's.
        return str(error.strerror if isinstance(error, OSError) and error.filename is not None else error)
    except Exception:
        return ""


class Approval(Errand):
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
    """An errand that is a coroutine. It is made on its loop, and is cancelled once, when it is abandoned."""

    def __init__(self, errand: Errand, work: Callable[[], Awaitable[Any]], tasks: "set[Task]") -> None:
        self.errand, self.tasks, self.loop = errand, tasks, asyncio.get_running_loop()
        self.cancelled = False
        self.task = self.loop.create_task(self._run(work), name=f"pysolate {errand.tool}")
        self.task.add_done_callback(self._ended)
        tasks.add(self)
        if not errand.request.on_abandon(self._cancel_soon):
            self.cancel()

    async def _run(self, work: Callable[[], Awaitable[Any]]) -> None:
        try:
            self.errand.succeed(await work())
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            # Ctrl-C must reach the caller, but nothing may stop the package's own loop.
            if isinstance(error, KeyboardInterrupt) and not is_on_own_loop():
                raise
            self.errand.fail(error)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self.tasks.discard(self)
        # This does nothing if it has been answered.
        self.errand.fail(asyncio.CancelledError())

    def _cancel_soon(self) -> None:
        try:
            self.loop.call_soon_threadsafe(self.cancel)
        except RuntimeError:
            self.errand.fail(asyncio.CancelledError())

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            self.task.cancel()
