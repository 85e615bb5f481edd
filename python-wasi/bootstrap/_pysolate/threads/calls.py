"""Tool calls during which other threads and tasks run."""

from collections.abc import Callable
from typing import Any

from _pysolate.threads import stacks, turns

# The Host lets a run have one more call open than this, which is kept for a plain call.
MAX_CALLS = 32


def has_room() -> bool:
    return len(turns.calls) < MAX_CALLS


def offer_room() -> None:
    """Follows the collection of a call."""
    while turns.crowded_out and has_room():
        take_room = next(iter(turns.crowded_out))
        del turns.crowded_out[take_room]
        take_room()


class Call:
    """`begin` makes it, and gives the job that `collect` takes. `then` runs once it has an outcome."""

    def __init__(self, begin: Callable[[], int], collect: Callable[[int], Any]) -> None:
        self._begin, self._collect = begin, collect
        self._job: int | None = None
        self._value: Any = None
        self._error: BaseException | None = None
        self.is_done = False
        self.then: Callable[[], object] | None = None

    def start(self) -> None:
        """There must be room."""
        self._job = self._begin()
        turns.calls[self._job] = self._land

    def start_in_turn(self) -> None:
        if self._job is None:
            turns.crowded_out[self._take_room] = None
            offer_room()

    def _take_room(self) -> None:
        try:
            self.start()
        except BaseException as error:
            self._end(None, error)

    def _land(self) -> None:
        assert self._job is not None
        turns.unawaited.discard(self._job)
        try:
            value = self._collect(self._job)
        except BaseException as error:
            self._end(None, error)
        else:
            self._end(value, None)
        offer_room()

    def _end(self, value: Any, error: BaseException | None) -> None:
        self._value, self._error, self.is_done = value, error, True
        if self.then is not None:
            self.then()

    def abandon(self) -> None:
        """It is not made if it has yet to be, and the program's end does not wait for it."""
        turns.crowded_out.pop(self._take_room, None)
        if self._job is not None and not self.is_done:
            turns.unawaited.add(self._job)

    def result(self) -> Any:
        if self._error is None:
            return self._value
        try:
            raise self._error.with_traceback(None)
        finally:
            self._error = None

    def wait(self) -> Any:
        """Makes the call, while the other threads run."""
        turns.wait_until(has_room)
        self.start()
        if stacks.current is not None and stacks.current.daemon:
            self.abandon()
        turns.wait_until(lambda: self.is_done)
        return self.result()
