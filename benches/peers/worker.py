"""Runs one runtime's measurements. Each line of input is a job, and gets a line of output."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import simulated
from adapters import ADAPTERS, Adapter, Runner
from simulated import Tool

#: How long runs may take to reach their tool.
PATIENCE = 120


def proportional_memory(pid: int) -> int:
    """The bytes of a process and its descendants, with each shared page divided among those who map it."""
    folder = Path(f"/proc/{pid}")
    own = next(line for line in (folder / "smaps_rollup").read_text().splitlines() if line.startswith("Pss:"))
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                children.append(proportional_memory(int(stat.parent.name)))
        except (OSError, StopIteration):
            continue
    return int(own.split()[1]) * 1024 + sum(children)


class Jobs:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._runners: dict[str, Runner] = {}

    def version(self) -> str:
        return self._adapter.version()

    def time(self, code: str, tools: str = "none", times: int = 1, fresh: bool = False) -> tuple[list[float], str]:
        """The seconds that each of some fresh runs takes, from source to output, and what the last one printed."""
        given = simulated.SETS[tools]()
        if tools not in self._runners:
            self._runners[tools] = self._adapter.runner(given, 1)
            self._runners[tools](self._adapter.spell("pass", given))
        run = self._adapter.in_new_process if fresh and self._adapter.in_new_process else self._runners[tools]
        code, seconds, printed = self._adapter.spell(code, given), [], ""
        for _ in range(times):
            began = time.perf_counter()
            printed = run(code)
            seconds.append(time.perf_counter() - began)
        return seconds, printed

    def memory(self, runs: int) -> float:
        """What each further run costs, in bytes, while all of them wait in a tool."""
        arrived, leave = threading.Semaphore(0), threading.Event()

        def hold() -> bool:
            arrived.release()
            return leave.wait(2 * PATIENCE)

        tools = [Tool("hold", hold, {"concurrency": runs + 1})]
        run, code = self._adapter.runner(tools, runs + 1), self._adapter.spell("print(hold())", tools)
        with ThreadPoolExecutor(runs + 1) as pool:
            waiting, readings = [], []
            try:
                for count in (1, runs):
                    waiting += [pool.submit(run, code) for _ in range(count)]
                    for _ in range(count):
                        if not arrived.acquire(timeout=PATIENCE):
                            raise RuntimeError(f"{runs + 1} runs could not wait at once")
                    readings.append(proportional_memory(os.getpid()))
            finally:
                leave.set()
        if any(each.result() != "True\n" for each in waiting):
            raise RuntimeError("a run did not wait")
        return (readings[1] - readings[0]) / runs


def main() -> None:
    # Whatever a runtime prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    adapter = ADAPTERS[sys.argv[1]]()
    jobs = Jobs(adapter)
    with adapter.resources:
        for line in sys.stdin:
            name, arguments = json.loads(line)
            job: Callable[..., Any] = getattr(jobs, name)
            try:
                answer = {"value": job(**arguments)}
            except Exception as error:
                answer = {"cannot": (str(error).strip() or type(error).__name__).splitlines()[-1].strip()[:200]}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
