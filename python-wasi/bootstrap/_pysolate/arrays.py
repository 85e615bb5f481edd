"""Arrays that come from the Host's memory: a staged file's body in `np.load`, and a family's `dataset`.

numpy's own `load` always runs. It opens the file, checks the arguments and reads the header, and only the step that
reads the body is replaced. So whatever is claimed, the array, the warnings and the exceptions are numpy's.
"""

import io
import os
import sys
from types import FrameType, ModuleType
from typing import Any

from wit_world.imports import arrays, native

from _pysolate import tools
from _pysolate.frames import frameless

# No Host has larger pages. It can share only whole ones.
PAGE = 1 << 16

_getcwd, _fstat, _stat = os.getcwd, os.fstat, os.stat
_gettrace, _getprofile = sys.gettrace, sys.getprofile
# numpy's names, as they were before any program ran. It is empty in a guest without numpy.
_numpy: dict[str, Any] = {}


def install() -> None:
    """Call it after the snapshot's rehearsals, which have no Host to ask."""
    if (numpy := sys.modules.get("numpy")) is None:
        return
    reader = sys.modules["numpy.lib._format_impl"]
    _numpy.update(module=numpy, empty=numpy.empty, fromfile=numpy.fromfile, ndarray=numpy.ndarray)
    _numpy.update(read_array=reader.read_array.__code__)
    # Only the reader sees this stand-in, so `np.fromfile` is untouched.
    stand_in = ModuleType("numpy")
    vars(stand_in).update(fromfile=fromfile, __getattr__=numpy.__getattribute__)
    vars(reader)["numpy"] = stand_in


@frameless
def fromfile(file: Any, dtype: Any, count: Any) -> Any:
    plain = _numpy["module"].fromfile
    if plain is _numpy["fromfile"] and (offer := _offer(file, dtype, sys._getframe(1))) is not None:
        try:
            array = _numpy["empty"](count, dtype)
        except (MemoryError, OverflowError, ValueError):
            array = None  # The plain read raises it in numpy's own words.
        if array is not None and arrays.claim(*offer):
            native.receive_at(_address(array), array.nbytes)
            file.seek(array.nbytes, os.SEEK_CUR)
            return array
        del array
    return plain(file, dtype=dtype, count=count)


@frameless
def _offer(file: Any, dtype: Any, reader: FrameType) -> tuple[int, Any] | None:
    """The token and the occurrence to claim with, if the Host has an object for this call."""
    if reader.f_code is not _numpy["read_array"] or type(file) is not io.BufferedReader:
        return None
    # A tracer would see the bindings at work.
    if _gettrace() is not None or _getprofile() is not None:
        return None
    try:
        if type(name := file.name) is not str:
            return None
        path, line = name if name.startswith("/") else f"{_getcwd()}/{name}", tools.line(reader)
        # The bindings cannot pass a lone surrogate.
        path.encode()
        if (token := arrays.offer(line, path)) is None or not _is_at(file, path):
            return None
        shape, fortran_order = reader.f_locals["shape"], reader.f_locals["fortran_order"]
        if not all(map(range(1 << 32).__contains__, shape)):
            return None
        return token, arrays.Occurrence(line, path, arrays.Schema(dtype.str, list(shape), fortran_order), file.tell())
    except (OSError, ValueError, AttributeError):
        return None


@frameless
def _is_at(file: io.BufferedReader, path: str) -> bool:
    return _fstat(file.fileno()).st_ino == _stat(path).st_ino


@frameless
def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


@frameless
def bind_dataset(names: dict[str, Any]) -> None:
    """Gives a family's member its own writable view of the family's array."""
    if not _numpy or (dataset := arrays.dataset()) is None:
        return
    schema, size = dataset
    buffer = _numpy["empty"](size + PAGE, "u1")
    offset = -_address(buffer) % PAGE
    native.receive_at(_address(buffer) + offset, size)
    order = "F" if schema.fortran_order else "C"
    names["dataset"] = _numpy["ndarray"](schema.shape, schema.dtype, buffer, offset, order=order)
