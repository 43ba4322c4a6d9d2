import hashlib
import ssl
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import URLError

import pytest

from support.datasets import corpora, vectors
from support.system.download import data_folder, download

BODY = b"Ada B-PER\nran O\n" * 50
CHECKSUM = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = {"/good": BODY, "/cut": BODY[:99], "/wrong": BODY.lower()}.get(self.path)
        if self.path == "/cut" and self.headers["Range"] == "bytes=99-":
            self.send_response(206)
            self.end_headers()
            return self.wfile.write(BODY[99:])
        body = BODY if self.path == "/mirror/glove.6B.zip" else body
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(vectors, "GLOVE_URL", server.url)
        monkeypatch.setattr(vectors, "MIRROR_URL", server.url)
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
    assert server.requests == caplog.text.count("For toys only.") == 1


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


def test_without_glove_the_error_offers_no_vectors(server):
    with pytest.raises(ValueError, match="glove.6B.zip, or pass --vectors none"):
        vectors.locate_vectors("glove.6B")


def test_glove_put_in_place_by_hand_gives_its_300d_member(server):
    (folder := data_folder() / "glove.6B").mkdir(parents=True)
    with zipfile.ZipFile(folder / "glove.6B.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", "a 1\n")
        archive.writestr("glove.6B.300d.txt", "a 1 2 3\n")
    _, table = vectors.read_vectors(vectors.locate_vectors("glove.6B"), (), 9)
    assert table.tolist() == [[1, 2, 3]] and not server.requests


@pytest.mark.parametrize("second", ["cut", "good"])
def test_a_cut_download_goes_on_or_begins_again_as_the_server_allows(
    server, tmp_path, second
):
    with pytest.raises(ValueError, match="cut off after 99 .*go on from there"):
        download(f"{server.url}/cut", tmp_path / "file", CHECKSUM)
    assert not (tmp_path / "file").exists()
    download(f"{server.url}/{second}", tmp_path / "file", CHECKSUM)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY]


def test_glove_has_a_second_address_with_its_own_checksum(server, monkeypatch):
    monkeypatch.setattr(vectors, "MIRROR_URL", f"{server.url}/mirror")
    monkeypatch.setitem(vectors.GLOVE, "glove.6B", ("glove.6B.zip", "0" * 64, CHECKSUM))
    assert vectors.locate_vectors("glove.6B").read_bytes() == BODY


def test_a_certificate_error_does_not_say_to_try_again(server, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise URLError(ssl.SSLCertVerificationError("expired"))

    monkeypatch.setattr("urllib.request.urlopen", refuse)
    with pytest.raises(ValueError, match="certificate is not trusted") as error:
        download(server.url, tmp_path / "file", CHECKSUM)
    assert "again" not in str(error.value)
