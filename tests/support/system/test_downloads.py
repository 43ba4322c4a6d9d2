import hashlib
import socket
import ssl
import struct
import sys
import threading
import zipfile
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.error import URLError

import pytest

from support import UserError
from support.datasets import corpora, vectors
from support.system import files
from support.system.download import data_folder, download, partial_of

BODY = b"Ada B-PER\nran O\n" * 50
CHECKSUM = hashlib.sha256(BODY).hexdigest()


def part(first, last=799):
    return 206, {"Content-Range": f"bytes {first}-{last}/800"}, BODY[first : last + 1]


WHOLE = 200, {"Content-Length": 800}, BODY
CUT = 200, {"Content-Length": 800}, BODY[:99]
DOWN = 503, {}, b""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """Each of `server.script` in turn, and after those by the path."""
        self.server.requests.append((self.path, self.headers["Range"]))
        fixed = {"/good": WHOLE, "/second/glove.6B.zip": WHOLE}
        fixed["/wrong"] = 200, {}, BODY.lower()
        script = self.server.script or [fixed.get(self.path, (404, {}, b""))]
        status, headers, body = reply = script.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        if reply is CUT and self.server.reset:
            linger = struct.pack("ii", 1, 0)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.connection.close()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.reset = [], [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(vectors, "GLOVE_URL", server.url)
        monkeypatch.setattr(vectors, "MIRROR_URL", server.url)
        monkeypatch.setattr(vectors, "WHEEL_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_corpus_is_fetched_once_and_its_terms_are_shown_once(
    server, monkeypatch, caplog
):
    toy = {
        "url": server.url,
        "terms": "For toys only.",
        "files": {"test": ["good", CHECKSUM]},
    }
    monkeypatch.setattr(corpora, "published", lambda: {"toy": toy})
    for _ in range(2):
        assert corpora.locate("toy") == {"test": [data_folder() / "toy/good"]}
    assert (data_folder() / "toy/good").read_bytes() == BODY
    assert len(server.requests) == caplog.text.count("For toys only.") == 1


def test_a_git_blob_id_serves_as_a_checksum(server, tmp_path):
    blob = hashlib.sha1(b"blob 800\0" + BODY).hexdigest()
    download(f"{server.url}/good", tmp_path / "file", blob)
    assert (tmp_path / "file").read_bytes() == BODY


@pytest.mark.parametrize("name, cause", dict(wrong="checksum", gone="404").items())
def test_a_bad_download_leaves_nothing_and_says_where_the_file_goes(
    server, tmp_path, name, cause
):
    with pytest.raises(ValueError, match=f"{cause}.*put it at .*target"):
        download(f"{server.url}/{name}", tmp_path / "target", CHECKSUM)
    assert not list(tmp_path.iterdir())


def test_without_glove_the_error_offers_the_bundled_vectors(server):
    with pytest.raises(ValueError, match="glove.6B.zip, or pass --vectors bundled"):
        vectors.locate_vectors("glove.6B")


def test_the_default_vectors_are_fetched_once_after_their_terms(
    server, monkeypatch, caplog
):
    monkeypatch.setattr(vectors, "WHEEL_CHECKSUM", CHECKSUM)
    server.script = [WHOLE]
    for _ in range(2):
        assert (
            vectors.locate_vectors("glove") == data_folder() / "glove" / vectors.WHEEL
        )
    assert server.requests == [(f"/{vectors.WHEEL}", None)]
    assert caplog.text.count("MIT licence") == 1


def test_glove_put_in_place_by_hand_gives_its_300d_member(server):
    (folder := data_folder() / "glove.6B").mkdir(parents=True)
    with zipfile.ZipFile(folder / "glove.6B.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", "a 1\n")
        archive.writestr("glove.6B.300d.txt", "a 1 2 3\n")
    _, table = vectors.read_vectors(vectors.locate_vectors("glove.6B"), (), 9)
    assert table.tolist() == [[1, 2, 3]] and not server.requests


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize(
    "rest", [[part(99)], [WHOLE], [part(50)], [part(99, 299), part(300)]]
)
def test_a_cut_download_goes_on_from_where_the_server_says(
    server, tmp_path, rest, reset
):
    server.script, server.reset = [CUT, *rest], reset
    download(server.url, tmp_path / "file", CHECKSUM)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY]
    assert server.requests[1] == ("/", "bytes=99-")


@pytest.mark.parametrize("bad", [part(200), (206, {}, BODY[99:]), DOWN, CUT])
def test_an_attempt_that_gets_no_further_keeps_what_came_before(server, tmp_path, bad):
    server.script = [CUT, bad, part(99)]
    with pytest.raises(ValueError, match="go on from there"):
        download(server.url, tmp_path / "file", CHECKSUM)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY[:99]]
    download(server.url, tmp_path / "file", CHECKSUM)
    assert (tmp_path / "file").read_bytes() == BODY


