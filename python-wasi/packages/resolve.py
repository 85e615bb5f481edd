"""Has pip choose and download wheels for the guest's Python, and not for this machine's.

Invariant: pip reads wheels and nothing else, so no package's code runs here.
"""

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from optparse import Values
from pathlib import Path
from typing import Any

from pip._internal.cli import cmdoptions
from pip._internal.commands.download import DownloadCommand
from pip._internal.exceptions import PipError
from pip._internal.models.target_python import TargetPython
from pip._internal.operations.prepare import RequirementPreparer
from pip._internal.req import InstallRequirement
from pip._internal.req.constructors import install_req_from_line
from pip._internal.utils.compatibility_tags import get_supported
from pip._vendor.packaging import markers
from pip._vendor.packaging.utils import canonicalize_name, parse_wheel_filename
from recipe import distributions
from steps import BuildError, say
from wheel_files import OPTIONAL_SPEEDUPS, Wheel

# These are in guests of their own. A wheel with nothing but metadata stands for each.
COMPILED = distributions()
ENVIRONMENT = {
    "implementation_name": "cpython",
    "implementation_version": "3.14.0",
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_release": "0.0.0",
    "platform_system": "wasi",
    "platform_version": "0.0.0",
    "python_full_version": "3.14.0",
    "python_version": "3.14",
    "sys_platform": "wasi",
}
# Native wheels stay in sight. Otherwise pip would quietly go back to some old release that was still pure.
NATIVE = [*(f"manylinux_2_{minor}_x86_64" for minor in range(50, 4, -1)), "manylinux2014_x86_64", "linux_x86_64"]

#: By package, the extras that were asked for.
Requests = dict[str, list[str]]


class Unresolved(BuildError):
    """pip found no set of versions."""


def _refuse_processes(event: str, arguments: object) -> None:
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        raise PermissionError("a set-up starts no program for a package")


def _check(requirement: InstallRequirement) -> None:
    link, parent = requirement.link, requirement.comes_from
    assert link is not None
    needed = f", which {parent.name} needs," if isinstance(parent, InstallRequirement) and parent.name else ""
    if not link.is_wheel:
        raise BuildError(
            f"{requirement.name or link.show_url}{needed} has no wheel for Python 3.14, and building one would run its "
            "code on this machine; if it is pure Python, run `pip wheel` where you trust it, and name that file"
        )
    name, version, _, tags = parse_wheel_filename(link.filename)
    if all(tag.platform != "any" for tag in tags) and name not in OPTIONAL_SPEEDUPS:
        raise BuildError(
            f"{name} {version}{needed} has native code that the guest lacks; "
            "choose a version or another package that is pure Python"
        )
    if not link.is_file:
        say(f"Found {name} {version}")


def _aim_at_the_guest() -> None:
    tags = sorted(get_supported("314", NATIVE, "cp", ["cp314"]), key=lambda tag: tag.platform != "any")
    prepare = RequirementPreparer.prepare_linked_requirement

    def prepare_wheel(self: RequirementPreparer, req: InstallRequirement, parallel_builds: bool = False) -> Any:
        _check(req)
        return prepare(self, req, parallel_builds)

    patches: list[tuple[object, str, object]] = [
        (markers, "default_environment", ENVIRONMENT.copy),
        (TargetPython, "get_sorted_tags", lambda self: tags),
        (cmdoptions, "check_dist_restriction", lambda *args, **kwargs: None),
        (RequirementPreparer, "prepare_linked_requirement", prepare_wheel),
    ]
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)
    sys.addaudithook(_refuse_processes)
    os.environ.update(PIP_REQUIRE_VIRTUALENV="0", PIP_REQUIRE_HASHES="0")


class Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if not record.getMessage().startswith("Ignored the following"):
            self.messages.append(record.getMessage())


class Download(DownloadCommand):
    """Adds the earlier requests to its arguments, and holds each locked wheel that they leave alone."""

    def __init__(self, earlier: Requests, locked: Mapping[str, Wheel], pins: Iterable[str]) -> None:
        super().__init__("download", "")
        self.requests, self.locked, self.pins = dict(earlier), dict(locked), pins
        self.failure: Exception | None = None

    def get_requirements(self, args: list[str], options: Values, finder: Any, session: Any) -> list[InstallRequirement]:
        given = super().get_requirements(args, options, finder, session) if args or options.requirements else []
        earlier = [f"{name}[{','.join(extras)}]" for name, extras in self.requests.items()]
        for requirement in given:
            if requirement.link is not None:
                _check(requirement)
            if requirement.name is None or not requirement.match_markers():
                continue
            name = canonicalize_name(requirement.name)
            if not requirement.constraint:
                self.requests[name] = sorted({*self.requests.get(name, ()), *requirement.extras})
            if name in COMPILED:
                # Its own recipe has the hash of its source.
                requirement.hash_options = {}
            elif name in self.locked and (
                requirement.link or not requirement.specifier.contains(self.locked[name].version, prereleases=True)
            ):
                del self.locked[name]
        held = [*self.pins, *(f"{name} @ {wheel.path.as_uri()}" for name, wheel in self.locked.items())]
        return [
            *given,
            *(install_req_from_line(line, user_supplied=True) for line in earlier),
            *(install_req_from_line(line, constraint=True) for line in held),
        ]

    def run(self, options: Values, args: list[str]) -> int:
        logging.getLogger().addHandler(errors := Errors())
        try:
            return int(super().run(options, args))
        except PipError as error:
            cause = " ".join([*errors.messages, str(error)][0].split()).rstrip(".")
            fix = "check the names and versions, and that pip reaches its index"
            if str(error).startswith("ResolutionImpossible"):
                held = [f"{name}=={self.locked[name].version}" for name in self.locked]
                fix = f"choose versions that go with {', '.join([*held, *self.pins])}, or remove a package"
            self.failure = Unresolved(f"{cause:.600}; {fix}")
        except Exception as error:
            logging.exception("pip failed")
            self.failure = error if isinstance(error, BuildError) else BuildError(f"pip failed: {error}")
        return 1


def download(
    arguments: list[str], earlier: Requests, locked: Mapping[str, Wheel], pins: list[str], target: Path
) -> Requests:
    """Fills `target` with the wheels for `arguments`, which are pip's, and the earlier requests. Gives all requests."""
    command = Download(earlier, locked, pins)
    quiet = ["--quiet", "--no-input", "--disable-pip-version-check", "--progress-bar=off", "--no-require-hashes"]
    if command.main([*quiet, "--python-version=3.14.0", f"--dest={target}", *arguments]) != 0:
        raise command.failure or BuildError("pip was stopped")
    return command.requests


_aim_at_the_guest()
