# Integer arithmetic: the longest Collatz chain below a bound.
def longest(bound):
    best, start = 0, 1
    for first in range(1, bound):
        n, length = first, 1
        while n != 1:
            n = 3 * n + 1 if n & 1 else n >> 1
            length += 1
        if length > best:
            best, start = length, first
    return start, best


print(longest(20_000))
