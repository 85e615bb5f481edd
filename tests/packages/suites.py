"""Runs a sample of compiled packages' own tests in the guest, and prints how many pass.

Usage: suites.py PYSOLATE_WASM [--one-in N] PACKAGE[/FOLDER]...

The packages must have been built here, since their tests come from the sources that `setup` downloaded. It sets up
pytest and hypothesis. A test is chosen by a hash of its name. One that ends the run, or takes over a minute, fails.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path(os.environ.get("PYSOLATE_CACHE_DIR") or Path.home() / ".cache/pysolate")
PROGRAM = Path(__file__).with_name("programs") / "suite.py"
PATIENCE = 60


def unpack(package, target):
    pattern = f"{package.replace('sklearn', 'scikit_learn')}-*.tar.gz"
    with tarfile.open(max((CACHE / "packages/build/downloads").glob(pattern), key=os.path.getmtime)) as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            is_test = "/tests/" in name or name.endswith("/conftest.py")
            if member.isfile() and name.startswith(f"{package}/") and is_test:
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (target / name).write_bytes(archive.extractfile(member).read())


def run_folder(binary, root, folder, one_in):
    """Starts again after each test that ends the run."""
    outcomes = {}
    while True:
        inputs = json.dumps({"folder": str(folder.relative_to(root)), "one_in": one_in, "done": len(outcomes)})
        limits = "--memory 1500MiB --timeout 1h --max-output 1GiB --max-disk 1GiB --plm off".split()
        command = [binary, "run", PROGRAM, "--mount", f"{root}:/suite", "--input", inputs, *limits]
        current, last = None, ""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as guest:
            timer = threading.Timer(0, int)
            for line in guest.stdout:
                if not line.startswith("@@"):
                    last = line.strip() or last
                    continue
                timer.cancel()
                current, outcome, cause = json.loads(line[2:])
                outcomes[current] = outcome, cause
                if outcome == "began":
                    (timer := threading.Timer(PATIENCE, guest.kill)).start()
            timer.cancel()
        if current is None or outcomes[current][0] != "began":
            if guest.returncode != 0:
                outcomes[str(folder.relative_to(root))] = "failed", last
            return outcomes
        outcomes[current] = "failed", "too slow" if guest.returncode < 0 else f"the run ended: {last}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("binary")
    parser.add_argument("--one-in", type=int, default=10)
    parser.add_argument("packages", nargs="+")
    arguments = parser.parse_args()
    subprocess.check_call([arguments.binary, "setup", "pytest", "hypothesis==6.140.0"], stdout=sys.stderr)
    print("| tests | passed | failed | skipped, or expected to fail | pass rate |\n|---|---|---|---|---|")
    for name in arguments.packages:
        with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(os.cpu_count()) as pool:
            unpack(name.partition("/")[0], Path(root))
            folders = sorted(Path(root, name).rglob("tests"))
            counts = Counter()
            for outcomes in pool.map(lambda it: run_folder(arguments.binary, root, it, arguments.one_in), folders):
                counts.update(outcome for outcome, _ in outcomes.values())
                for test, (outcome, cause) in outcomes.items():
                    if outcome == "failed":
                        print(f"{test}: {cause}", file=sys.stderr, flush=True)
        passed, failed = counts["passed"], counts["failed"]
        print(f"| {name} | {passed} | {failed} | {counts['skipped']} | {passed / (passed + failed):.1%} |", flush=True)


if __name__ == "__main__":
    main()
