"""An aiosmtpd server on loopback that prints a line of JSON for each thing that happens to it.

Arguments: none, starttls, tls or inject; and a PEM file. The user "robot" has the password in SHOP_TOKEN. A line on
standard input hangs up on every client, and its end stops the server.
"""

import asyncio
import email.policy
import json
import logging
import os
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

MODE, PEM = sys.argv[1:]
PASSWORD = os.environ["SHOP_TOKEN"]
clients = set()


def report(event, **facts):
    print(json.dumps({"event": event, **facts}), flush=True)


def authenticate(server, session, envelope, mechanism, login):
    known = (login.login, login.password) == (b"robot", PASSWORD.encode())
    report("login" if known else "bad-login", encrypted=server.transport.get_extra_info("ssl_object") is not None)
    return AuthResult(success=known, handled=False, message=None if known else f"535 not {login.password.decode()}")


class Handler:
    async def handle_MAIL(self, server, session, envelope, address, options):
        report("mail")
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return f"550 no such user, says {PASSWORD}"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        parts = [part for part in message.walk() if not part.is_multipart()]
        contents = {part.get_filename() or part.get_content_type(): part.get_content() for part in parts}
        report(
            "message",
            greeting=session.host_name,
            envelope=[envelope.mail_from, *envelope.rcpt_tos],
            names=sorted(message.keys()),
            headers={name: str(value) for name, value in message.items()},
            date=message["Date"].datetime.timestamp(),
            parts={name: it.hex() if isinstance(it, bytes) else it for name, it in contents.items()},
        )
        if message["Subject"] == "vanish":
            server.transport.abort()
        return "250 OK"


class Server(SMTP):
    def connection_made(self, transport):
        clients.add(self)
        super().connection_made(transport)

    def connection_lost(self, error):
        clients.discard(self)
        super().connection_lost(error)

    async def push(self, status):
        if MODE == "inject" and status == "220 Ready to start TLS":
            status += "\r\n250-injected\r\n250 AUTH PLAIN"
        await super().push(status)


async def main():
    logging.disable()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(PEM)
    upgrade = context if MODE in ("starttls", "inject") else None
    loop = asyncio.get_running_loop()
    listener = await loop.create_server(
        lambda: Server(
            Handler(), hostname="test", tls_context=upgrade, authenticator=authenticate, auth_require_tls=False
        ),
        "127.0.0.1",
        0,
        ssl=context if MODE == "tls" else None,
    )
    report("ready", port=listener.sockets[0].getsockname()[1])
    while await asyncio.to_thread(sys.stdin.readline):
        for client in list(clients):
            client.transport.write(b"421 idle for too long\r\n")
            client.transport.close()
        report("hung-up")
    # What a client sent before it went away is still to be handled.
    while clients:
        await asyncio.sleep(0.01)


asyncio.run(asyncio.wait_for(main(), 300))
