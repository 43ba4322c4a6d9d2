"""The demo page and its JSON API, on the standard library's server."""

import json
import logging
import re
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from support.detection.detecting import Detecting
from support.detection.routes import ROUTES
from support.readers.json_values import FINITE
from support.system.threads import CHECK

log = logging.getLogger("bdrybot")

LARGEST_REQUEST = 1_000_000  # bytes
SMALL_REQUEST = 10_000  # bytes; a larger one is dropped when its client goes away
LOOPBACK = re.compile(r"(?i)(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d+)?")
POLICY = (
    "default-src 'none'; connect-src 'self'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'"
)


class Refusal(Exception):
    """A status and its reason."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, detector: Detecting, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.detector, self.host = detector, host.lower()
        # A request waits only behind those of its own order of magnitude.
        self.lanes = [threading.Lock() for _ in str(10 * LARGEST_REQUEST)]
        super().__init__((host, port), Handler)


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 5  # seconds that a silent client may hold a thread

    def reply(self, status: int, body: bytes, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def refuse(self, status: int, reason: str) -> None:
        self.reply(status, json.dumps({"error": reason}).encode())
        # Closing on unread bytes would reset the connection and lose the answer.
        self.connection.shutdown(socket.SHUT_WR)
        self.connection.settimeout(0.5)
        for _ in range(1000):
            if not self.connection.recv(1 << 16):
                break

    def document(self) -> tuple[dict[str, Any], int]:
        """The body, and its size."""
        length = self.headers.get("Content-Length")
        if length is None:
            raise Refusal(411, "the request needs a Content-Length")
        if not length.isdecimal():
            raise Refusal(400, "Content-Length is not a number of bytes")
        if len(length) > 12 or int(length) > LARGEST_REQUEST:
            raise Refusal(413, f"a request may have at most {LARGEST_REQUEST:,} bytes")
        try:
            document = json.loads(self.rfile.read(int(length)), **FINITE)
        except TimeoutError as error:
            raise Refusal(408, "the body did not arrive") from error
        except (ValueError, RecursionError) as error:
            raise Refusal(400, "the body is not JSON in UTF-8") from error
        return document if isinstance(document, dict) else {}, int(length)

    def check_host(self) -> None:
        """Another site's page could reach a loopback server by a name of its own."""
        host = self.headers.get("Host", "localhost")
        ours = (
            LOOPBACK.fullmatch(host)
            or host.lower().partition(":")[0] == self.server.host
        )
        if not ours and ip_address(str(self.server.server_address[0])).is_loopback:
            raise Refusal(403, "this server answers only to localhost; see --host")

    def check_client(self) -> None:
        readable = select.select([self.connection], [], [], 0)[0]
        if readable and not self.connection.recv(1 << 16):
            raise ConnectionAbortedError

    def answer(self) -> None:
        self.check_host()
        route = self.path.partition("?")[0]
        if route not in ("/", *ROUTES):
            raise Refusal(404, f"there are GET / and POST {', '.join(ROUTES)}")
        methods = ("GET", "HEAD") if route == "/" else ("POST",)
        if self.command not in methods:
            raise Refusal(405, f"{route} takes {methods[0]}")
        if route == "/":
            page = Path(__file__).with_name("page.html")
            return self.reply(200, page.read_bytes(), "text/html")
        document, size = self.document()
        if size >= SMALL_REQUEST:
            CHECK.set(self.check_client)  # for this request's thread
        with self.server.lanes[len(str(size))]:
            CHECK.get()()
            try:
                result = ROUTES[route](self.server.detector, document)
            except ValueError as error:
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

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


def serve(detector: Detecting, host: str, port: int) -> None:
    try:
        server = Server(detector, host, port)
    except (OSError, OverflowError) as error:
        raise ValueError(
            f"cannot listen on {host}:{port} ({error}); try another --port"
        ) from error
    with server, suppress(KeyboardInterrupt):
        shown = f"[{host}]" if ":" in host else host
        log.info("serving on http://%s:%d/ (Ctrl-C stops)", shown, server.server_port)
        server.serve_forever()
