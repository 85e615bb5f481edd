"""Limits, mounts and contracts as Python writes them. They go on as TOML, so they get the file's own checks."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, NamedTuple, TypedDict

from ._errors import ConfigError

Path = str | os.PathLike[str]
Duration = str | float | timedelta


class Limits(TypedDict, total=False):
    """The keys of `[limits]`. A duration is seconds or text such as "30s", and a size is bytes or such as "64MiB"."""

    timeout: Duration
    memory: int | str
    output: int | str
    disk: int | str
    files: int
    calls: int
    source: int | str
    arguments: int | str
    result: int | str
    speculative: int


class Mount(NamedTuple):
    """A folder that programs see at `guest`."""

    host: Path
    guest: str
    access: Literal["ro", "rw", "overlay"] = "ro"


Mounts = Iterable[Mount | tuple[Path, str] | tuple[Path, str, str] | Mapping[str, Any]]
Prepared = Iterable[str | Mapping[str, Any]]


def toml(table: Mapping[str, object]) -> str:
    """The lines of a table, without the keys that are `None`."""
    return "".join(f"{_text(key)} = {_value(key, value)}\n" for key, value in table.items() if value is not None)


def _text(text: object) -> str:
    quoted = json.dumps(str.__str__(text) if isinstance(text, str) else str(text), ensure_ascii=False)
    return quoted.replace("\x7f", "\\u007f").encode(errors="replace").decode()


def _value(key: str, value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):
        return f"{value:.9f}"
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(_value(key, item) for item in value)}]"
    raise ConfigError(f"{key} cannot be a {type(value).__name__}; give it as a string, a number or a list")


def limit_keys(limits: Limits) -> tuple[list[str], str]:
    if not isinstance(limits, Mapping):
        raise TypeError(f"limits must be a dict such as {{'timeout': '5s'}}, not {type(limits).__name__}")
    return [key for key, value in limits.items() if value is not None], "[limits]\n" + toml(limits)


def mount_list(mounts: Mounts) -> list[tuple[Path, str, str]]:
    """The mounts, with their folders fixed against later changes of the working directory."""
    listed: list[tuple[Path, str, str]] = []
    for given in mounts:
        try:
            if isinstance(given, str):
                raise TypeError
            host, guest, access = Mount(**given) if isinstance(given, Mapping) else Mount(*given)
            if not os.fspath(host):
                raise TypeError
        except TypeError:
            raise ConfigError(f"{given!r} is not a mount; write mounts=[Mount('data', '/workspace', 'ro')]") from None
        listed.append((os.path.join(os.getcwd(), host), guest, access))
    return listed


def prepared_tables(prepared: Prepared) -> str:
    if isinstance(prepared, str | Mapping):
        raise ConfigError("prepared is a list; write prepared=['/workspace/input.npy']")
    return "".join("[[prepared]]\n" + toml({"path": it} if isinstance(it, str) else it) for it in prepared)
