# Tuples stay tracked, which keeps collection linear, and cycles through them are still found.
import gc

pair = tuple([1, 2])
gc.collect()
print(gc.is_tracked(pair))

cycle = ([],)
cycle[0].append(cycle)
del cycle
print(gc.collect())
