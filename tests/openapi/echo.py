"""Answers each request with what it was. It is a proxy too, and a few paths answer in other ways."""

import gzip
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

USUAL = {"host", "accept", "accept-encoding", "user-agent", "content-length"}


class Echo(BaseHTTPRequestHandler):
    def answer(self):
        body, url = self.rfile.read(int(self.headers.get("content-length", 0))), urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in USUAL}
        with open("requests.log", "a") as log:
            print(self.command, self.path, *sorted(headers), file=log)
        status, extra = 200, {"Content-Type": "application/json", "Link": "</next>", "Set-Cookie": "id=1"}
        reply = json.dumps([f"{self.command} {self.path}", headers, body.decode("latin-1")]).encode()
        if self.command == "CONNECT":
            status = 403
        elif url.path == "/spec":
            extra, reply = {}, Path("spec.yaml").read_bytes()
        elif url.path == "/go":
            status, extra = 307, {"Location": parse_qs(url.query)["to"][0]}
        elif url.path == "/bomb":
            extra, reply = {}, b"0" * (64 << 20)
        elif url.path == "/missing":
            status = 404
        if "gzip" in self.headers.get("accept-encoding", ""):
            extra["Content-Encoding"], reply = "gzip", gzip.compress(reply, 1)
        self.send_response(status)
        for name, value in {**extra, "Content-Length": len(reply)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = answer

    def log_message(self, *parts):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
# It ends with the test that holds its input open.
sys.stdin.read()
