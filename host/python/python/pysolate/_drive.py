"""Sees a run through for its caller: feeds its source, delivers its events, and waits for its result.

Invariant: a source is sealed only when its iterator ends without raising, and the run stops however the wait ends.
"""

import asyncio
import contextvars
import inspect
import queue
import threading
from collections.abc import AsyncIterable, Callable, Iterable
from typing import Any

from ._host import Host, News
from ._native import Outcome, Run
from ._result import Event, event
from ._streams import Chunk, Encoder

OnEvent = Callable[[Event], object]


def on_this_thread(run: Run) -> Outcome:
    handles_signals = threading.current_thread() is threading.main_thread()
    try:
        while (outcome := run.drive(handles_signals)) is None:
            pass
    except BaseException:
        run.stop()
        raise
    return outcome


def in_background(run: Run, host: Host, chunks: Iterable[Chunk] | None, on_event: OnEvent | None) -> Outcome:
    """The time limit and the early calls must go on while the source or the listener blocks."""
    inbox: queue.SimpleQueue[News] = queue.SimpleQueue()
    host.tell = inbox.put
    try:
        run.start()
        if chunks is not None:
            _feed_from_thread(run, host, chunks)
        while True:
            try:
                # A signal that another thread receives does not end the wait.
                kind, contents, request = inbox.get(timeout=0.1)
            except queue.Empty:
                continue
            if request is None:
                return _ending(contents)
            try:
                for fields in contents:
                    assert on_event is not None
                    on_event(event(*fields))
            finally:
                request.succeed(None)
    finally:
        host.tell = None
        run.stop()


async def on_loop(
    run: Run, host: Host, chunks: Iterable[Chunk] | AsyncIterable[Chunk] | None, on_event: OnEvent | None
) -> Outcome:
    inbox: asyncio.Queue[News] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    host.tell = lambda news: loop.call_soon_threadsafe(inbox.put_nowait, news)
    kind, feeding = "", None
    run.start()
    try:
        if isinstance(chunks, AsyncIterable):
            feeding = asyncio.ensure_future(_feed_async(run, host, chunks))
        elif chunks is not None:
            _feed_from_thread(run, host, chunks)
        while True:
            kind, contents, request = await inbox.get()
            if request is None:
                return _ending(contents)
            try:
                for fields in contents:
                    assert on_event is not None
                    if inspect.isawaitable(handled := on_event(event(*fields))):
                        await handled
            finally:
                request.succeed(None)
    except GeneratorExit:
        kind = "finish"
        raise
    finally:
        run.stop()
        try:
            if feeding is not None and not feeding.done() and not loop.is_closed():
                feeding.cancel()
            # By the time that the caller hears of a cancellation, the guest is gone and no more calls can start.
            while kind != "finish":
                kind, _, request = await inbox.get()
                if request is not None:
                    request.succeed(None)
        finally:
            host.tell = None
        if asyncio._get_running_loop() is loop and host.cancel_abandoned():
            await asyncio.sleep(0)


def _ending(contents: Any) -> Outcome:
    if isinstance(contents, BaseException):
        raise contents
    outcome: Outcome = contents
    return outcome


def _feed_from_thread(run: Run, host: Host, chunks: Iterable[Chunk]) -> None:
    def feed() -> None:
        encoder = Encoder()
        try:
            if all(run.feed(encoder.feed(chunk)) for chunk in chunks):
                encoder.finish()
                run.seal()
        except BaseException as error:
            host.pass_on(("broken", error, None))

    threading.Thread(target=contextvars.copy_context().run, args=(feed,), name="pysolate-source", daemon=True).start()


async def _feed_async(run: Run, host: Host, chunks: AsyncIterable[Chunk]) -> None:
    encoder = Encoder()
    try:
        async for chunk in chunks:
            if not run.feed(encoder.feed(chunk)):
                return
        encoder.finish()
        run.seal()
    except BaseException as error:
        host.pass_on(("broken", error, None))
        if not isinstance(error, Exception):
            raise
