# Each None here is one byte on its way to the Host, and 32 bytes in it.
def dense(n):
    return pack([n, *[None] * 250_000])


def open_calls():
    for n in range(33):
        if isinstance(answer := attempt(plm.linearize, STUCK, dense(n), 1), str):
            return answer


def hinted(count, tool, arguments):
    """Only a scout gets past the first call before `count` early ones have arrived."""
    for n in [count, 0]:
        if eval("type(answer) is not int", {"answer": gate(n)}):
            for key in range(16):
                hints.ask(tool._id, arguments(key), 1, True, False, False)
    return "done"


def candidates():
    return hinted(2, sip, dense)


def ledger():
    return sum(plm.call(swallow._id, dense(n), 1) == b"N" for n in range(16))


def early_results():
    return hinted(16, spew, pack)


def open_results():
    jobs = [plm.linearize(gush._id, pack(n), 1) for n in range(5)]
    read("all have been answered")
    return sum(len(plm.materialize(job)) for job in jobs)


def nested_value():
    from _pysolate import program

    encoded = b"[" + (400_001).to_bytes(4, "little") + b"[\1\0\0\0i\0\0\0\0" * 400_000 + b"i\0\0\0\0"
    program.Program.outcome = lambda self: (0, encoded, None)


def deep_stack():
    link = None
    for _ in range(1_000_000):
        link = [link]


chosen()
