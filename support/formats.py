"""Reads a labelled column file."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from support.tags import Record, tags_to_spans


def read_labelled(
    path: Path,
    encoding: str | None,
    columns: tuple[int, int] | None,
    tag_names: Sequence[str] | None,
) -> list[Record]:
    lines = path.read_text(encoding or "utf-8-sig").split("\n")
    rows = [line.replace("\t", " ").strip(" ").split(" ") for line in lines]
    token, tag = (columns[0] - 1, columns[1] - 1) if columns else (0, -1)
    blocks = groupby(rows, lambda row: row[0] not in ("", "-DOCSTART-"))
    sentences = [list(block) for keep, block in blocks if keep]
    return [
        ([row[token] for row in s], tags_to_spans(row[tag] for row in s))
        for s in sentences
    ]


def read_tokens(
    path: Path, encoding: str | None = None, **_: object
) -> list[list[str]]:
    return [tokens for tokens, _ in read_labelled(path, encoding, None, None)]
