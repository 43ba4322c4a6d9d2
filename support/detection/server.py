"""The demo page and its JSON API, on the standard library's server."""

import json
import logging
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from support.detection.detecting import Detecting, annotate
from support.readers.tokeniser import sentences

log = logging.getLogger("bdrybot")

LARGEST_REQUEST = 1_000_000  # bytes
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
        self.detector = detector
        self.busy = threading.Lock()  # torch already spreads one request over the cores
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

    def document(self) -> dict[str, Any]:
        length = self.headers.get("Content-Length")
        if length is None:
            raise Refusal(411, "the request needs a Content-Length")
        if not length.isdecimal():
            raise Refusal(400, "Content-Length is not a number of bytes")
        if len(length) > 12 or int(length) > LARGEST_REQUEST:
            raise Refusal(413, f"a request may have at most {LARGEST_REQUEST:,} bytes")
        try:
            document = json.loads(self.rfile.read(int(length)))
        except TimeoutError as error:
            raise Refusal(408, "the body did not arrive") from error
        except (ValueError, RecursionError) as error:
            raise Refusal(400, "the body is not JSON in UTF-8") from error
        if not isinstance(document, dict) or not isinstance(document.get("text"), str):
            raise Refusal(
                400, 'send an object such as {"text": "Ada lived in London."}'
            )
        return document

    def answer(self) -> None:
        route, detector = self.path.partition("?")[0], self.server.detector
        if route not in ("/", "/detect", "/sentences", "/heatmap"):
            raise Refusal(
                404, "there are GET / and POST /detect, /sentences and /heatmap"
            )
        if self.command not in (
            methods := ("GET", "HEAD") if route == "/" else ("POST",)
        ):
            raise Refusal(405, f"{route} takes {methods[0]}")
        if route == "/":
            page = Path(__file__).with_name("page.html")
            return self.reply(200, page.read_bytes(), "text/html")
        document = self.document()
        with self.server.busy:
            if route == "/detect":
                result = annotate(detector, [document])[0]
            elif route == "/sentences":
                found = sentences(document["text"])
                result = {
                    "sentences": [{"start": s[0][0], "end": s[-1][1]} for s in found]
                }
            else:
                heat_map = detector.heat_map(document["text"])
                result = vars(heat_map) | {"svg": heat_map.svg()}
        self.reply(200, json.dumps(result).encode())

    def do_POST(self) -> None:
        with suppress(OSError):  # the client went away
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
