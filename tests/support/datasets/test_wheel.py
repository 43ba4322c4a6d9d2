"""The default word vectors, read out of spaCy's archive."""

import io
import json
import zipfile

import numpy as np
import pytest
from cases import tiny_flags

from support import UserError
from support.datasets import vectors, wheel
from support.datasets.vectors import read_vectors
from support.training import open_run
from train import train

# spaCy's keys for these words. 7 numbers one of its built-in symbols, and is no hash.
KEYS = {
    7425985699627899538: ("the", 2),
    7: (None, 1),
    3197928453018144401: ("coffee", 300),
    5059648917813135842: ("The", 2),
    8566208034543834098: ("apple", 5000),
}


def write(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{wheel.FOLDER}/{name}", content)
    return path


@pytest.fixture
def tiny(tmp_path):
    """Row i of its table is [i / 4, -1]."""
    packed = b"\xdf" + len(KEYS).to_bytes(4, "big")
    for key, (_, row) in KEYS.items():
        packed += bytes([key]) if key < 128 else b"\xcf" + key.to_bytes(8, "big")
        packed += bytes([row]) if row < 128 else b"\xcd" + row.to_bytes(2, "big")
    np.save(table := io.BytesIO(), np.array([[i / 4, -1] for i in range(5001)], "f4"))
    strings = json.dumps([word for word, _ in KEYS.values() if word] + ["no vector"])
    files = {"key2row": packed, "strings.json": strings, "vectors": table.getvalue()}
    return write(tmp_path / "tiny.whl", files)


def test_the_frequent_and_the_wanted_words_get_their_rows(tiny):
    rows, table = read_vectors(tiny, (), 9)
    assert rows == {"the": 0, "coffee": 1, "apple": 2}
    assert table.tolist() == [[0.5, -1], [75, -1], [1250, -1]]
    assert list(read_vectors(tiny, {"apple"}, 1)[0]) == ["the", "apple"]


@pytest.mark.slow
def test_it_reads_what_spacy_writes(tmp_path):
    vocabulary = pytest.importorskip("spacy.vocab").Vocab()
    words = ["zoë", "東京", *("q" * n for n in range(1, 26)), *map(str, range(300))]
    expected = np.arange(2 * len(words), dtype="f4").reshape(-1, 2)
    for word, vector in zip(words, expected, strict=True):
        vocabulary.set_vector(word, vector)
    vocabulary.to_disk(tmp_path)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    rows, table = read_vectors(write(tmp_path / "a.whl", files), (), 999)
    assert list(rows) == words and table.tolist() == expected.tolist()


@pytest.mark.parametrize("damage", ["cut off", "a wrong byte", "text", "another zip"])
def test_a_bad_archive_gets_one_line(tiny, damage):
    whole = tiny.read_bytes()
    if damage == "another zip":
        write(tiny, {"other": ""})
    else:
        changed = whole[:9000] + b"?" + whole[9001:]
        tiny.write_bytes({"cut off": whole[:-99], "text": b"a 1"}.get(damage, changed))
    with pytest.raises(UserError, match="tiny.whl is cut off, damaged or not") as error:
        read_vectors(tiny, (), 1)
    assert "\n" not in str(error.value)


def test_it_is_the_default_but_no_earlier_run_needs_it(tiny, tmp_path, monkeypatch):
    flags = tiny_flags(tmp_path, epochs=1)
    train(tmp_path / "old", **flags)  # with $BDRY_VECTORS as its default
    open_run(tmp_path / "stopped", **flags).begin()
    monkeypatch.delenv("BDRY_VECTORS")
    monkeypatch.setattr(vectors, "download", lambda *_: pytest.fail("it downloads"))
    train(tmp_path / "old", resume=True, epochs=2)
    train(tmp_path / "stopped", resume=True)
    train(tmp_path / "tuned", init=tmp_path / "old", data="sample/news:dev", epochs=1)

    (folder := tmp_path / "cache/glove").mkdir(parents=True)
    tiny.rename(folder / vectors.WHEEL)
    assert train(tmp_path / "new", **flags)["settings"]["vectors"] == "glove"
    assert "coffee" in (tmp_path / "new/model.json").read_text()
