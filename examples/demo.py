"""Builds Pysolate, and runs examples/trip/trip.py with early calls off and then on.

The tools are real HTTP requests to a server on this machine, but their latency is simulated with a sleep.
Arguments, such as `--timeline trip.html`, are passed to the second run.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parent.parent
LATENCY = 0.2
ANSWERS = {
    "/travellers/ada": {"name": "Ada", "destination": "Lisbon", "needs_visa": False},
    "/weather/Lisbon": "sunny, 21 °C",
    "/hotels/Lisbon": [{"name": "Casa Azul", "price": 96}, {"name": "Miradouro", "price": 140}],
    "/rates/GBP/EUR": 1.17,
    "/rules/Lisbon/visa": "Apply for a visa six weeks ahead.",
    "/rules/Lisbon/passport": "A passport is enough.",
}


class TravelApi(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(LATENCY)
        answer = ANSWERS.get(urlsplit(self.path).path)
        body = json.dumps(answer).encode()
        self.send_response(404 if answer is None else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A guess that turns out wrong is cancelled by closing its connection."""


def build() -> str:
    """Returns the binary's path. The tests use the same build."""
    command = ["cargo", "build", "--workspace", "--locked", "--message-format=json-render-diagnostics"]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    binary: str = next(filter(None, (json.loads(line).get("executable") for line in lines)))
    subprocess.run([binary, "setup"], check=True)
    return binary


def run(binary: str, port: int, options: list[str]) -> Any:
    trip = ROOT / "examples" / "trip"
    program, tools = os.path.relpath(trip / "trip.py"), os.path.relpath(trip / "tools.toml")
    command = [binary, "run", program, "--config", tools, "--json", *options]
    environment = {**os.environ, "TRAVEL_API": f"http://127.0.0.1:{port}"}
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    binary = build()
    server = Server(("127.0.0.1", 0), TravelApi)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    off = run(binary, server.server_port, ["--plm", "off"])
    on = run(binary, server.server_port, sys.argv[1:])
    if on["stdout"] != off["stdout"]:
        sys.exit(f"The two runs differ:\n{off['stdout']}\n{on['stdout']}")

    print(f"\n{on['stdout']}")
    print(f"Both runs printed that, with {len(on['calls'])} tool calls of a simulated {LATENCY * 1000:.0f} ms each.")
    print(f"  --plm off  {off['elapsed_ms']:5.0f} ms")
    print(f"  default    {on['elapsed_ms']:5.0f} ms, {off['elapsed_ms'] / on['elapsed_ms']:.1f} times as fast")


if __name__ == "__main__":
    try:
        main()
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is not installed; get Rust with rustup, and run this again.")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{Path(error.cmd[0]).name} failed with status {error.returncode}.")
