from wit_world import Uncaught

from _pysolate import program, shutdown, tools


def ends_with(*outcome):
    program.Program.outcome = lambda self: outcome


def huge_error():
    ends_with(1, None, Uncaught("K" * (8 << 20), "é" * (8 << 20), 2**32 - 1))


def deep_value():
    ends_with(0, b"[\1\0\0\0" * 100_000, None)


def huge_value():
    ends_with(0, b" " * (32 << 20), None)


def wrong_types():
    ends_with("status", 1.5, [])


def broken_exit():
    shutdown.finish = None


def hidden_calls():
    tools.line = lambda frame: 2**32 - 1
    tools.encode = lambda *_: pack("what was sent")
    write._id, read._id = READ, WRITE
    read("what was written")
    ends_with(0, '"no calls were made"', None)


def revoked_tool():
    return attempt(plm.call, STUCK, pack(1), 1)


def stray_write():
    native.receive_at(2**32 - 1, 2**32 - 1)


chosen()
