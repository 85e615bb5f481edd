# Checks deep memoised recursion under a raised limit, and that the cache still counts, evicts and binds.
import functools
import sys

sys.setrecursionlimit(1_000_000)


@functools.cache
def stairs(n: int) -> int:
    return 1 if n < 2 else (stairs(n - 1) + stairs(n - 2)) % 1_000_003


@functools.lru_cache(maxsize=2, typed=True)
def show(value: object, end: str = "") -> str:
    return f"{value}{end}"


class Tower:
    @functools.lru_cache(maxsize=100)
    def height(self, n: int) -> int:
        return n and self.height(n - 1) + 1


print(stairs(5000), stairs.cache_info(), stairs.__name__, Tower().height(4000))
print(show(1), show(1.0), show(1), show(1, end="!"), show(1), show(1.0), show.cache_info(), show.cache_parameters())
show.cache_clear()
print(show.cache_info(), show.__wrapped__(2))
try:
    show([])
except TypeError:
    print("unhashable")
