# Calls the imports at random, and checks each answer against a model of the handles.
import random

rng = random.Random(inputs["seed"])
waiting, spent, made = {}, [0], []


def handle():
    known = rng.choice(rng.choice([list(waiting) or spent] * 3 + [spent]))
    return rng.choice([known] * 4 + [known ^ 1 << rng.randrange(64), rng.getrandbits(64)])


def request():
    """A tool, its arguments, and their value if the Host should accept them."""
    tool, value = rng.choice([READ] * 5 + [WRITE] * 3 + [3, 2**32 - 1]), rng.randrange(6)
    good = pack(value)
    bad = [good[: rng.randrange(len(good))], good + b"N", pack(), pack(1, 2), rng.randbytes(9)]
    arguments = good if rng.random() < 0.8 else rng.choice(bad)
    return tool, arguments, value if tool in (READ, WRITE) and arguments is good else None


def line():
    return rng.choice([0, 2**32 - 1, *range(80, 130)])


def linearize(function=plm.linearize):
    tool, arguments, value = request()
    answer = attempt(function, tool, arguments, line())
    assert isinstance(answer, str) == (value is None or len(waiting) == 33), answer
    if isinstance(answer, str):
        return
    made.append([["read", "write"][tool], value])
    if function is plm.call:
        assert marshal.loads(answer) == value
    else:
        assert answer not in waiting and answer not in spent
        waiting[answer] = value


def materialize(job=None):
    job = handle() if job is None else job
    answer = attempt(plm.materialize, job)
    if job in waiting:
        assert marshal.loads(answer) == waiting.pop(job)
        spent.append(job)
    else:
        assert "no such call" in answer


def await_any():
    jobs = [handle() for _ in range(rng.randrange(50))]
    first = plm.await_any(jobs, rng.choice([0, 1, 10**6] + [None, 2**64 - 1] * bool(jobs)))
    assert first is None or first < len(jobs)


def others():
    tool, arguments, _ = request()
    hints.miss(tool)
    assert not isinstance(attempt(hints.ask, tool, arguments, line(), True, False, False), bytes)
    assert (plm.describe(tool) is None) == (tool > STUCK)
    path, dtype = rng.choice(["", "/tmp/a.npy", "/" * 9999]), rng.choice(["", "<i8", "|O", "<U" + "9" * 30])
    schema = arrays.Schema(dtype, [2**64 - 1] * rng.randrange(99), True)
    assert not arrays.claim(handle(), arrays.Occurrence(line(), path, schema, 2**64 - 1))
    assert arrays.offer(line(), path) is None and arrays.dataset() is None


steps = [linearize, lambda: linearize(plm.call), materialize, await_any, others]
weights = [rng.randint(1, 4) for _ in steps]
# The plain calls give the plan and the scout something to follow.
first = read(0)
for round in range(1, 4):
    made.append(["read", read(round)])
    for step in rng.choices(steps, weights, k=100):
        step()
    for job in rng.sample(list(waiting), len(waiting)):
        materialize(job)
[["read", first], *made, ["read", read(4)]]
