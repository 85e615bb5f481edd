"""Steers a run's allocations away from the snapshot's own pages."""

import gc
import io

BALLAST_SLOTS = 200_000
# A session is left this much of the image, so that a small one's memory need not grow.
REMAINDER = 1 << 20

_ballast: list[object] = []
# The address at which the snapshot's heap is no longer used.
_end = 0


def fill_holes() -> None:
    """Uses up the free blocks between the snapshot's objects, so that a run allocates from a few adjacent pages."""
    global _end
    ballast: list[object] = [None] * BALLAST_SLOTS
    # Nothing this large fits a hole, so it marks where the unused end of the heap begins.
    _end = id(bytes(2 << 20))
    slot = 0
    for size in (*(1 << bits for bits in range(20, 8, -1)), *range(256, 0, -16), 0):
        while slot < BALLAST_SLOTS and id(block := bytes(size + 1) if size else object()) < _end:
            ballast[slot] = block
            slot += 1
    _ballast.append(ballast)
    gc.freeze()


def leave_image(image_size: int) -> None:
    """Uses up the image's free end. A state's pages there are copied for each cell, and those past it are mapped."""
    if (size := image_size - _end - REMAINDER) > 0:
        # Nothing writes to this buffer, where `bytes` would fill it.
        _ballast.append(io.BufferedReader(io.BytesIO(), size))
