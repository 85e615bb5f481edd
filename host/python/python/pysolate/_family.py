"""One array for many runs."""

import os
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._errors import ConfigError

if TYPE_CHECKING:
    from typing_extensions import Self


class Family:
    """An array that each run with `family=` finds in the global `dataset`, as a writable numpy array of its own.

    `array` is a numpy array of booleans or numbers, the path of an NPY file, or such a file's bytes. It is copied, so
    later changes to it reach no member. The guest needs numpy: see `setup`.
    """

    def __init__(
        self,
        array: Any,
        *,
        max_members: int | None = None,
        max_active: int | None = None,
        sharing: Literal["copy-on-write", "copy"] = "copy-on-write",
    ) -> None:
        for name, count in [("max_members", max_members), ("max_active", max_active)]:
            if count is not None and count < 1:
                raise ConfigError(f"{name} cannot be {count}; use 1 or more")
        schema = None
        if isinstance(array, str | os.PathLike):
            with open(array, "rb") as file:
                data = file.read()
        elif isinstance(array, bytes | bytearray | memoryview):
            data = bytes(array)
        elif hasattr(array, "__array_interface__"):
            fortran = bool(array.flags.f_contiguous and not array.flags.c_contiguous)
            schema, data = (array.dtype.str, list(array.shape), fortran), array.tobytes("F" if fortran else "C")
        else:
            raise TypeError(f"a family takes a numpy array or an NPY file, not {type(array).__name__}")
        self._native = _native.Family(data, schema, max_members, max_active, sharing)

    def close(self) -> None:
        """Admits no more members. Those that it has still run, and the array is freed when the last of them ends."""
        self._native.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
