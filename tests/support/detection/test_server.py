import json
import socket
import struct
import threading
from http.client import HTTPConnection

import pytest

from detect import Detector
from support import VERSION
from support.detection import routes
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


def post(server, route="/detect", **request):
    return json.loads(ask(server, "POST", route, json.dumps(request))[1])


def send(server, head):
    """For what http.client will not send, or does not show."""
    with socket.create_connection(server.server_address, 20) as client:
        client.sendall(f"{head}\r\n\r\n".encode())
        return client.makefile(newline="").read()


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
        (("POST", "/detect", b'{"text": "a", "threshold": NaN}'), 400),
        (("POST", "/detect", b'{"text": "a", "candidates": 1e999}'), 400),
        (("POST", "/heatmap", b'{"text": "a", "sentence": -1}'), 400),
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
    text = "Then Quux Of The Vale sang Blue Rain at the Bank of England."
    one = post(server, text=text)
    many = post(server, texts=[text, ""], candidates=0.001)["results"]
    assert many[0]["mentions"] == one["mentions"] and many[1]["candidates"] == []
    assert len(many[0]["candidates"]) > len(one["mentions"])
    cut = min(m["score"] for m in one["mentions"]) + 1e-4
    assert len(post(server, text=text, threshold=cut)["mentions"]) < len(
        one["mentions"]
    )
    assert post(server, text=text) == one


@pytest.mark.parametrize(
    "route, option, right",
    [
        ("/detect", {"threshold": "0.9"}, "0 to 1"),
        ("/detect", {"threshold": 90}, "0 to 1"),
        ("/detect", {"threshold": True}, "0 to 1"),
        ("/detect", {"candidates": ["Smith"]}, "true, false"),
        ("/detect", {"markup": "text/html"}, '"html", "markdown"'),
        ("/sentences", {"markup": ["html"]}, '"html", "markdown"'),
        ("/heatmap", {"sentence": "1"}, "whole number"),
        ("/detect", {"texts": ["b"]}, "not both"),
    ],
)
def test_an_option_with_a_wrong_value_is_refused(server, route, option, right):
    status, body = ask(server, "POST", route, json.dumps({"text": "a"} | option))
    assert status == 400 and right in json.loads(body)["error"]


def test_a_requests_own_fields_come_back(server):
    own = {"id": 1, "threshold": None, "candidates": False, "markup": "none"}
    plain = post(server, text="We flew to Oslo.")
    assert plain["mentions"] and post(server, text=plain["text"], **own) == plain | own
    assert post(server, text=plain["text"], mentions=7) == plain | {"mentions_": 7}
    assert post(server, texts=[], results=7)["results_"] == 7


def test_candidates_are_limited_by_their_size_and_not_by_their_floor(
    server, monkeypatch
):
    text = "Then Quux Of The Vale sang Blue Rain at the Bank of England. "
    size = len(json.dumps(post(server, text=text, candidates=0)["candidates"]))
    monkeypatch.setattr(routes, "LARGEST_REPLY", 2 * size)
    assert post(server, text=text, candidates=0)["candidates"]
    assert post(server, text=text * 3, candidates=0.005)["candidates"]
    for request in ({"text": text * 3}, {"texts": [text] * 3}):
        assert f"{2 * size:,}" in post(server, **request, candidates=0)["error"]


@pytest.mark.parametrize(
    "markup, text",
    [
        ("html", "<p>We met <b>Ada</b> Lovelace.</p><p>It rained.</p>"),
        ("markdown", "We met **Ada** Lovelace.\n\nIt rained."),
    ],
)
def test_every_route_reads_markup(server, markup, text):
    found, split, heat_map = (
        post(server, route, text=text, markup=markup) for route in routes.ROUTES
    )
    assert [m["name"] for m in found["mentions"]] == ["Ada Lovelace"]
    assert [s["start"] for s in split["sentences"]] == [*map(text.find, ["We", "It"])]
    assert heat_map["tokens"] == ["We", "met", "Ada", "Lovelace", "."]


def test_the_map_gives_the_scores_of_detect_in_a_sentence_with_emoji(server):
    text = "🎉 Quux 🎉 sang"
    (mention,) = post(server, text=text)["mentions"]
    row = post(server, "/heatmap", text=text)["probabilities"][0]
    assert row[0] == pytest.approx(mention["score"], abs=1e-3)


