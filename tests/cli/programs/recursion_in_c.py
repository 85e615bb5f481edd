# Checks that under a raised limit, endless recursion through C and very deep data raise, and the run goes on.
import json
import pickle
import sys

sys.setrecursionlimit(1_000_000)


class Endless:
    def __repr__(self) -> str:
        return repr(self)


def through_sort(n: int) -> list[int]:
    return sorted([n], key=through_sort)


deep: list[object] = []
for _ in range(100_000):
    deep = [deep]
for attempt in (
    lambda: repr(Endless()),
    lambda: through_sort(0),
    lambda: json.loads("[" * 100_000),
    lambda: json.dumps(deep),
    lambda: pickle.dumps(deep),
    lambda: repr(deep),
    lambda: eval("1+" * 100_000 + "1"),
):
    try:
        attempt()
    except RecursionError:
        print("RecursionError")
