"""Downloads. pip refuses any file whose hash is not pinned, and uses whichever index it is configured with."""

import importlib.util
import os
import shutil
import sys
import tarfile
from pathlib import Path

from steps import RECIPE, BuildError, run, say

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")
PINNED = ("--no-deps", "--require-hashes", "--ignore-requires-python", "--progress-bar=off")


def _pip(what: str, *arguments: str | Path, **env: str) -> None:
    if importlib.util.find_spec("pip") is None:
        raise BuildError(f"{sys.executable} has no pip; install it (python3-pip on Debian)")
    say(f"Downloading {what}")
    failure = f"cannot download {what}; check that pip reaches its package index"
    settings = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_ROOT_USER_ACTION": "ignore"}
    run(*PIP, *arguments, *PINNED, failure=failure, env={**os.environ, **settings, **env})


def wheels(what: str, pins: Path, target: Path) -> None:
    _pip(what, "install", "--only-binary=:all:", "--no-compile", "-r", pins, "--target", target)


def source(name: str, target: Path) -> None:
    """Unpacks a package's source into `target`."""
    download = target / "download"
    options = ("--no-binary=:all:", "--no-build-isolation", "-r", RECIPE / "pins" / f"{name}.txt", "--dest", download)
    _pip(f"the source of {name}", "download", *options, PYTHONPATH=str(RECIPE / "backend"))
    [archive] = download.iterdir()
    with tarfile.open(archive) as files:
        # Its hash has been checked.
        files.extraction_filter = lambda member, _: member
        files.extractall(download)
    for entry in (download / archive.name.removesuffix(".tar.gz")).iterdir():
        entry.rename(target / entry.name)
    shutil.rmtree(download)
