import json
import threading
from http.client import HTTPConnection

import pytest

from detect import Detector
from support.detection.command import make_parser
from support.detection.server import LARGEST_REQUEST, Server, serve


@pytest.fixture(scope="module")
def server():
    with Server(Detector.load(), make_parser().get_default("host"), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def ask(server, method, route, body=None, headers=None):
    connection = HTTPConnection(*server.server_address, timeout=20)
    connection.request(method, route, body, headers or {})
    response = connection.getresponse()
    return response.status, response.read()


def test_the_page_is_on_loopback_and_has_no_outside_assets(server):
    status, page = ask(server, "GET", "/")
    assert server.server_address[0] == "127.0.0.1" and status == 200
    assert b"//" not in page.replace(b"// ", b"") and b"innerHTML" not in page


def test_the_routes_answer_in_json(server):
    body = json.dumps({"id": 1, "text": "🎉 We flew to Oslo. It was <b>cold</b>."})
    found, split, heat_map = (
        json.loads(ask(server, "POST", route, body)[1])
        for route in ("/detect", "/sentences", "/heatmap")
    )
    assert found["id"] == 1 and found["mentions"][0]["start"] == 13
    assert split["sentences"][0] == {"start": 0, "end": 18}
    assert heat_map["tokens"][-2:] == ["Oslo", "."] and heat_map["svg"].startswith(
        "<svg"
    )


@pytest.mark.parametrize(
    "request_, status",
    [
        (("POST", "/detect", b"{"), 400),
        (("POST", "/detect", b"\xff\xff"), 400),
        (("POST", "/detect", b"[" * 100_000), 400),
        (("POST", "/detect", b'{"text": 1}'), 400),
        (("POST", "/detect", b"", {"Content-Length": "-1"}), 400),
        (("POST", "/detect", b"", {"Content-Length": "9" * 11}), 413),
        (("POST", "/detect", b" " * (5 * LARGEST_REQUEST)), 413),
        (("POST", "/detect", iter([b"{}"])), 411),
        (("GET", "/detect"), 405),
        (("GET", "/page.html"), 404),
    ],
)
def test_a_bad_request_gets_a_4xx_and_a_reason(server, request_, status):
    got, body = ask(server, *request_)
    assert got == status and json.loads(body)["error"]


def test_a_port_in_use_is_a_clear_error(server):
    with pytest.raises(ValueError, match="another --port"):
        serve(server.detector, *server.server_address)
