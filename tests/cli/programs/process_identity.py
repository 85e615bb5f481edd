# Checks that a program can ask who and where it is, and change its environment.
import getpass
import os
import platform
import shutil
import uuid
from pathlib import Path

print(os.getpid() > 0, os.getppid() >= 0, os.getuid() == os.geteuid(), os.cpu_count() >= 1)
print(bool(getpass.getuser()), Path.home().is_absolute(), os.path.expanduser("~") == os.environ["HOME"])
print("HOME" in os.environ.keys(), type(os.environ).__name__)
os.environ["COLOUR"] = "red"
print(os.getenv("COLOUR"), os.path.expandvars("$COLOUR"))
os.umask(0o077)
print(oct(os.umask(0o022)))
print(platform.python_implementation(), bool(platform.platform()), shutil.get_terminal_size().columns > 0)
print(uuid.uuid1().version, uuid.uuid7().version)
try:
    os.get_terminal_size()
except OSError:
    print("no terminal")
