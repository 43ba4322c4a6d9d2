"""Recognises a labelled file's form by its content, and hands it to that reader."""

import gc
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from support.readers.layout import find_separator, is_tag
from support.readers.lines import BadLine, Lines, Unlabelled, naming, note, read_lines
from support.readers.read_columns import read_columns
from support.readers.read_inline import (
    has_brackets,
    joined_by,
    read_brackets,
    read_joined,
)
from support.readers.read_json import read_json, values
from support.readers.read_ontonotes import is_ontonotes, read_ontonotes
from support.readers.records import LONGEST_SENTENCE, TOO_LONG, Notes
from support.readers.tags import Record
from support.readers.tokeniser import sentences, tokenise

HEAD = 1000  # lines that decide the form
PREVIEW = 20 * LONGEST_SENTENCE  # lines after which missing breaks are refused
LONGEST_POST = 100  # tokens; a longer line of plain text is split into sentences
JSON = re.compile(r'\s*(\{\s*["}]|\[\s*(\{\s*"|\[\s*"|\]\s*$)|\["[^"]*",\s*\{)')
LIST = re.compile(r"""\[(['"]{1,2}[^'"]{1,80}['"]{1,2}|\d+, ?\d+),? ?['"]""")
OTHER_TOOLS = {
    r"#FORMAT=WebAnno": "WebAnno TSV",
    r"T\d+\t\S+ \d+ \d+[\t;]": "brat's standoff format",
    r"\s*<(\?xml|!DOCTYPE|DOC\b)|.*<(ENAMEX|START:)": "XML or SGML markup",
}


def parse(
    lines: Lines,
    columns: tuple[int, int] | None,
    names: Sequence[str] | None,
    notes: Notes,
) -> list[Record]:
    filled = list(islice((item for item in lines if item[1].strip()), HEAD))
    if not filled:
        return []
    first, head = filled[0][0], [line for _, line in filled]
    if JSON.match("".join(line[:200] for line in head[:3])) and not is_tag(
        head[0].split()[-1]
    ):
        return read_json(lines, names, notes)
    if is_ontonotes(head, columns):
        return read_ontonotes(lines, columns, notes)
    # word|tag alone on each line, with blank lines or at length, is a column file.
    stacked = all(" " not in line.strip() and "|" in line for line in head)
    stacked &= filled[-1][0] - first >= min(len(head), 50)
    if not stacked and (mark := joined_by(head)):
        return read_joined(lines, mark, names, notes)
    for pattern, tool in OTHER_TOOLS.items():
        if re.match(pattern, head[0][:1000]):
            raise BadLine(first, f"this is {tool}, which we do not read; export CoNLL")
    if separator := find_separator(head, forced=bool(columns or names)):
        return read_columns(lines, separator, columns, names, notes)
    if 2 * sum(bool(re.match(r"\d+(\t[^\t]+){9}$", line)) for line in head) > len(head):
        raise BadLine(first, "this is CoNLL-U with no column of entity tags; add one")
    if 2 * sum(bool(LIST.search(line[:10_000])) for line in head) > len(head):
        raise BadLine(first, "lists inside lines that are not JSON; export JSON lines")
    if has_brackets(head):
        try:
            return read_brackets(lines, notes)
        except BadLine as error:  # as a target it is still good prose
            raise Unlabelled(*error.args) from error
    if all(line.startswith("-DOCSTART-") for line in head):
        return []
    raise Unlabelled(
        first,
        "found no labels: no column of tags such as O and B-PER, no JSON and no "
        "[bracketed names]. If there is such a column, pass --columns TOKEN,TAG",
    )


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes no cycles, yet the collector would walk all its rows repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_records(
    path: Path,
    encoding: str | None,
    columns: tuple[int, int] | None,
    names: Sequence[str] | None,
) -> list[Record]:
    if columns and (min(columns) < 1 or columns[0] == columns[1]):
        raise ValueError("--columns takes two different columns, counted from 1")
    stream = (
        (number, line.rstrip("\n")) for number, line in read_lines(path, encoding)
    )
    lines = list(islice(stream, PREVIEW))
    if len(lines) == PREVIEW and all(line.strip() for _, line in lines[HEAD:]):
        try:  # rather than read gigabytes only to refuse them
            parse(lines, columns, names, Counter())
        except BadLine as error:
            if TOO_LONG in error.args:  # any other fault may be the preview's own
                raise
    lines += stream
    notes: Notes = Counter()
    records = parse(lines, columns, names, notes)
    for what, count in notes.items():
        note(path, what, count)
    return records


def read_labelled(
    path: Path,
    encoding: str | None,
    columns: tuple[int, int] | None,
    tag_names: Sequence[str] | None,
) -> list[Record]:
    with naming(path), collector_paused():
        if not (records := read_records(path, encoding, columns, tag_names)):
            raise BadLine(1, "the file is empty; it holds no sentences")
    return records


def read_tokens(
    path: Path,
    encoding: str | None = None,
    columns: tuple[int, int] | None = None,
    tag_names: Sequence[str] | None = None,
) -> list[list[str]]:
    """A labelled file's tokens. Any other file is text, a sentence or post a line."""
    with naming(path):
        with suppress(Unlabelled):
            return [t for t, _ in read_records(path, encoding, columns, tag_names)]
        lines = [(n, line.rstrip("\n")) for n, line in read_lines(path, encoding)]
        note(path, "no labels, so it is read as plain text", 0)
        result: list[list[str]] = []
        for number, text in json_texts(lines) or lines:
            if isinstance(text, list):
                rows = [text]
            else:
                whole = tokenise(text)
                parts = [whole] if len(whole) <= LONGEST_POST else sentences(text)
                rows = [[text[start:end] for start, end in part] for part in parts]
            if any(len(row) > LONGEST_SENTENCE for row in rows):
                raise BadLine(number, TOO_LONG)
            result += filter(None, rows)
    return result


def json_texts(lines: Lines) -> list[tuple[int, str | list[str]]]:
    """The "tokens" or the "text" of each JSON record; nothing if it is not JSON."""
    texts = []
    if JSON.match("".join(line[:200] for _, line in lines[:HEAD])):
        for number, record in values(lines):
            text = isinstance(record, dict) and record.get("tokens", record.get("text"))
            if not isinstance(text, str | list) or not all(
                isinstance(t, str) for t in text
            ):
                raise BadLine(number, 'the record has no "text" and no "tokens"')
            texts.append((number, text))
    return texts
