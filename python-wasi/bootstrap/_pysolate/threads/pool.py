"""`ThreadPoolExecutor`, which `asyncio.to_thread` and `run_in_executor` use too."""

import concurrent.futures
import concurrent.futures.thread
import contextvars
import functools
import itertools
import threading
from collections import deque
from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any

from _pysolate import tools
from _pysolate.frames import frameless
from _pysolate.threads import calls, turns
from _pysolate.threads.primitives import Handle
from _pysolate.threads.stacks import Runner

DEFAULT_WORKERS = 32

_numbers = itertools.count()
_future_numbers = itertools.count()


class Future(concurrent.futures.Future[Any]):
    def __init__(self) -> None:
        super().__init__()
        self._number = next(_future_numbers)

    def __hash__(self) -> int:
        """`wait` and `as_completed` use sets, whose order must not depend on addresses if a scout is to follow it."""
        return self._number

    def done(self) -> bool:
        # A program may poll this and never wait.
        if not super().done():
            turns.give_way()
        return super().done()


Task = tuple[Future, Callable[..., Any], tuple[Any, ...], dict[str, Any]]


class ThreadPoolExecutor(concurrent.futures.Executor):
    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        self._max_workers = max_workers or DEFAULT_WORKERS
        self._prefix = thread_name_prefix or f"ThreadPoolExecutor-{next(_numbers)}"
        self._initializer = initializer and functools.partial(initializer, *initargs)
        self._workers = 0
        self._idle: list[Runner] = []
        self._waiting: deque[Task] = deque()
        self._busy = 0
        self._shutdown = False
        self._broken = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        if self._broken:
            raise _broken()
        if self._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = Future()
        function, args, kwargs = _tool_call(fn, args, kwargs) or (turns.scheduled(fn), args, kwargs)
        self._waiting.append((future, function, args, kwargs))
        self._fill()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._shutdown = True
        while cancel_futures and self._waiting:
            self._waiting.popleft()[0].cancel()
        if wait:
            turns.wait_until(lambda: not self._busy and not self._waiting)
        while self._idle and not self._busy and not self._waiting:
            self._idle.pop().close()

    def _fill(self) -> None:
        """Gives each free worker a task."""
        while self._waiting and self._busy < self._max_workers:
            if not calls.has_room():
                turns.crowded_out[self._fill] = None
                return
            future, function, args, kwargs = task = self._waiting.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            if type(function) is not tools.Tool or self._initializer and not self._workers or self._broken:
                turns.start(functools.partial(self._start, *task))
            else:
                try:
                    job = tools.begin(function, args, kwargs)
                except Exception as error:
                    future.set_exception(error.with_traceback(None))
                    continue
                turns.calls[job] = functools.partial(self._collect, future, function, job)
            self._busy += 1

    def _start(self, future: Future, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        if self._idle:
            worker, initializer = self._idle.pop(), None
        else:
            thread: Any = threading.Thread(name=f"{self._prefix}_{self._workers}", daemon=False)
            thread._started.set()
            worker, initializer = Runner(thread), self._initializer
            thread._os_thread_handle = Handle(worker)
            self._workers += 1
        work = functools.partial(_settle, future, self._work, initializer, function, args, kwargs)
        worker.start(work, functools.partial(self._release, worker))

    def _work(self, initializer: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if initializer is not None and not self._broken:
            try:
                initializer()
            except BaseException as error:
                self._broken = True
                raise _broken() from error
        if self._broken:
            raise _broken()
        return function(*args, **kwargs)

    def _collect(self, future: Future, tool: tools.Tool, job: int) -> None:
        try:
            _settle(future, _result, tool, job)
        finally:
            self._release(None)

    def _release(self, worker: Runner | None) -> None:
        if worker is not None:
            self._idle.append(worker)
        self._busy -= 1
        calls.offer_room()
        self._fill()
        if self._shutdown:
            self.shutdown(wait=False)


@frameless
def _settle(future: Future, produce: Callable[..., Any], *args: Any) -> None:
    try:
        result = produce(*args)
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)


def _result(tool: tools.Tool, job: int) -> Any:
    try:
        return tools.collect(tool, job)
    except BaseException as error:
        error.__traceback__ = None
        raise


def _broken() -> Exception:
    return concurrent.futures.thread.BrokenThreadPool("A thread initializer failed, the thread pool is not usable")


def _tool_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, Any] | None:
    """The tool and its arguments, if a task is nothing but a call to one."""
    while type(function) is not tools.Tool:
        if type(function) is functools.partial:
            function, args, kwargs = function.func, (*function.args, *args), {**function.keywords, **kwargs}
        elif type(function) is BuiltinMethodType and type(function.__self__) is contextvars.Context and args:
            function, args = args[0], args[1:]
        else:
            return None
    return function, args, kwargs


def install() -> None:
    Future.__module__ = concurrent.futures.Future.__module__
    ThreadPoolExecutor.__module__ = concurrent.futures.thread.__name__
    for module in (concurrent.futures, concurrent.futures.thread):
        vars(module)["ThreadPoolExecutor"] = ThreadPoolExecutor
