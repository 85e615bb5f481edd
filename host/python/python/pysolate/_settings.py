"""Limits, mounts and contracts as Python writes them. They get the configuration file's own checks."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from ._errors import ConfigError
from ._types import Limits

Path = str | os.PathLike[str]
Table = dict[str, object]


class Mount(NamedTuple):
    """A folder that programs see at `guest`."""

    host: Path
    guest: str
    access: Literal["ro", "rw", "overlay"] = "ro"


Mounts = Iterable[Mount | tuple[Path, str] | tuple[Path, str, str] | Mapping[str, Any]]
Prepared = Iterable[str | Mapping[str, Any]]


def table(keys: Mapping[str, object]) -> Table:
    """A copy without the keys that are `None`, and with durations in seconds."""
    return {key: it.total_seconds() if isinstance(it, timedelta) else it for key, it in keys.items() if it is not None}


def limit_keys(limits: Limits) -> Table:
    if not isinstance(limits, Mapping):
        raise TypeError(f"limits must be a dict such as {{'timeout': '5s'}}, not {type(limits).__name__}")
    return table(limits)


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


def prepared_tables(prepared: Prepared) -> list[Table]:
    if isinstance(prepared, str | Mapping):
        raise ConfigError("prepared is a list; write prepared=['/workspace/input.npy']")
    return [table({"path": it} if isinstance(it, str) else it) for it in prepared]
