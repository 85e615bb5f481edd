"""Downloads. Every file's hash is pinned, and pip's settings choose the index, the proxy and the certificates."""

import hashlib
import importlib.util
import os
import sys
import tarfile
from pathlib import Path

from recipe import Source
from steps import ROOT, BuildError, cached, digest, run, say

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")
PINNED = ("--no-deps", "--require-hashes", "--ignore-requires-python", "--progress-bar=off")
SETTINGS = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_ROOT_USER_ACTION": "ignore"}


def wheels(what: str, pins: Path, target: Path) -> None:
    if importlib.util.find_spec("pip") is None:
        raise BuildError(f"{sys.executable} has no pip; install it (python3-pip on Debian)")
    say(f"Downloading {what}")
    failure = f"cannot download {what}; check that pip reaches its package index"
    options = ("--only-binary=:all:", "--no-compile", *PINNED)
    run(*PIP, "install", *options, "-r", pins, "--target", target, failure=failure, env=os.environ | SETTINGS)


def pip(cache: Path) -> Path:
    """The folder of the release whose internals we use."""
    return cached(cache, "pip", digest("pins/pip.txt"), lambda folder: wheels("pip", ROOT / "pins/pip.txt", folder))


def archive(cache: Path, source: Source) -> Path:
    """Gives its place in `downloads`. A copy of that folder can be another machine's mirror."""
    file = cache / "downloads" / source.file
    if not _is_sound(file, source):
        say(f"Downloading {source.file}")
        file.parent.mkdir(exist_ok=True)
        wanted = source.url or f"{source.name}=={source.version}"
        if mirror := os.environ.get("PYSOLATE_MIRROR"):
            wanted = f"{mirror if '://' in mirror else Path(mirror).as_uri()}".rstrip("/") + f"/{source.file}"
        failure = (
            f"cannot download {source.file}; check that its registry can be reached, or that PYSOLATE_MIRROR has it"
        )
        env = os.environ | SETTINGS | {"PYTHONPATH": str(pip(cache))}
        run(sys.executable, ROOT / "download.py", wanted, file, failure=failure, env=env)
        if not _is_sound(file, source):
            raise BuildError(f"{source.file} does not have its pinned hash; check the mirror or proxy that sent it")
    return file


def _is_sound(file: Path, source: Source) -> bool:
    return file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() == source.sha256


def unpack(cache: Path, source: Source, target: Path) -> None:
    with tarfile.open(archive(cache, source)) as files:
        # Its hash has been checked.
        files.extraction_filter = lambda member, _: member
        files.extractall(target / "unpacking")
    [top] = (target / "unpacking").iterdir()
    top.rename(target / source.name)
    (target / "unpacking").rmdir()
