import hashlib
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.datasets import corpora, vectors
from support.system.download import data_folder, download

BODY = b"Ada B-PER\nran O\n" * 50
CHECKSUM = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = {"/good": BODY, "/cut": BODY[:99], "/wrong": BODY.lower()}.get(self.path)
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


@pytest.mark.parametrize(
    "name, cause", dict(cut="cut off", wrong="checksum", gone="404").items()
)
def test_a_bad_download_leaves_nothing_and_says_where_the_file_goes(
    server, tmp_path, name, cause
):
    with pytest.raises(ValueError, match=f"{cause}.*put it at .*target"):
        download(f"{server.url}/{name}", tmp_path / "target", CHECKSUM)
    assert not list(tmp_path.iterdir())


def test_without_glove_the_error_offers_no_vectors(server, monkeypatch):
    monkeypatch.setattr(vectors, "GLOVE_URL", server.url)
    with pytest.raises(ValueError, match="glove.6B.zip, or pass --vectors none"):
        vectors.locate_vectors("glove.6B")


def test_glove_put_in_place_by_hand_gives_its_300d_member(server, monkeypatch):
    monkeypatch.setattr(vectors, "GLOVE_URL", server.url)
    (folder := data_folder() / "glove.6B").mkdir(parents=True)
    with zipfile.ZipFile(folder / "glove.6B.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", "a 1\n")
        archive.writestr("glove.6B.300d.txt", "a 1 2 3\n")
    _, table = vectors.read_vectors(vectors.locate_vectors("glove.6B"), (), 9)
    assert table.tolist() == [[1, 2, 3]] and not server.requests