def test_health_gives_the_version(server):
    status, body = ask(server, "GET", "/health")
    assert (status, json.loads(body)) == (200, {"status": "ok", "version": VERSION})


@pytest.mark.parametrize(
    "head, status, part",
    [
        ("GET /detect HTTP/1.1", 405, "\r\nAllow: POST\r\n"),
        ("POST /health HTTP/1.1", 405, "\r\nAllow: GET, HEAD\r\n"),
        ("BREW / HTTP/1.1", 501, '{"error": '),
        ("nonsense", 400, '{"error": '),
        ("GET http://localhost/health?x HTTP/1.1", 200, "\r\nConnection: close\r\n"),
        ("GET http://a.example/ HTTP/1.1\r\nHost: localhost", 403, "localhost"),
        ("GET http://[ HTTP/1.1", 400, "URL"),
        ("GET / HTTP/1.1\r\nHost: localhost\r\nHost: a.example", 403, "localhost"),
        ("POST /detect HTTP/1.1\r\nContent-Length: 0 ", 400, "not JSON"),
        ("POST /detect HTTP/1.1\r\nContent-Length: 0\r\nContent-Length: 1", 400, "Len"),
        (
            "POST /detect HTTP/1.1\r\nContent-Length: 0\r\nTransfer-Encoding: chunked",
            411,
            "Transfer-Encoding",
        ),
    ],
)
def test_replies_follow_the_rules_of_http(server, head, status, part):
    reply = send(server, head)
    assert reply.startswith(f"HTTP/1.1 {status} ") and part in reply


def test_a_client_that_waits_for_leave_to_send_its_body_gets_it(server):
    head = b"POST /detect HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 12"
    with socket.create_connection(server.server_address, 20) as client:
        client.sendall(head + b"\r\n\r\n")
        reply = client.makefile()
        assert reply.readline() == "HTTP/1.1 100 Continue\n"
        client.sendall(b'{"text": ""}')
        assert reply.read().endswith('"mentions": []}')


def test_a_fault_of_ours_is_a_500_and_is_logged(server, monkeypatch, caplog):
    monkeypatch.setitem(routes.ROUTES, "/detect", lambda *_: 1 / 0)
    assert ask(server, "POST", "/detect", "{}")[0] == 500
    assert "ZeroDivisionError" in caplog.text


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


def test_markup_may_be_in_any_letter_case(server):
    text = "<script>Oslo</script>"
    assert post(server, text=text, markup="HTML")["mentions"] == []
    assert post(server, text=text)["mentions"]


def test_a_repeated_host_is_refused(server):
    head = "GET /health HTTP/1.1\r\nHost: localhost\r\nHost: localhost"
    assert send(server, head).startswith("HTTP/1.1 400")


def test_a_large_request_is_answered_on_a_high_descriptor(server, monkeypatch):
    fcntl, resource = pytest.importorskip("fcntl"), pytest.importorskip("resource")
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 1200:
        pytest.skip("too few descriptors are allowed")
    accept = server.get_request

    def high():
        low, address = accept()
        with low:
            return socket.socket(fileno=fcntl.fcntl(low, fcntl.F_DUPFD, 1100)), address

    monkeypatch.setattr(server, "get_request", high)
    assert post(server, text="We flew to Oslo." + " " * 20_000)["mentions"]


def test_the_map_and_the_mentions_agree_across_an_emoji(server):
    text = "Tonight: Arsenal 🆚 Chelsea at Wembley."
    drawn, found = post(server, "/heatmap", text=text), post(server, text=text)
    places, rows = (
        drawn["offsets"],
        zip(drawn["starts"], drawn["probabilities"], strict=True),
    )
    assert [(m["start"], m["end"], m["score"]) for m in found["mentions"]] == [
        (places[start][0], places[row.index(max(row))][1], round(max(row), 4))
        for start, row in rows
        if max(row) > row[-1]
    ]
    assert [m["text"] for m in found["mentions"]] == ["Arsenal", "Chelsea", "Wembley"]


def test_a_null_beside_the_text_or_the_texts_counts_as_absent(server):
    one = post(server, text="We flew to Oslo.", texts=None)
    [other] = post(server, text=None, texts=["We flew to Oslo."])["results"]
    assert one["mentions"] == other["mentions"] != []
