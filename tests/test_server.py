import json
import socket
import struct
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
        (("POST", "/detect", b'{"texts": [1]}'), 400),
        (("POST", "/detect", b'{"text": "", "threshold": 2}'), 400),
        (("POST", "/detect", b'{"text": "", "candidates": "all"}'), 400),
        (("POST", "/heatmap", b'{"text": "a", "sentence": 1}'), 400),
        (("GET", "/", None, {"Host": "localhost.example"}), 403),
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


def test_detect_takes_many_texts_a_threshold_and_a_floor(server):
    def post(**request):
        return json.loads(ask(server, "POST", "/detect", json.dumps(request))[1])

    text = "Then Quux Of The Vale sang Blue Rain at the Bank of England."
    one, many = post(text=text), post(texts=[text, ""], candidates=0.001)["results"]
    assert many[0]["mentions"] == one["mentions"] and many[1]["candidates"] == []
    assert len(many[0]["candidates"]) > len(one["mentions"])
    cut = min(m["score"] for m in one["mentions"]) + 1e-4
    assert len(post(text=text, threshold=cut)["mentions"]) < len(one["mentions"])
    assert post(text=text) == one


def test_a_large_request_holds_up_no_small_one_and_stops_when_abandoned(server):
    entered, release, batches = threading.Event(), threading.Event(), []

    def hold(module, arguments):
        if arguments[0].words.numel() > 100:
            batches.append(1)
            entered.set()
            release.wait(20)

    body = json.dumps({"text": "a," * 15_000})
    with server.detector.model.inputs.register_forward_pre_hook(hold):
        large = HTTPConnection(*server.server_address)
        large.request("POST", "/detect", body)
        assert entered.wait(20)
        assert ask(server, "POST", "/detect", '{"text": "Oslo"}')[0] == 200
        assert not release.is_set() and server.lanes[5].locked()
        large.close()
        release.set()
        with server.lanes[5]:
            assert len(batches) == 1


def test_a_clients_reset_prints_nothing(capsys):
    with Server(None, "127.0.0.1", 0) as server:
        server.daemon_threads = False
        with socket.create_connection(server.server_address) as client:
            client.sendall(b"POST /det")
            client.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            server.handle_request()
    assert capsys.readouterr().err == ""
