import gzip

import pytest

from data import split_word
from support.datasets.vectors import read_vectors

KEYS = ["the", ". . .", "route 66", "no\xa0break", "next\x85line", "7", "#"]
GLOVE = "".join(f"{key} {i}.5 -1e-0\n" for i, key in enumerate(KEYS))


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        gzip.compress(GLOVE.encode(), mtime=0),
        ("7 2\n" + GLOVE.replace("\n", " \n")).encode(),
        (GLOVE.replace("\n", "\r\n") + "\r\n").encode("utf-8-sig"),
        GLOVE.encode() + b"cut\xc3 1.0 2.0\n",
    ],
    ids=["glove", "gzip", "word2vec", "windows", "a cut key"],
)
def test_every_form_gives_the_same_vectors(tmp_path, content):
    path = tmp_path / ("vectors.gz" if content.startswith(b"\x1f") else "vectors")
    path.write_bytes(content)
    rows, table = read_vectors(path, (), 100)
    assert list(rows) == KEYS
    assert table.tolist() == [[i + 0.5, -1] for i in range(len(KEYS))]


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "line 1: the file is empty"),
        ("a 1 2\nb 1\n", "line 2: 1 numbers"),
        ("a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2: 3 numbers"),
        ("a 1 2\nb 1 x\n", "line 2: a value is not a number"),
        ("a 1 2\nb 1 nan\n", "line 2: a value is not a number"),
        ("3 2\na 1 2\n", "line 2: cut off"),
        ("1 2\na \0\0?\0\n", "line 2: this is not UTF-8 text"),
        ("just words\n", "line 1: expected a word"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, message):
    (path := tmp_path / "vectors").write_text(content)
    with pytest.raises(ValueError, match=f"vectors, {message}"):
        read_vectors(path, (), 100)


def test_word_pieces_are_the_longest_that_match():
    ids = {"un": 1, "u": 2, "##able": 3, "##a": 4, "-": 5, "able": 6}
    assert split_word("unable-able", ids) == [1, 3, 5, 6]
    assert split_word("uxa", ids) == [2, 4]
    assert split_word("🎉", ids) == split_word("", ids) == [0]
