"""Measures sessions beside Monty's, from Python, in the environment that `run.py` makes.

target/peers/venv/bin/python benches/peers/sessions.py
"""

import time
from collections.abc import Callable
from importlib import import_module
from statistics import median

import pysolate

SMALL = "rows = [1, 2, 3]"
LARGE = "rows = [str(n) * (1024 // len(str(n))) for n in range(100 * 1024)]"
ROWS = "rows = [{'id': n, 'name': f'user {n}', 'score': n * 0.5, 'tags': ['a', 'b']} for n in range(10_000)]"
TRIVIAL = "x = 42"


def side_by_side(name: str, rounds: int, *works: Callable[[], object]) -> None:
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, times in zip(works, samples, strict=True):
            began = time.perf_counter()
            work()
            times.append((time.perf_counter() - began) * 1000)
    ours, theirs = map(median, samples)
    print(f"| {name} | {ours:.2f} ms | {theirs:.2f} ms | {ours / theirs:.2f} |")


def main() -> None:
    runtime, monty = pysolate.Runtime(), import_module("pydantic_monty")
    print("| measure | Pysolate | Monty | ratio |\n|---|---|---|---|")
    with monty.Monty(max_processes=2) as pool:

        def ours_restored(session: pysolate.Session) -> bool:
            assert runtime.session(session.save()).run("len(rows)").value
            return True

        def theirs_restored(dumped: bytes) -> bool:
            with pool.checkout() as session:
                session.load_session(dumped)
                assert session.feed_run("len(rows)")
            return True

        def compare(first: str, name: str) -> None:
            with runtime.session() as ours, pool.checkout() as theirs:
                assert ours.run(first).kept
                theirs.feed_run(first)
                if first == ROWS:
                    # Each save follows a cell, so neither side can reuse all of its last one.
                    side_by_side(
                        f"a cell, then save, restore and read {name}",
                        21,
                        lambda: (ours.run(TRIVIAL), ours_restored(ours)),
                        lambda: (theirs.feed_run(TRIVIAL), theirs_restored(theirs.dump())),
                    )
                    return
                side_by_side(f"a cell over {name}", 500, lambda: ours.run(TRIVIAL), lambda: theirs.feed_run(TRIVIAL))
                if first == SMALL:
                    size, other = len(ours.save()) / 1024, len(theirs.dump()) / 1024
                    print(f"| {name}, saved | {size:.0f} KiB | {other:.1f} KiB | {size / other:.0f} |")
                else:
                    fork = ours.fork
                    side_by_side(
                        f"fork {name}, and read it",
                        5,
                        lambda: fork().run("len(rows)"),
                        lambda: theirs_restored(theirs.dump()),
                    )

        compare(SMALL, "a small state")
        compare(LARGE, "100 MiB")
        compare(ROWS, "10,000 dict rows")


if __name__ == "__main__":
    main()
