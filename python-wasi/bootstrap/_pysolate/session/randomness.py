"""Gives the generators that the program never seeded a new seed in each cell, since any state may be forked.

One whose state the program has read or set counts as seeded, as it may rely on what follows from that state.
"""

import _random
import functools
import gc
import os
import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

from _pysolate.frames import frameless

_urandom = os.urandom
# These keep their order, so that a cell which is repeated seeds each alike.
_unseeded: dict[int, weakref.ref[Any]] = {}
# What numpy has drawn to seed with, in this cell.
_entropy: list[int] = []
# numpy's generators, each with the stream that it was given. Setting its state changes that.
_streams: list[tuple[Any, int]] = []
_numpy_is_seeded = False


def _note(generator: Any, is_seeded: bool) -> None:
    if is_seeded:
        _unseeded.pop(id(generator), None)
    else:
        _unseeded[id(generator)] = weakref.ref(generator, functools.partial(_unseeded.pop, id(generator)))


def _note_numpy(_: object, is_seeded: bool) -> None:
    global _numpy_is_seeded
    _numpy_is_seeded = is_seeded


def _watched(function: Callable[..., Any], note: Callable[[Any, bool], None], first: int) -> Callable[..., Any]:
    """`first` is the position of a seed among the arguments."""
    seeds = function.__name__ == "seed"

    @frameless
    def watched(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        seed = args[first] if len(args) > first else kwargs.get("a", kwargs.get("seed"))
        note(args[0] if first else None, seed is not None or not seeds)
        return result

    return functools.update_wrapper(watched, function)


def _draw_entropy(bits: int) -> int:
    _entropy.append(int.from_bytes(_urandom(bits // 8)))
    return _entropy[-1]


def _watch_numpy(module: Any) -> None:
    for name in ("seed", "get_state", "set_state", "set_bit_generator"):
        setattr(module, name, _watched(getattr(module, name), _note_numpy, 0))
    module.bit_generator.randbits = _draw_entropy


def install() -> None:
    shared = vars(random)["_inst"]
    for name in ("seed", "getstate", "setstate"):
        setattr(random.Random, name, _watched(getattr(random.Random, name), _note, 1))
        setattr(random, name, getattr(shared, name))
    _note(shared, False)
    for finder in sys.meta_path:
        if (module := getattr(finder, "modules", {}).get("numpy.random")) is not None:
            _watch_numpy(module)


def _stream(generator: Any) -> int:
    return int(generator.state["state"]["inc"])


def note_generators() -> None:
    """Finds what `default_rng()` has made in this cell. Its class is compiled, and tells nobody of a new one."""
    if not _entropy:
        return
    module = sys.modules["numpy.random"]
    seeds = [seed for seed in gc.get_referrers(*_entropy) if type(seed) is module.SeedSequence]
    _entropy.clear()
    for generator in gc.get_referrers(*seeds):
        if type(generator) in (module.PCG64, module.PCG64DXSM):
            _streams.append((generator, _stream(type(generator)(generator.seed_seq))))


def reseed() -> None:
    seed = int.from_bytes(_urandom(32))
    for index, reference in enumerate(list(_unseeded.values())):
        if (generator := reference()) is not None:
            _random.Random.seed(generator, seed + index)
            generator.gauss_next = None
    if not _numpy_is_seeded and (module := sys.modules.get("numpy.random")) is not None:
        module.mtrand._rand.seed([seed >> shift & 0xFFFFFFFF for shift in range(0, 256, 32)])
    if _streams:
        # The pair and the call are the only others that refer to one which the program has dropped.
        used = [pair[0] for pair in _streams if sys.getrefcount(pair[0]) > 2 and _stream(pair[0]) == pair[1]]
        for index, generator in enumerate(used):
            generator.state = type(generator)(seed + index).state
        _streams[:] = [(generator, _stream(generator)) for generator in used]
