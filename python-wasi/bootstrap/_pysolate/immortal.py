"""Makes the snapshot's objects immortal. Counting references to them would dirty a page for each one that a run uses.

Python cannot write a reference count, so this leaves their addresses in memory for `pysolate-merge` to act on.
"""

import gc
import sys
from array import array
from types import CodeType

# The list's form is defined in `merge/src/image.rs`.
MARK = (0x7A3C91E5, 0x1D64B2F8, 0x5E08C7A3, 0x2B9F4D16)
# What CPython gives an immortal object on a 32-bit machine.
IMMORTAL = 5 << 28

# Every listed object must still be there when the snapshot is saved.
_kept: list[object] = []


def list_all(*mortal: object) -> None:
    """Lists every object that the collector can reach, apart from these."""
    gc.unfreeze()
    found = gc.get_objects()
    seen = set(map(id, (*found, *mortal)))
    for thing in found:
        for part in _parts(thing):
            if id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    del seen
    found = [thing for thing in found if not sys._is_immortal(thing)]
    words = array("I", [0]) * (len(MARK) + 2 + len(found))
    for index, word in enumerate((*MARK, IMMORTAL, len(found))):
        words[index] = word
    for index, thing in enumerate(found, len(MARK) + 2):
        words[index] = id(thing)
    _kept.extend((found, words))
    gc.freeze()


def _parts(thing: object) -> list[object]:
    """The collector leaves out what can be in no cycle."""
    if type(thing) is CodeType:
        return [thing.co_consts, thing.co_names, thing.co_filename, thing.co_name, thing.co_qualname]
    return [*gc.get_referents(thing), *(thing if type(thing) is dict else ())]
