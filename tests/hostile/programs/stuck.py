import marshal

from wit_world.imports import plm

jobs = [plm.linearize(fetch._id, marshal.dumps((("drip_body",), {}), 2), 1) for _ in range(33)]
print("begun")
plm.materialize(jobs[-1])