@pytest.fixture
def mirror(server, monkeypatch):
    """The first address has another checksum, and is not there unless scripted."""
    monkeypatch.setattr(vectors, "GLOVE_URL", f"{server.url}/second")
    monkeypatch.setitem(vectors.GLOVE, "glove.6B", ("glove.6B.zip", "0" * 64, CHECKSUM))


@pytest.mark.parametrize("name", vectors.GLOVE)
def test_each_glove_is_asked_of_the_mirror_and_then_of_stanford(name, monkeypatch):
    asked = []

    def download(url, *_):
        asked.append(url.split("/")[2])
        raise UserError("down")

    monkeypatch.setattr(vectors, "download", download)
    with pytest.raises(ValueError, match="down"):
        vectors.locate_vectors(name)
    assert asked == ["huggingface.co", "nlp.stanford.edu"]


@pytest.mark.parametrize("script", [[], [CUT, DOWN]])
def test_an_attempt_that_gains_nothing_moves_on_to_the_other_address(
    server, mirror, script
):
    server.script = script
    path = vectors.locate_vectors("glove.6B")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [BODY]


def test_glove_begun_at_the_second_address_is_finished_there(server, mirror):
    (folder := data_folder() / "glove.6B").mkdir(parents=True)
    partial_of(folder / "glove.6B.zip", CHECKSUM).write_bytes(BODY[:99])
    server.script = [part(99)]
    assert vectors.locate_vectors("glove.6B").read_bytes() == BODY
    assert server.requests == [("/second/glove.6B.zip", "bytes=99-")]


@pytest.mark.parametrize(
    "headers, waits, arrives",
    [
        (["7"], [7], True),
        (["Wed, 21 Oct 2015 07:28:00 GMT", ""], [0, 5], True),
        (["1"] * 4, [1] * 3, False),
        (["3600"], [], False),
    ],
)
def test_retry_after_is_honoured_within_a_bound(
    server, tmp_path, monkeypatch, headers, waits, arrives
):
    monkeypatch.setattr("time.sleep", (slept := []).append)
    server.script = [*((429, {"Retry-After": h}, b"") for h in headers), WHOLE]
    with nullcontext() if arrives else pytest.raises(ValueError, match="429"):
        download(server.url, tmp_path / "file", CHECKSUM)
    assert slept == waits and (tmp_path / "file").exists() == arrives


@pytest.mark.parametrize(
    "status, headers, waits",
    [
        (429, {"RateLimit": '"resolvers";r=0;t=287'}, [287]),
        (429, {"RateLimit": '"api";r=12;t=200'}, [5]),
        (503, {"Retry-After": "30"}, [30]),
        (503, {}, []),
    ],
)
def test_a_busy_server_is_asked_again_when_it_says(
    server, tmp_path, monkeypatch, status, headers, waits
):
    monkeypatch.setattr("time.sleep", (slept := []).append)
    server.script = [(status, headers, b""), WHOLE]
    with nullcontext() if waits else pytest.raises(ValueError, match="503"):
        download(server.url, tmp_path / "file", CHECKSUM)
    assert slept == waits


def test_on_windows_the_lock_refuses_or_waits_and_an_old_file_is_no_lock(
    tmp_path, monkeypatch
):
    """msvcrt is imitated, from its documentation."""
    busy = [PermissionError(), PermissionError()]

    def locking(descriptor, mode, size):
        if busy:
            raise busy.pop()

    msvcrt = SimpleNamespace(locking=locking, LK_NBLCK=2)
    monkeypatch.setitem(sys.modules, "msvcrt", msvcrt)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(ValueError, match="in use"), files.locked(tmp_path):
        pass
    assert (tmp_path / ".lock").exists()
    with files.locked(tmp_path, wait=True):
        assert not busy


def test_a_certificate_error_does_not_say_to_try_again(server, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise URLError(ssl.SSLCertVerificationError("expired"))

    monkeypatch.setattr("urllib.request.urlopen", refuse)
    with pytest.raises(ValueError, match="certificate is not trusted") as error:
        download(server.url, tmp_path / "file", CHECKSUM)
    assert "again" not in str(error.value)


def test_a_part_of_an_unknown_total_is_not_taken_for_the_whole(server, tmp_path):
    parts = [(0, 299), (300, 799)]
    server.script = [
        (206, {"Content-Range": f"bytes {a}-{b}/*"}, BODY[a : b + 1]) for a, b in parts
    ] + [(416, {}, b"")]
    download(f"{server.url}/file", tmp_path / "file", CHECKSUM)
    assert (tmp_path / "file").read_bytes() == BODY
