"""The measurements. In each round every runtime gets a turn, and the first turn passes from one to the next."""

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

from simulated import AGENTS
from workers import RUNTIMES, Cannot, Worker

#: Each runtime's figure, or else why it has none.
Row = dict[str, float | str]

CALLS = 500
WAITING_RUNS = 32


class Table(NamedTuple):
    title: str
    #: "s" or "B".
    unit: str
    rows: dict[str, Row]
    #: For a set of programs, the runtime that the others are given as multiples of.
    baseline: str | None = None

    def ratio(self, runtime: str, other: str) -> tuple[float, int] | None:
        """The geometric mean of one's figures over the other's, and how many rows have both."""
        pairs = [(row.get(runtime), row.get(other)) for row in self.rows.values()]
        ratios = [a / b for a, b in pairs if isinstance(a, float) and isinstance(b, float) and min(a, b) > 0]
        return (geometric_mean(ratios), len(ratios)) if ratios else None


class Bench(contextlib.ExitStack):
    def __init__(self, python: Path, runtimes: list[str], only: str, quick: bool) -> None:
        super().__init__()
        self.python, self.only, self.quick = python, only, quick
        self.workers = [self.enter_context(contextlib.closing(Worker(python, name))) for name in runtimes]
        for worker in self.workers:
            print(f"Starting {RUNTIMES[worker.runtime]}", file=sys.stderr)
            worker.ask("time", code="pass")

    def versions(self) -> dict[str, str]:
        versions = {worker.runtime: worker.version for worker in self.workers}
        return {name: versions[name] for name in RUNTIMES if name in versions}

    def interleave(self, rounds: int, sample: Callable[[Worker], list[float]]) -> Row:
        """The median of each runtime's samples."""
        samples: dict[str, list[float]] = {worker.runtime: [] for worker in self.workers}
        reasons: dict[str, str] = {}
        for _ in range(1 if self.quick else rounds):
            self.workers.append(self.workers.pop(0))
            for worker in self.workers:
                try:
                    samples[worker.runtime] += [] if worker.runtime in reasons else sample(worker)
                except Cannot as reason:
                    reasons[worker.runtime] = str(reason)
        return {name: reasons.get(name) or median(samples[name]) for name in RUNTIMES if name in samples}

    def programs(self, folder: Path) -> dict[str, str]:
        return {file.stem: file.read_text() for file in sorted(folder.glob("*.py")) if self.only in file.stem}


def timed(worker: Worker, code: str, expected: str, **options: object) -> list[float]:
    seconds, printed = worker.ask("time", code=code, **options)
    if printed.rstrip("\n") != expected.rstrip("\n"):
        raise Cannot("it printed something else than CPython does")
    return list(seconds)


def fresh_runs(bench: Bench, code: str, expected: str, rounds: int) -> Row:
    def sample(worker: Worker) -> list[float]:
        # The first run wakes a runtime that has been idle, and the next shows how many fit in a fifth of a second.
        trial = timed(worker, code, expected, times=2, fresh=True)[1]
        return timed(worker, code, expected, times=max(1, min(200, int(0.2 / trial))), fresh=True)

    return bench.interleave(rounds, sample)


def fresh(bench: Bench) -> Table:
    return Table("Fresh run", "s", {"print(1 + 1)": fresh_runs(bench, "print(1 + 1)", "2", 10)})


def interleaved(bench: Bench) -> Table:
    """Each run follows the other runtimes', which have taken its place in the processor's caches."""
    row = bench.interleave(100, lambda worker: timed(worker, "print(1 + 1)", "2", fresh=True))
    return Table("Fresh run, interleaved", "s", {"print(1 + 1)": row})


def numpy(bench: Bench) -> Table:
    code = "import numpy\nprint(numpy.arange(10).sum())"
    return Table("Fresh run that imports numpy", "s", {"import numpy": fresh_runs(bench, code, "45", 3)})


def science(bench: Bench) -> Table:
    rows = {}
    for name, code in bench.programs(Path(__file__).with_name("science")).items():
        _, expected = _native(bench).ask("time", code=code)
        rows[name] = fresh_runs(bench, code, expected, 3)
        warm = median(timed(_native(bench), code, expected, times=5))
        rows[f"{name}, with native CPython's imports done"] = rows[name] | {"native": warm}
    return Table("Fresh run of the scientific stack", "s", rows, "pysolate")


def call(bench: Bench) -> Table:
    def sample(worker: Worker) -> list[float]:
        if worker.runtime == "native":
            raise Cannot("it has no sandbox, and so no boundary to cross")
        program = "n = 0\nfor _ in range({}):\n    n = step(n)\nprint(n)"
        few, many = (median(timed(worker, program.format(n), str(n), tools="step", times=3)) for n in (1, CALLS + 1))
        return [(many - few) / CALLS]

    return Table("Tool call", "s", {"step(n)": bench.interleave(7, sample)})


def memory(bench: Bench) -> Table:
    def sample(worker: Worker) -> list[float]:
        if worker.runtime == "native":
            raise Cannot("it has no sandbox, and so no runs of its own")
        # A process that has run programs before would reuse their memory.
        with contextlib.closing(Worker(bench.python, worker.runtime)) as unused:
            return [unused.ask("memory", runs=4 if bench.quick else WAITING_RUNS)]

    return Table("Memory for each waiting run", "B", {"waiting in a tool": bench.interleave(1, sample)})


def _native(bench: Bench) -> Worker:
    return next(worker for worker in bench.workers if worker.runtime == "native")


def cpu(bench: Bench) -> Table:
    def row(code: str) -> Row:
        _, expected = _native(bench).ask("time", code=code)
        return bench.interleave(3, lambda it: [timed(it, code, expected)[0] - min(timed(it, "pass", "", times=2))])

    programs = bench.programs(Path(__file__).with_name("programs"))
    return Table("CPU-bound programs", "s", {name: row(code) for name, code in programs.items()}, "native")


def agents(bench: Bench) -> Table:
    def row(code: str) -> Row:
        native, expected = _native(bench).ask("time", code=code, tools="agents")
        return bench.interleave(
            1, lambda it: native if it.runtime == "native" else timed(it, code, expected, tools="agents")
        )

    programs = bench.programs(AGENTS / "programs")
    return Table("Agent programs, end to end", "s", {name: row(code) for name, code in programs.items()}, "pysolate")


SECTIONS: dict[str, Callable[[Bench], Table]] = {
    "fresh": fresh,
    "interleaved": interleaved,
    "call": call,
    "cpu": cpu,
    "numpy": numpy,
    "science": science,
    "memory": memory,
    "agents": agents,
}
