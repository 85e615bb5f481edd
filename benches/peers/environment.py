"""Makes the environment that every runtime is measured from: CPython 3.14, the pinned peers, and our wheel."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FOLDER = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "peers"
MATURIN = "maturin==1.17.0"


def _run(*command: str | Path, cwd: Path | None = None) -> None:
    if subprocess.run(command, stdout=sys.stderr, cwd=cwd).returncode != 0:
        sys.exit(f"This failed: {' '.join(map(str, command))}")


def _is_3_14(python: str | Path) -> bool:
    check = "import sys; sys.exit(sys.version_info[:2] != (3, 14) or sys.implementation.name != 'cpython')"
    return bool(shutil.which(python)) and subprocess.run([python, "-c", check], capture_output=True).returncode == 0


def _native(folder: Path, given: str | None) -> str | Path:
    if given is not None:
        return given if _is_3_14(given) else sys.exit(f"{given} is not CPython 3.14; name one with --python")
    installed = folder / "cpython/bin/python3.14"
    for python in (sys.executable, "python3.14", str(installed)):
        if _is_3_14(python):
            return python
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if conda is None:
        sys.exit("There is no CPython 3.14; put python3.14 or micromamba on PATH, or name one with --python")
    _run(conda, "create", "--yes", "--quiet", "-p", folder / "cpython", "--override-channels", "-c", "conda-forge",
         "python=3.14.*=*_cp314")  # fmt: skip
    return installed


def prepare(folder: Path, native: str | None, wheel: Path | None, packages: list[str]) -> Path:
    """Gives the environment's Python."""
    if wheel is not None and not wheel.is_file():
        sys.exit(f"There is no wheel at {wheel}; check the path, or leave --wheel out to build one")
    venv, base = folder / "venv", os.path.realpath(shutil.which(_native(folder, native)) or "")
    python, record = venv / "bin/python", venv / "installed.txt"
    pip = (python, "-m", "pip", "install", "--no-user", "--quiet", "--disable-pip-version-check")
    wanted = f"{base}\n{MATURIN}\n{(HERE / 'requirements.txt').read_text()}"
    if not record.exists() or record.read_text() != wanted:
        print("Installing the peers", file=sys.stderr)
        _run(base, "-m", "venv", "--clear", venv)
        _run(*pip, MATURIN, "-r", HERE / "requirements.txt")
        record.write_text(wanted)
    with tempfile.TemporaryDirectory() as out:
        if wheel is None:
            build = ("build", "--release", "--compatibility", "linux", "--auditwheel", "skip", "-i", python)
            _run(venv / "bin/maturin", *build, "--out", out, cwd=ROOT / "host/python")
            (wheel,) = Path(out).iterdir()
        _run(*pip, "--force-reinstall", "--no-deps", "--no-index", wheel)
    _run(python, "-m", "pysolate", "setup", *packages)
    return python
