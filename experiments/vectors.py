"""Writes the word vectors of the results, from spaCy's en_core_web_lg 3.8.0.

That model's table is GloVe Common Crawl, pruned, with one row for all the casings of a
word. The file is in GloVe's text form, with the most frequent word first.
"""

import argparse
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support import UserError
from support.system.command import command
from support.system.download import data_folder
from support.system.files import atomic

MODEL = "en_core_web_lg"
CHECKSUM = "3ad97867cfed40bd60cd22b21d78d4bd798f2187e44c7c6c588127cac51a6089"


def lines(vocabulary: Any) -> Iterator[bytes]:
    table = vocabulary.vectors
    form = " ".join(["%.5g"] * table.shape[1])
    written = set()
    for key, row in table.key2row.items():
        word = vocabulary.strings[key].lower()
        if word.strip() and "\n" not in word and word not in written:
            written.add(word)
            yield f"{word} {form % tuple(table.data[row].tolist())}\n".encode()


def write_vectors(vocabulary: Any, path: Path) -> None:
    """The file gets its name only if it is the one that was measured with."""
    state = hashlib.sha256()
    with atomic(path) as file:
        for line in lines(vocabulary):
            state.update(line)
            file.write(line)
        if state.hexdigest() != CHECKSUM:
            raise UserError(f"these are other vectors than those of {MODEL} 3.8.0")


def main() -> None:
    import spacy

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=MODEL, help="its name or folder")
    flags = parser.parse_args()
    with command():
        path = data_folder() / f"{MODEL}.300d.txt"
        write_vectors(spacy.load(flags.model).vocab, path)
        print(f"wrote {path}; name it in $BDRY_VECTORS")


if __name__ == "__main__":
    main()
