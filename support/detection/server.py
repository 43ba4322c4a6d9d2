"""The demo page and its JSON API, on the standard library's server."""

import json
import logging
import re
import socket
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from support import DETECT, VERSION, UserError
from support.detection.detecting import Detecting
from support.detection.routes import OPTIONS, ROUTES
from support.models.tagger import CHECK
from support.readers.read_json import FINITE

log = logging.getLogger("bdrybot")

LARGEST_REQUEST = 1_000_000  # bytes
TOO_LARGE = (
    f"too much text: the limit is {LARGEST_REQUEST:,} bytes, about 160,000 words of "
    f"English. Send less, or give {DETECT} a file"
)
# In bytes. Work on a larger request stops if its client disconnects.
SMALL_REQUEST = 10_000
LOOPBACK = re.compile(r"(?i)(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d+)?")
POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


class Refusal(Exception):
    """An HTTP error. Its arguments are the status, the reason and, for 405, `allow`."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    # On Windows, SO_REUSEADDR would let us bind a port on which another server listens.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, detector: Detecting, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.detector = detector
        self.host = host.lower()
        # Requests whose sizes have the same number of digits share a lock, and run one
        # at a time. So a small request never waits for a much larger one.
        self.lanes = [threading.Lock() for _ in str(10 * LARGEST_REQUEST)]
        super().__init__((host, port), Handler)


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 5  # seconds that a silent client may hold a thread
    protocol_version = "HTTP/1.1"  # HTTP/1.0 would not answer "Expect: 100-continue"
    default_request_version = "HTTP/1.0"  # so that every error has a status line

    def reply(
        self, status: int, body: bytes, kind: str = "application/json", allow: str = ""
    ) -> None:
        self.send_response(status)
        if allow:
            self.send_header("Allow", allow)
        self.send_header("Connection", "close")
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def refuse(self, status: int, reason: str, allow: str = "") -> None:
        self.reply(status, json.dumps({"error": reason}).encode(), allow=allow)
        # Read the rest of the request. Closing with bytes unread would reset the
        # connection, and the client could lose our reply.
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(0.5)
        for _ in range(1000):
            if not self.connection.recv(1 << 16):
                break

    def send_error(
        self, code: int, message: str | None = None, explain: str | None = None
    ) -> None:
        """Send the standard library's own errors as JSON, like ours."""
        self.refuse(code, message or self.responses[code][0])

    def field(self, name: str) -> str:
        """A header's value. If it is repeated, its distinct values are joined.

        A check of the header then sees all the values, and not only the first.
        """
        return ", ".join({line.strip() for line in self.headers.get_all(name, [])})

    def document(self) -> tuple[dict[str, Any], int]:
        """The request's body as a dict, and its size in bytes."""
        length = self.field("Content-Length")
        if not length or "Transfer-Encoding" in self.headers:
            raise Refusal(411, "send a Content-Length, and no Transfer-Encoding")
        if not length.isdecimal():
            raise Refusal(400, "Content-Length is not a number of bytes")
        if len(length) > 12 or int(length) > LARGEST_REQUEST:
            raise Refusal(413, TOO_LARGE)
        try:
            body = self.rfile.read(int(length))
            document = json.loads(body, **FINITE)
        except TimeoutError as error:
            raise Refusal(408, "the body did not arrive") from error
        except (ValueError, RecursionError) as error:
            raise Refusal(400, "the body is not JSON in UTF-8") from error
        document = document if isinstance(document, dict) else {}
        # FINITE has turned NaN into None, which would pass for an absent option.
        for name in OPTIONS.keys() & document.keys():
            if document[name] is None and json.loads(body)[name] is not None:
                raise Refusal(400, f'"{name}" takes {OPTIONS[name][1]}, not NaN')
        return document, int(length)

    def check_host(self, host: str) -> None:
        """If we listen only on this machine, refuse requests for other host names.

        Otherwise any web site could reach this server from the user's browser, by
        pointing its own host name at 127.0.0.1. That attack is called DNS rebinding.
        """
        name = host.lower().partition(":")[0]
        ours = LOOPBACK.fullmatch(host) or name == self.server.host
        private = ip_address(str(self.server.server_address[0])).is_loopback
        if private and host and not ours:
            raise Refusal(403, "this server answers only to localhost; see --host")

    def check_client(self) -> None:
        """Raise ConnectionAbortedError if the client has disconnected."""
        self.connection.settimeout(0)
        with suppress(BlockingIOError):  # raised if the client is still waiting
            if not self.connection.recv(1 << 16):
                raise ConnectionAbortedError
        self.connection.settimeout(self.timeout)

    def answer(self) -> None:
        try:
            target = urlsplit(self.path)  # it may be a whole URL
        except ValueError as error:
            raise Refusal(400, "the target is neither a path nor a URL") from error
        self.check_host(target.netloc if target.scheme else self.field("Host"))
        if len(self.headers.get_all("Host", [])) > 1:
            raise Refusal(400, "send one Host")
        route = target.path or "/"
        if route not in ("/", "/health", *ROUTES):
            raise Refusal(
                404, f"no such path; try GET /, /health or POST {', '.join(ROUTES)}"
            )
        methods = ("POST",) if route in ROUTES else ("GET", "HEAD")
        if self.command not in methods:
            raise Refusal(405, f"{route} takes {methods[0]}", ", ".join(methods))
        if route == "/health":
            health = {"status": "ok", "version": VERSION}
            return self.reply(200, json.dumps(health).encode())
        if route == "/":
            page = Path(__file__).with_name("page.html")
            return self.reply(200, page.read_bytes(), "text/html")
        document, size = self.document()
        if size >= SMALL_REQUEST:
            CHECK.set(self.check_client)  # affects only this request's thread
        with self.server.lanes[len(str(size))]:
            CHECK.get()()
            try:
                result = ROUTES[route](self.server.detector, document)
            except UserError as error:
                raise Refusal(400, str(error)) from error
        self.reply(200, json.dumps(result).encode())

    def handle(self) -> None:
        with suppress(OSError):  # the client went away
            super().handle()

    def do_POST(self) -> None:
        try:
            self.answer()
        except Refusal as refusal:
            self.refuse(*refusal.args)
        except (ConnectionError, TimeoutError):
            raise  # the client is gone, so there is nobody to reply to
        except Exception:
            log.exception("%s failed", self.path)
            self.refuse(500, "the server failed; its log says why")

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


def serve(detector: Detecting, host: str, port: int) -> None:
    try:
        server = Server(detector, host, port)
    except (OSError, OverflowError) as error:
        cause = f"cannot listen on {host}:{port} ({error})"
        raise UserError(f"{cause}; try another --port") from error
    with server, suppress(KeyboardInterrupt):
        shown = f"[{host}]" if ":" in host else host
        log.info("serving on http://%s:%d/ (Ctrl-C stops)", shown, server.server_port)
        server.serve_forever()
