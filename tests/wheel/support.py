"""What the tests share. They order things with gates; `PATIENCE` only ends one that has already failed."""

import asyncio
import functools
import subprocess
import sys
import textwrap

import pysolate

PATIENCE = 120
READ = {"effect": "silent-read", "temporal": "immutable", "speculation": "budgeted"}


def runtime(*tools, **keywords):
    return pysolate.Runtime(tools, **{"limits": {"timeout": PATIENCE}, **keywords})


def value(result):
    assert result.status == "ok", (result.error, result.stderr)
    return result.value


def on_a_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 2 * PATIENCE))

    return run


def start(script):
    command = [sys.executable, "-u", "-c", textwrap.dedent(script)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=2 * PATIENCE)
    finally:
        process.kill()
    return process.returncode, stdout, stderr
