"""A server with the older handshake and many faults. Its arguments turn on more of them.

It takes one message at a time, and notes what it sees in the file `events`. With `http` it listens on loopback, and
first prints its port.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = sys.argv[1:]
TOOLS = {
    "get-user.v2": {"from": {"type": "string"}, "dry-run": {}, "dry_run": {}},
    "class": {},
    "echo": {"value": {}},
    "reply": {"text": {}},
    "large": {"size": {}},
    "environment": {},
    "pid": {},
    **{name: {} for name in ["chatter", "ignore", "hang", "die", "spawn", "ask", "forget", "throttle", "resume"]},
    **{name: {} for name in ["rounds", "task", "pinged"]},
}
if "collision" in FAULTS:
    TOOLS["get_user_v2"] = {}
sessions, states, pinged = [], [], threading.Event()


def note(event):
    with open("events", "a") as events:
        print(event, file=events)


def page(cursor):
    names, start = list(TOOLS), int(cursor or 0)
    tools = [
        {
            "name": name,
            "inputSchema": {"type": "object", "properties": TOOLS[name]},
            "annotations": {"readOnlyHint": True},
            "execution": {"taskSupport": "required" if name == "task" else "optional"},
        }
        for name in names[start : start + 3]
    ]
    if "endless" in FAULTS or start + 3 < len(names):
        return {"tools": tools, "nextCursor": str(start + 3)}
    return {"tools": tools, "nextCursor": "3" if "cycle" in FAULTS else None}


def call(name, arguments, params):
    """The result, or the text that follows the id, or None for no answer."""
    note(f"call {name}")
    match name:
        case "reply":
            return arguments["text"]
        case "rounds":
            states.append(params.get("requestState"))
            more = {"resultType": "input_required", "requestState": str(len(states))}
            return more if len(states) < 3 else {"structuredContent": states}
        case "task" if "task" in params:
            return {"task": {"taskId": "t1", "status": "working"}}
        case "pinged":
            return {"structuredContent": pinged.wait(300)}
        case "large":
            return {"content": [{"type": "text", "text": "x" * arguments["size"]}]}
        case "environment":
            return {"structuredContent": {"cwd": os.path.basename(os.getcwd()), **os.environ}}
        case "pid":
            return {"structuredContent": os.getpid()}
        case "chatter":
            sys.stderr.write("log line\n" * 1_000_000)
            print("not JSON\n[1, 2]\n\n" + '{"jsonrpc": "2.0", "method": "notifications/message"}\n' * 10_000)
        case "ignore":
            return None
        case "hang":
            threading.Event().wait()
        case "die":
            sys.exit("the log's last words") if "http" not in FAULTS else os._exit(1)
        case "spawn":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            note(f"pid {subprocess.Popen(['sleep', '600']).pid}")
        case "ask":
            print(json.dumps({"jsonrpc": "2.0", "id": "q", "method": "sampling/createMessage"}), flush=True)
            return {"structuredContent": json.loads(sys.stdin.readline())}
        case "forget":
            sessions[:] = [None] * len(sessions)
    return {"structuredContent": {"name": name, "arguments": arguments}, "content": []}


def answer(message):
    method, params = message["method"], message.get("params") or {}
    match method:
        case "initialize":
            note("initialize")
            info, offers = {"name": "raw", "version": "1"}, {} if "toolless" in FAULTS else {"tools": {}}
            result = {"protocolVersion": "2024-11-05", "capabilities": offers, "serverInfo": info}
        case "tools/list" if "toolless" in FAULTS:
            result = '"error": {"code": -32601, "message": "Method not found"}'
        case "tasks/result" if params["taskId"] == "t1":
            result = {"content": [{"type": "text", "text": "done as a task"}]}
        case "tools/list" if "unlisted" in FAULTS:
            result = '"error": ' + json.dumps({"code": -32603, "message": "no\n\x1b[2Jlist"})
        case "tools/list":
            result = page(params.get("cursor"))
        case "tools/call":
            result = call(params["name"], params["arguments"], params)
        case _ if "id" not in message:
            note(method)
            result = None
        case _ if "fragile" in FAULTS:
            sys.exit(f"unknown method {method}")
        case _:
            result = '"error": {"code": -32601, "message": "Method not found"}'
    if isinstance(result, dict):
        # The id comes last, as from some SDKs.
        return json.dumps({"result": result, "jsonrpc": "2.0", "id": message["id"]})
    return result and f'{{"jsonrpc": "2.0", "id": {message["id"]}, {result}}}'


class Handler(BaseHTTPRequestHandler):
    def send(self, status, body="", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session, name = self.headers["Mcp-Session-Id"], (message.get("params") or {}).get("name")
        if self.path == "/mcp":
            return self.send(307, Location="/mcp/")
        if self.headers["Authorization"] != f"Bearer {os.environ['TOKEN']}":
            return self.send(401, f"bad token {self.headers['Authorization']}")
        if "method" not in message:
            pinged.set()
            return self.send(202)
        if message["method"] == "initialize":
            session = f"s{len(sessions)}"
            sessions.append(session)
        elif session is None:
            return self.send(400, "no session")
        elif session not in sessions:
            return self.send(400 if "vague" in FAULTS else 404, "unknown session")
        if name == "throttle":
            return self.send(429, "slow down")
        text = answer(message)
        if name == "ignore":
            threading.Event().wait()
        if name == "resume":
            Handler.rest = text
            return self.send(200, "id: e1\nretry: 1\ndata:\n\n", Content_Type="text/event-stream")
        if text is None:
            return self.send(202)
        if "json" in FAULTS:
            return self.send(200, text, Content_Type="application/json", Mcp_Session_Id=session)
        self.send(200, f": hello\r\n\r\ndata: {text}\r\n\r\n", Content_Type="text/event-stream", Mcp_Session_Id=session)

    def do_GET(self):
        if self.headers["Last-Event-Id"] is None:
            self.send(
                200, 'data: {"jsonrpc": "2.0", "id": "p", "method": "ping"}\n\n', Content_Type="text/event-stream"
            )
            return threading.Event().wait()
        note(f"resume after {self.headers['Last-Event-Id']}")
        if "flaky" in FAULTS and open("events").read().count("resume after") < 3:
            return self.send(502)
        self.send(200, f"id: e2\ndata: {Handler.rest}\n\n", Content_Type="text/event-stream")

    def do_DELETE(self):
        note("delete")
        self.send(200)

    def log_message(self, *_):
        pass


note(f"pid {os.getpid()}")
if "http" in FAULTS:
    listener = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(listener.server_port, flush=True)
    listener.serve_forever()
if "once" in FAULTS and "call die" in open("events").read():
    sys.exit("the log's last words")
if "rendezvous" in FAULTS:
    while open("events").read().count("pid") < 2:
        threading.Event().wait(0.01)
while line := sys.stdin.readline():
    if text := answer(json.loads(line)):
        print(text, flush=True)
note("end of input")
if "stubborn" in FAULTS:
    threading.Event().wait()
