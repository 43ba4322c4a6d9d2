"""The documents that detect.py reads, and the three forms in which it writes them."""

import io
import json
import re
import select
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from support.readers.lines import BadLine, naming, read_lines
from support.readers.tags import spans_to_tags
from support.readers.tokeniser import sentences

Document = dict[str, Any]  # "text", and whatever else its JSON line held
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


def parse_record(line: str) -> Any:
    try:
        return json.loads(line) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def read_documents(
    name: str, by_line: bool, encoding: str | None, idle: Callable[[], None]
) -> Iterator[Document]:
    """A file is JSON lines by its name or its first line; "-" is standard input."""
    source = io.BufferedReader(StandardInput(idle)) if name == "-" else Path(name)
    with naming("standard input" if name == "-" else name):
        rest = read_lines(source, encoding, newline="\n")
        head = []
        for item in rest:
            head.append(item)
            if item[1].strip():
                break
        lines = chain(head, rest)
        if ".jsonl" in Path(name).suffixes or (head and parse_record(head[-1][1])):
            for number, line in lines:
                if not line.strip():
                    continue
                record = parse_record(line)
                if not record or not isinstance(record.get("text"), str):
                    raise BadLine(number, 'expected a JSON object with a string "text"')
                yield record
        elif by_line:
            for _, line in lines:
                yield {"text": line.removesuffix("\n").removesuffix("\r")}
        else:
            yield {"text": "".join(line for _, line in lines)}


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
        parts += [escaped(position, start), "[", escaped(start, end), "]"]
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
