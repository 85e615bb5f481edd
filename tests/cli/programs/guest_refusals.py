# Checks that what the guest lacks raises an ordinary exception that says so.
import os
import socket
import subprocess
import threading

for attempt in (
    socket.socket,
    lambda: subprocess.run(["true"], check=True),
    lambda: os.system("true"),
    os.pipe,
    lambda: os.dup(1),
    threading.Event().wait,
):
    try:
        attempt()
    except (OSError, RuntimeError) as error:
        print(type(error).__name__, error)
print(dict(os.environ))
