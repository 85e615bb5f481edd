"""Work that has been started, and the waits during which it runs."""

import sys
import time
from collections import deque
from collections.abc import Callable
from types import CodeType
from typing import Any

from wit_world.imports import native, plm, process

from _pysolate.frames import FOLDER
from _pysolate.threads import preemption, stacks
from _pysolate.threads.stacks import Runner, Work

DEADLOCK = "deadlock: this would wait for ever, since every thread is waiting for another; release the lock first"
MAX_WAIT_NS = 2**63
# sys.monitoring sets this number aside for no kind of tool.
ENDING_TOOL = 3

sleep_alone = time.sleep

# Each starts a thread.
_ready: deque[Work] = deque()
_daemons: deque[Work] = deque()
# The suspended threads, oldest first, with what each waits for and until when.
_waiting: dict[Runner, tuple[Callable[[], bool], float | None]] = {}
# What each of these is to raise as it resumes.
_interrupted: dict[Runner, BaseException] = {}
# For each tool call in flight, what collects it.
calls: dict[int, Work] = {}
# Those of a daemon, and those whose task was cancelled.
unawaited: set[int] = set()
# Each makes a call once fewer are in flight. They are in order.
crowded_out: dict[Work, None] = {}
# Whether a thread gives way as it sleeps or loops. None until there is one.
interleaving: bool | None = None


def scheduled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Each function passes through here as it is given to a thread. A scout replaces this."""
    return function


def _interleaves() -> bool:
    global interleaving
    if interleaving is None:
        interleaving = not process.is_legacy()
        native.sleep_through(id(_sleep_for_sqlite))
    return interleaving


def start(work: Work, daemon: bool = False) -> None:
    (_daemons if daemon else _ready).append(work)
    if _interleaves():
        preemption.begin(give_way)


def has_work() -> bool:
    """Whether there is anything for the running thread to give way to."""
    return bool(calls or _ready or _daemons or _waiting or stacks.current)


def _can_start() -> bool:
    return bool(_ready) and stacks.has_room()


def step(timeout: float | None) -> bool:
    """In the main thread: runs one piece of work, or waits for one, and says whether there was any."""
    if _can_start():
        _ready.popleft()()
    elif _daemons and stacks.has_room() and (_waiting or not calls):
        _daemons.popleft()()
    else:
        runner, pause = _next_to_resume()
        if runner is not None:
            _resume(runner)
            # Threads that always have work must not keep the calls waiting.
            pause = 0
        elif not calls and pause is None:
            return False
        pause = min((time for time in (timeout, pause) if time is not None), default=None)
        if calls:
            jobs = list(calls)
            first = plm.await_any(jobs, None if pause is None else int(min(max(pause, 0) * 1e9, MAX_WAIT_NS)))
            if first is not None:
                calls.pop(jobs[first])()
        elif pause is not None and pause > 0:
            sleep_alone(min(pause, 3600))
    return True


def _next_to_resume() -> tuple[Runner | None, float | None]:
    """A thread that can go on, or else how long it is until one can."""
    timed = {runner: deadline for runner, (_, deadline) in _waiting.items() if deadline is not None}
    first = min(timed, key=timed.__getitem__, default=None)
    pause = None if first is None else timed[first] - time.monotonic()
    if pause is not None and pause <= 0:
        return first, None
    for runner, (done, _) in _waiting.items():
        if done():
            return runner, None
    return None, pause


def _resume(runner: Runner) -> None:
    del _waiting[runner]
    runner.resume()


def _suspend(runner: Runner, done: Callable[[], bool], timeout: float | None) -> None:
    _waiting[runner] = (done, None if timeout is None else time.monotonic() + timeout)
    runner.suspend()
    if runner in _interrupted:
        raise _interrupted.pop(runner)


def break_deadlock() -> bool:
    """Raises in the last thread to wait, if there is one that is no daemon."""
    runner = next((runner for runner in reversed(_waiting) if not runner.daemon), None)
    if runner is not None:
        _interrupted[runner] = RuntimeError(DEADLOCK)
        _resume(runner)
    return runner is not None


def give_way() -> bool:
    """Lets other work run, without waiting, and says whether there is any."""
    if stacks.current is None:
        step(0)
    else:
        _suspend(stacks.current, lambda: True, None)
    return has_work()


def run_ready() -> bool:
    """In the main thread: starts every thread that can start, and says whether there was any."""
    any_ready = _can_start()
    while _can_start():
        _ready.popleft()()
    return any_ready


def wait_until(done: Callable[[], bool], timeout: float | None = None) -> bool:
    if stacks.current is None:
        _run_until(done, timeout)
    elif not done():
        _suspend(stacks.current, done, timeout)
    if done():
        return True
    process.slept()
    return False


def _run_until(done: Callable[[], bool], timeout: float | None) -> None:
    """Work that is ready runs even past the timeout: real threads would all have had that time at once."""
    deadline = None if timeout is None else time.monotonic() + timeout
    while not done():
        if not step(timeout):
            if timeout is not None:
                return sleep_alone(max(timeout, 0))
            if not break_deadlock():
                raise RuntimeError(DEADLOCK)
        if deadline is not None and not (timeout and _can_start()) and (timeout := deadline - time.monotonic()) <= 0:
            for _ in range(len(_waiting)):
                if done() or (runner := _next_to_resume()[0]) is None:
                    break
                _resume(runner)
            return


def sleep(seconds: float, /) -> None:
    """Waits for this many seconds, while other threads run."""
    if has_work() and _interleaves() and seconds >= 0:
        wait_until(lambda: False, seconds + 0.0)
    else:
        sleep_alone(seconds)
        process.slept()


def _sleep_for_sqlite(microseconds: int) -> None:
    sleep(microseconds / 1e6)


def join() -> None:
    while len(calls) > len(unawaited) or crowded_out or _ready or not all(runner.daemon for runner in _waiting):
        if not step(None) and not break_deadlock():
            break


def finish() -> None:
    """As CPython does at the end of a program, waits for every thread but the daemons."""
    join()
    for runner in [runner for runner in stacks.runners if runner.work is None]:
        runner.close()


def _end_daemons() -> None:
    for runner in list(_waiting):
        _interrupted[runner] = SystemExit()
        _resume(runner)
    join()


def _exit_thread(code: CodeType, line: int) -> None:
    is_ours = code.co_filename.startswith(FOLDER) or code.co_filename == native.__file__
    if stacks.current is not None and stacks.current.daemon and not is_ours:
        raise SystemExit


def leave() -> int:
    """Ends a cell, after which no thread can have a stack. It says how many daemons that has ended."""
    join()
    daemons = 0 if interleaving is None else _end_threads()
    calls.clear()
    unawaited.clear()
    return daemons


def _end_threads() -> int:
    global interleaving
    daemons = len(_waiting)
    _end_daemons()
    if _waiting:
        # These caught that, and wait again. Now every line that they come to raises it.
        sys.monitoring.use_tool_id(ENDING_TOOL, "ending")
        sys.monitoring.register_callback(ENDING_TOOL, sys.monitoring.events.LINE, _exit_thread)
        sys.monitoring.set_events(ENDING_TOOL, sys.monitoring.events.LINE)
        _end_daemons()
        sys.monitoring.free_tool_id(ENDING_TOOL)
    if _waiting:
        raise RuntimeError("a thread has not ended")
    stacks.leave()
    interleaving = None
    return daemons
