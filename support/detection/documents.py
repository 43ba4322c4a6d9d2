"""The documents that detect.py reads, and the three forms in which it writes them."""

import io
import json
import re
import select
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from support.readers.json_values import (
    TITLE_LINES,
    looks_like_json,
    parse_record,
    records,
    refuse_if_record,
)
from support.readers.lines import BadLine, Lines, naming, read_lines
from support.readers.tags import spans_to_tags
from support.readers.tokeniser import sentences
from support.readers.unlabelled import named_as_table, table_rows

Document = dict[str, Any]  # "text", and whatever else its JSON line held
LARGEST_DOCUMENT = 10_000_000  # characters; a long novel has three million
TOO_LARGE = (
    f"a document may have at most {LARGEST_DOCUMENT:,} characters; "
    "split it, or pass --lines"
)
LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # to some readers, though not to JSON


class StandardInput(io.RawIOBase):
    """Calls `idle` before it waits, so that a slow producer gets its answers."""

    def __init__(self, idle: Callable[[], None]) -> None:
        self.idle = idle

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if sys.platform == "win32" or not select.select([sys.stdin], [], [], 0.02)[0]:
            self.idle()
        count: int = sys.stdin.buffer.raw.readinto(buffer)  # type: ignore[union-attr]
        return count


def whole(lines: Iterable[tuple[int, str]]) -> str:
    text = io.StringIO(newline="")
    for number, line in lines:
        if text.tell() + len(line) > LARGEST_DOCUMENT:
            raise BadLine(number, TOO_LARGE)
        text.write(line)
    return text.getvalue()


def prose(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The lines, unless they turn out to be JSON records under a bad first line."""
    filled: list[int] = []
    for number, line in lines:
        if len(filled) < TITLE_LINES and line.strip():
            filled.append(number)
            refuse_if_record(number, line, filled[0])
        yield number, line


def numbered(
    lines: Iterator[tuple[int, str]], path: Path, by_line: bool
) -> Iterable[tuple[int, Any]]:
    head: Lines = []
    for item in lines:  # no further than we must, since a pipe may be waiting
        head.append(item)
        if item[1].strip(" \t\r\n[{"):
            break
    start, lines = "".join(line for _, line in head), chain(head, lines)
    if ".jsonl" in path.suffixes or parse_record(start):
        return ((n, parse_record(line)) for n, line in lines if line.strip())
    if looks_like_json([start]):
        return records(list(enumerate(io.StringIO(whole(lines), newline=""), 1)))
    if by_line:
        return ((n, {"text": line.rstrip("\r\n")}) for n, line in prose(lines))
    if named_as_table(path):
        kept = list(lines)
        if (rows := table_rows(kept, named=True)) is not None:
            return rows
        lines = iter(kept)
    return [(1, {"text": whole(prose(lines))})]


def read_documents(
    name: str, by_line: bool, encoding: str | None, idle: Callable[[], None]
) -> Iterator[Document]:
    """Each record of JSON or of a table, else each line or the whole. "-" is a pipe."""
    source = io.BufferedReader(StandardInput(idle)) if name == "-" else Path(name)
    with naming("standard input" if name == "-" else name):
        lines = read_lines(source, encoding, newline="")
        for number, record in numbered(lines, Path(name), by_line):
            if not record or not isinstance(record.get("text"), str):
                raise BadLine(number, 'expected a JSON object with a string "text"')
            if len(record["text"]) > LARGEST_DOCUMENT:
                raise BadLine(number, TOO_LARGE)
            yield record


def as_json(document: Document) -> str:
    line = json.dumps(document, ensure_ascii=False)
    return LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def as_brackets(document: Document) -> str:
    """The form of the sample, so corrected output can be trained on."""
    text, parts, position = document["text"], [], 0

    def escaped(start: int, end: int | None) -> str:
        return re.sub(r"([\[\]\\])", r"\\\1", text[start:end])

    for mention in document["mentions"]:
        start, end = mention["start"], mention["end"]
        name = re.sub(r"\s*[\r\n]\s*", " ", escaped(start, end))  # on one line
        parts += [escaped(position, start), "[", name, "]"]
        position = end
    return "".join([*parts, escaped(position, None)]).removesuffix("\n")


def conll_sentence(tokens: list[str], spans: list[tuple[int, int]]) -> str:
    tags = spans_to_tags(len(tokens), spans)
    rows = zip((token.replace(" ", "\xa0") for token in tokens), tags, strict=True)
    return "".join(f"{token} {tag}\n" for token, tag in rows)


def as_conll(document: Document) -> str:
    text, blocks = document["text"], []
    ends = {mention["start"]: mention["end"] for mention in document["mentions"]}
    for offsets in sentences(text):
        lasts = {end: i for i, (_, end) in enumerate(offsets)}
        spans = [(i, lasts[ends[a]]) for i, (a, _) in enumerate(offsets) if a in ends]
        blocks.append(conll_sentence([text[a:b] for a, b in offsets], spans))
    return "\n".join(blocks)


WRITERS = {"json": as_json, "brackets": as_brackets, "conll": as_conll}
