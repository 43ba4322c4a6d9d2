"""Reads the word vectors out of spaCy's en_core_web_lg, a zip file, without spaCy.

Three files in the archive matter. `vectors` is a numpy table, `strings.json` lists the
words, and `key2row` maps each word's hash to its row, with the most frequent first.
"""

import json
import zipfile
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from support import UserError

FOLDER = "en_core_web_lg/en_core_web_lg-3.8.0/vocab"
BLOCK = 4096  # rows of the table that are in memory at once
# `key2row` is in the MessagePack format, where an integer's first byte gives its size.
INTEGER_SIZES = {0xCC: 1, 0xCD: 2, 0xCE: 4, 0xCF: 8}


def murmur_hashes(words: list[bytes]) -> list[int]:
    """spaCy's keys for words of equal length: MurmurHash64A, with the seed 1."""
    m, r = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
    length = len(words[0])
    padded = b"".join(word + bytes(8 - length % 8) for word in words)
    *blocks, tail = np.frombuffer(padded, "<u8").reshape(len(words), -1).T
    h = np.full(len(words), length, np.uint64) * m ^ np.uint64(1)
    for block in blocks:
        k = block * m
        h = (h ^ (k ^ k >> r) * m) * m
    if length % 8:
        h = (h ^ tail) * m
    h = (h ^ h >> r) * m
    hashes: list[int] = (h ^ h >> r).tolist()
    return hashes


def words_by_key(strings: list[str]) -> dict[int, str]:
    by_length = defaultdict(list)
    for word in strings:
        by_length[len(word.encode())].append(word)
    words: dict[int, str] = {}
    for group in by_length.values():
        keys = murmur_hashes([word.encode() for word in group])
        words.update(zip(keys, group, strict=True))
    return words


def integers(packed: bytes) -> Iterator[int]:
    """The keys and values, in turn, of a MessagePack map of unsigned integers."""
    at = {0xDE: 3, 0xDF: 5}.get(packed[0], 1)  # the length of the map's header
    while at < len(packed):
        size = INTEGER_SIZES.get(packed[at], 0)  # a small number is its own first byte
        yield int.from_bytes(packed[at + bool(size) : at + 1 + size], "big")
        at += 1 + size


def choose_words(
    archive: zipfile.ZipFile, wanted: Container[str], frequent: int
) -> dict[str, int]:
    """The first `frequent` words and any that are `wanted`, each with its table row."""
    words = words_by_key(json.loads(archive.read(f"{FOLDER}/strings.json")))
    numbers = integers(archive.read(f"{FOLDER}/key2row"))
    rows: dict[str, int] = {}
    for key, row in zip(numbers, numbers, strict=True):
        # "Paris" and "paris" share a row, so we keep only the lower case. A few keys
        # are not the hash of any word, and are skipped.
        word = words.get(key, "").lower()
        if word.strip() and (len(rows) < max(frequent, 1) or word in wanted):
            rows.setdefault(word, row)
    return rows


def read_rows(file: IO[bytes], rows: NDArray[np.int64]) -> NDArray[np.float16]:
    """Read the given rows of a .npy file, one block at a time to save memory."""
    np.lib.format.read_magic(file)
    (height, width), _, kind = np.lib.format.read_array_header_1_0(file)
    table = np.zeros((len(rows), width), np.float16)
    for first in range(0, height, BLOCK):
        block = np.frombuffer(file.read(BLOCK * width * kind.itemsize), kind)
        here = (first <= rows) & (rows < first + BLOCK)
        table[here] = block.reshape(-1, width)[rows[here] - first]
    file.read()  # zipfile verifies the checksum only at the end of the file
    return table


def read_wheel(
    path: Path, wanted: Container[str], frequent: int
) -> tuple[dict[str, int], NDArray[np.float16]]:
    """The same result as `read_vectors` gives for a text file."""
    with path.open("rb") as file:  # a missing file is reported as just that
        try:
            archive = zipfile.ZipFile(file)
            rows = choose_words(archive, wanted, frequent)
            places = np.array(list(rows.values()), np.int64)
            table = read_rows(archive.open(f"{FOLDER}/vectors"), places)
        except MemoryError:
            raise
        except Exception as error:  # damage shows itself as almost any exception
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"{path} is cut off, damaged or not spaCy's en_core_web_lg 3.8.0 "
                f"({cause}). Delete it, and --vectors glove will download it again"
            ) from error
    return {word: row for row, word in enumerate(rows)}, table
