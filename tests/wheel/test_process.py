"""Ctrl-C, exit and fork, each in a process of its own."""

import os
import shutil
import signal
from pathlib import Path

import pysolate
import pytest
from support import finish, start

PRELUDE = """
    import asyncio, os, signal, threading, time, pysolate
    signal.signal(signal.SIGINT, signal.default_int_handler)
    def ready(): print("ready")
    def stuck(): ready(); threading.Event().wait()
    async def waits(): ready(); await asyncio.Event().wait()
    def quick(): return 1
    def source(): yield "x = 1\\n"; stuck()
    runtime = pysolate.Runtime([ready, stuck, waits, quick], limits={"timeout": "1h", "calls": 10**9})
"""


def test_the_package_is_installed_whole_and_outside_the_checkout():
    folder = Path(pysolate.__file__).parent
    assert Path(__file__).parents[2] not in folder.parents
    assert {"py.typed", "_native.pyi", "_native.abi3.so"} <= {file.name for file in folder.iterdir()}


@pytest.mark.parametrize(
    "run",
    [
        "runtime.run('ready()\\nwhile True: pass')",
        "runtime.run('ready()\\nimport time; time.sleep(3000)')",
        "runtime.run('stuck()')",
        "runtime.run('waits()', on_event=id)",
        "runtime.run(source())",
        "asyncio.run(runtime.run_async('ready()\\nwhile True: pass'))",
    ],
)
def test_ctrl_c_ends_the_run_and_leaves_the_runtime_usable(run):
    process = start(f"{PRELUDE}\n    try: {run}\n    except KeyboardInterrupt: print(runtime.run('quick()').value)")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == (0, "1\n", "")


def test_the_interpreter_exits_with_work_in_flight():
    script = f"""{PRELUDE}
    busy = threading.Semaphore(0)
    ready = busy.release
    runtime.reload([pysolate.tool(lambda: ready(), name="ready"), stuck, waits, quick])
    def again():
        ready()
        try:
            while True: runtime.run("1")
        except pysolate.Error: pass
    programs = ["ready()\\nwhile True: pass", "ready()\\nwhile True: quick()", "stuck()", "waits()", source()]
    for program in programs:
        threading.Thread(target=runtime.run, args=(program,), daemon=True).start()
    threading.Thread(target=again, daemon=True).start()
    threading.Thread(target=asyncio.run, args=(runtime.run_async(programs[1]),), daemon=True).start()
    for _ in range(7): busy.acquire()
    raise SystemExit(7)
    """
    for _ in range(3):
        assert finish(start(script)) == (7, "", "")


def test_a_forked_child_is_told_to_make_its_own_runtime():
    script = f"""{PRELUDE}
    import warnings
    warnings.simplefilter("ignore")
    async def later(): return 2
    pysolate.Runtime([later]).run("later()")
    if os.fork() == 0:
        try: runtime.run("1")
        except pysolate.Error as error: print(error)
        own = pysolate.Runtime([quick, later])
        print(own.run("quick() + later()").value, own.run("while True: pass", limits={{"timeout": 0.1}}).status)
        raise SystemExit
    print(os.wait()[1], runtime.run("quick()").value)
    """
    told = "this was made before the process forked; make a new one in the child"
    assert finish(start(script)) == (0, f"{told}\n3 limit\n0 1\n", "")


def test_a_missing_guest_is_fixed_by_the_packages_own_command(tmp_path, monkeypatch):
    user = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pysolate"
    # Without its native code, the plain guest would be compiled again.
    for file in Path(os.environ.get("PYSOLATE_CACHE_DIR") or user).glob("guest-*.cwasm"):
        shutil.copy2(file, tmp_path)
    for name in ("PYSOLATE_CACHE_DIR", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    script = """
    import numpy, pysolate
    try: pysolate.Runtime().run("dataset", family=pysolate.Family(numpy.arange(3)))
    except pysolate.Error as error: print(str(error).split("; ")[1])
    """
    ended = finish(start(script))
    shutil.rmtree(tmp_path)
    assert ended == (0, "set it up first, with `python -m pysolate setup numpy`\n", "")


@pytest.mark.parametrize(
    "changes", ["disable enable", "enable disable", "enable disable enable", "disable enable disable"]
)
def test_a_guests_crash_is_caught_whatever_happens_to_faulthandler(changes):
    script = f"""
    import faulthandler, pysolate
    def change(how): getattr(faulthandler, how)()
    first, *later = {changes.split()}
    change(first)
    runtime = pysolate.Runtime([change])
    for how in later:
        print(runtime.run("import os; change(inputs); os.abort()", inputs=how).error.type, end=" ", flush=True)
    faulthandler._read_null()
    """
    status, printed, complaint = finish(start(script))
    assert (status, printed.split()) == (-signal.SIGSEGV, ["GuestCrash"] * changes.count(" "))
    assert ("Fatal Python error" in complaint) == changes.endswith("enable")
