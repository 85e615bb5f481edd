"""The guest's side of suites.py. Each package gains its mounted tests."""
import importlib
import json
import os
import sys
import zlib

import pytest

folder = inputs["folder"]
package = folder.partition("/")[0]
for place, folders, _ in os.walk(f"/suite/{package}"):
    try:
        importlib.import_module(place.removeprefix("/suite/").replace("/", ".")).__path__.append(place)
    except ImportError:
        pass
    folders[:] = [name for name in folders if name != "tests"]
report_to = sys.stdout


def say(test, outcome, cause=""):
    print("\n@@" + json.dumps([test, outcome, cause]), file=report_to)


def cause(report):
    lines = [line for line in report.longreprtext.splitlines() if line.startswith("E ")]
    return " ".join(" ".join(lines[-6:]).split())[:400] or report.longreprtext[-400:]


class Sample:
    uncollected = 0

    def pytest_collectreport(self, report):
        if report.failed:
            self.uncollected += 1
            say(report.nodeid, "failed", cause(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        chosen = [item for item in items if zlib.crc32(item.nodeid.encode()) % inputs["one_in"] == 0]
        items[:] = chosen[max(inputs["done"] - self.uncollected, 0) :]

    def pytest_runtest_logstart(self, nodeid):
        say(nodeid, "began")

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            say(report.nodeid, report.outcome, cause(report) if report.failed else "")


def import_path(path, **_):
    name = str(path).removeprefix("/suite/").removesuffix(".py").removesuffix("/__init__")
    return importlib.import_module(name.replace("/", "."))


sys.modules["_pytest.python"].import_path = sys.modules["_pytest.config"].import_path = import_path
options = "-q -p no:cacheprovider -p no:faulthandler -p no:terminalprogress --capture=sys --assert=plain --tb=short --no-summary"
arguments = [*options.split(), "--rootdir=/suite", "--basetemp=/tmp/pytest", "--continue-on-collection-errors", "-m", "not slow"]
status = pytest.main([*arguments, f"/suite/{folder}"], plugins=[Sample()])
sys.exit(status not in (0, 1, 5))
