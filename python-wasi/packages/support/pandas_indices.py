"""Installed as `pandas._libs._indices`. It lets compiled functions that take `intp` arrays take int64 ones too.

pandas assumes that arithmetic on an `intp` array and default integers gives `intp`. In the guest it gives int64.
"""

import importlib
from typing import Any

_numpy = importlib.import_module("numpy")


def _narrowed(value: Any) -> Any:
    if isinstance(value, _numpy.ndarray) and value.dtype == _numpy.int64:
        return value.astype(_numpy.intp, casting="same_value")
    return value


class Narrowing:
    def __init__(self, function: Any, parameters: dict[str, int]) -> None:
        self.__wrapped__ = function
        self.parameters = parameters

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given = list(args)
        for name, position in self.parameters.items():
            if position < len(given):
                given[position] = _narrowed(given[position])
            elif name in kwargs:
                kwargs[name] = _narrowed(kwargs[name])
        return self.__wrapped__(*given, **kwargs)


def install(functions: dict[str, dict[str, dict[str, int]]]) -> None:
    """Takes, by module and function, the name and position of each parameter that is an `intp` array."""
    for module_name, members in functions.items():
        module = importlib.import_module(f"pandas._libs.{module_name}")
        for name, parameters in members.items():
            setattr(module, name, Narrowing(getattr(module, name), parameters))
