"""What every step of a build shares: progress, commands, and folders that appear whole or not at all."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# Other versions of Pysolate may share the cache.
VERSIONS_KEPT = 2


class BuildError(Exception):
    """Says what went wrong, and how to fix it."""


def say(progress: str) -> None:
    """Standard output is for progress, a line at a time. Standard error is the log."""
    print(progress, flush=True)


def jobs() -> int:
    return int(os.environ.get("PYSOLATE_BUILD_JOBS") or os.cpu_count() or 1)


def run(*command: str | Path, failure: str, env: Mapping[str, str] | None = None, folder: Path | None = None) -> None:
    if subprocess.run(command, stdout=sys.stderr, env=env, cwd=folder).returncode != 0:
        raise BuildError(failure)


def digest(*inputs: str | Path) -> str:
    """Identifies files by their contents."""
    contents = (hashlib.sha256((ROOT / name).read_bytes()).digest() for name in inputs)
    return hashlib.sha256(b"".join(contents)).hexdigest()[:24]


def remove(folder: Path) -> None:
    """The folder loses its name first, so that an interruption leaves no part of it in use."""
    doomed = folder.with_name("removed")
    shutil.rmtree(doomed, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(doomed))


def whole(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Fills `folder`, unless an earlier build did."""
    if not folder.exists():
        partial = folder.with_name(f"partial-{folder.name.partition('-')[0]}")
        remove(partial)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder


def cached(cache: Path, kind: str, key: str, fill: Callable[[Path], object]) -> Path:
    """Like `whole`, and removes the folders of this kind that have gone unused for longest."""
    folder = whole(cache / f"{kind}-{key}", fill)
    os.utime(folder)
    others = sorted(set(cache.glob(f"{kind}-*")) - {folder}, key=lambda other: -other.stat().st_mtime)
    for other in others[VERSIONS_KEPT - 1 :]:
        remove(other)
    return folder


def workshop(cache: Path, name: str, key: str) -> Path:
    """A folder for unfinished work, which the next build with the same key carries on."""
    folder = cache / "work" / name
    stamp = folder / "key"
    if not stamp.exists() or stamp.read_text() != key:
        remove(folder)
        folder.mkdir(parents=True)
        stamp.write_text(key)
    return folder
