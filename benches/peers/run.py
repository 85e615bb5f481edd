"""Measures Pysolate's Python package beside its peers and native CPython, and prints a Markdown report.

    python3 benches/peers/run.py [SECTION ...] [--wheel FILE] [--python PYTHON3.14] [--chart FILE.svg]

The first use builds a release wheel, installs the peers from PyPI, and lets each compile its guest. That takes long.
The measurements themselves take under five minutes. They need Linux, and a quiet machine. `science` runs only when it
is named, since it sets that stack up.
"""

import argparse
import json
import sys
from pathlib import Path

import chart
import environment
import report
from sections import SECTIONS, Bench, Table
from workers import RUNTIMES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--wheel", type=Path, help="measure this wheel, in place of building one")
    parser.add_argument("--python", help="a CPython 3.14; default: python3.14 on PATH, or else one from conda-forge")
    parser.add_argument("--folder", type=Path, default=environment.FOLDER, help="where the environment is kept")
    parser.add_argument("--chart", type=Path, help="where the chart goes; default: peers.svg in that folder")
    parser.add_argument("--runtimes", default=",".join(RUNTIMES), help="default: %(default)s")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the programs with this in their names")
    parser.add_argument("--quick", action="store_true", help="one short round, to try the harness")
    arguments = parser.parse_args()
    runtimes = arguments.runtimes.split(",")
    for kind, given, known in [("section", arguments.sections, [*SECTIONS]), ("runtime", runtimes, [*RUNTIMES])]:
        for name in set(given) - set(known):
            parser.error(f"there is no {kind} {name!r}; choose from {', '.join(known)}")

    chosen, folder = arguments.sections or [name for name in SECTIONS if name != "science"], arguments.folder.resolve()
    python = environment.prepare(folder, arguments.python, arguments.wheel, [*{"numpy", "science"} & set(chosen)])
    # Native CPython gives the answers that the others are checked against.
    measured = [name for name in RUNTIMES if name in runtimes or name in ("pysolate", "native")]
    tables: dict[str, Table] = {}
    with Bench(python, measured, arguments.only, arguments.quick) as bench:
        for name in chosen:
            print(f"Measuring: {name}", file=sys.stderr)
            tables[name] = SECTIONS[name](bench)
        versions = bench.versions()
    print(report.markdown(tables, versions))
    picture = arguments.chart or folder / "peers.svg"
    picture.write_text(chart.svg(list(tables.values())), encoding="utf-8")
    (folder / "peers.json").write_text(json.dumps({name: table.rows for name, table in tables.items()}, indent=1))
    print(f"The chart is {picture}, and the figures are in {folder / 'peers.json'}", file=sys.stderr)


if __name__ == "__main__":
    main()
