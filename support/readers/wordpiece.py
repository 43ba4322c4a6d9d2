"""Splits a word into the pieces of a BERT-style vocabulary, longest match first."""

import re
from collections.abc import Mapping

MOST_CHARACTERS = 40  # of a link or a row of symbols, the start says enough
PARTS = re.compile(r"[^\W_]+|\S")  # BERT makes each punctuation mark a word of its own


def split_word(word: str, ids: Mapping[str, int]) -> list[int]:
    """The pieces' ids, or [0] if there are none. "##" marks a piece inside a word."""
    if word in ids:
        return [ids[word]]
    pieces = []
    for part in PARTS.findall(word[:MOST_CHARACTERS]):
        start = 0
        while start < len(part):
            prefix = "##" if start else ""
            end = len(part)
            while end > start and prefix + part[start:end] not in ids:
                end -= 1
            if end > start:
                pieces.append(ids[prefix + part[start:end]])
            start = max(end, start + 1)
    return pieces or [0]
