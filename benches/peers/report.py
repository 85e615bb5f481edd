"""Writes the figures as Markdown, and sets them against the targets."""

import os
import platform
from collections.abc import Iterator

from sections import Table
from workers import RUNTIMES

#: The section, the two runtimes whose ratio counts, and its bound: an upper one, or else a lower one.
TARGETS = [
    ("fresh", "pysolate", "monty", "at most", 2),
    ("interleaved", "pysolate", "monty", "at most", 2),
    ("fresh", "eryx", "pysolate", "at least", 10),
    ("call", "pysolate", "monty", "at most", 0.25),
    ("cpu", "pysolate", "native", "at most", 2),
    ("cpu", "pysolate", "eryx", "at most", 1),
    ("cpu", "pysolate", "wasi", "at most", 1),
    *(("agents", peer, "pysolate", "at least", 3) for peer in ("monty", "eryx", "wasi")),
]
SCALES: dict[str, list[tuple[float, str]]] = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1 << 20, "MiB"), (1 << 10, "KiB")],
}


def amount(value: float, unit: str) -> str:
    scale, name = next((it for it in SCALES[unit] if value >= it[0]), SCALES[unit][-1])
    return f"{value / scale:.{0 if value / scale >= 100 else 1 if value / scale >= 10 else 2}f} {name}"


def summary(table: Table, runtime: str) -> tuple[float, str] | None:
    """The one figure that stands for a runtime in a table, and its text."""
    if table.baseline is None:
        figure = next(iter(table.rows.values())).get(runtime)
        return (figure, amount(figure, table.unit)) if isinstance(figure, float) else None
    ratio, count = table.ratio(runtime, table.baseline) or (0, 0)
    part = "" if count == len(table.rows) else f" ({count} of {len(table.rows)})"
    return (ratio, f"{ratio:.2f}×{part}") if count else None


def absence(table: Table, runtime: str) -> str:
    if any("not measured" in str(row.get(runtime)) for row in table.rows.values()):
        return "not measured"
    return "not applicable" if runtime == "native" else "cannot"


def heading(table: Table) -> str:
    return table.title + (f", time against {RUNTIMES[table.baseline]}" if table.baseline else "")


def _grid(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _targets(tables: dict[str, Table]) -> Iterator[list[str]]:
    for section, runtime, other, kind, bound in TARGETS:
        if section in tables and (found := tables[section].ratio(runtime, other)):
            (ratio, count), table = found, tables[section]
            met = ratio <= bound if kind == "at most" else ratio >= bound
            over = f", over {count} programs" if table.baseline else ""
            name = f"{table.title}: {RUNTIMES[runtime]} / {RUNTIMES[other]}{over}"
            yield [name, f"{ratio:.2f}", f"{kind} {bound}", "met" if met else "missed"]


def markdown(tables: dict[str, Table], versions: dict[str, str]) -> str:
    names, notes = [RUNTIMES[runtime] for runtime in versions], list[str]()

    def cell(table: Table, runtime: str, figure: float | str) -> str:
        if isinstance(figure, float):
            return amount(figure, table.unit)
        if (note := f"{RUNTIMES[runtime]}: {figure}") not in notes:
            notes.append(note)
        return f"{absence(table, runtime)} [{notes.index(note) + 1}]"

    def overall(table: Table, runtime: str) -> str:
        if found := summary(table, runtime):
            return found[1]
        return next((cell(table, runtime, row[runtime]) for row in table.rows.values()), "no programs")

    listed = ", ".join(f"{RUNTIMES[runtime].removesuffix(' 3.14')} {version}" for runtime, version in versions.items())
    blocks = [
        f"{listed}. {platform.system()} on {platform.machine()}, {len(os.sched_getaffinity(0))} cores. Less is better.",
        _grid(["", *names], [[heading(it), *(overall(it, runtime) for runtime in versions)] for it in tables.values()]),
    ]
    if targets := list(_targets(tables)):
        blocks.append(_grid(["Ratio", "Measured", "Target", ""], targets))
    for table in tables.values():
        if table.baseline:
            rows = [[name, *(cell(table, it, row[it]) for it in versions)] for name, row in table.rows.items()]
            blocks.append(_grid([table.title, *names], rows))
    return "\n\n".join([*blocks, "\n".join(f"{number}. {note}" for number, note in enumerate(notes, 1))]).rstrip()
