"""Recognises a labelled file's form by its content, and hands it to that reader."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from support.readers.json_values import TITLE_LINES, looks_like_json, refuse_if_record
from support.readers.layout import find_separator, is_tag
from support.readers.lines import BadLine, Lines, Unlabelled, naming, note, read_lines
from support.readers.read_columns import read_columns
from support.readers.read_inline import (
    bracketed_share,
    joined_by,
    read_brackets,
    read_joined,
)
from support.readers.read_json import read_json
from support.readers.read_ontonotes import is_ontonotes, read_ontonotes
from support.readers.records import LONGEST_SENTENCE, TOO_LONG, Notes
from support.readers.tags import Record

HEAD = 1000  # lines that decide the form
FEW_TOKENS = 200
PREVIEW = 20 * LONGEST_SENTENCE  # lines after which missing breaks are refused
LIST = re.compile(r"""\[(['"]{1,2}[^'"]{1,80}['"]{1,2}|\d+, ?\d+),? ?['"]""")
OFFSET_LIST = re.compile(r"""\[\s?(\{\s?['"]{1,2}\w+['"]{1,2}:|[\[(]\d+, ?\d+)""")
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
    predicted: bool,
    target: bool,
) -> list[Record]:
    filled = list(islice((item for item in lines if item[1].strip()), HEAD))
    if not filled:
        return []
    first, head = filled[0][0], [line for _, line in filled]
    if looks_like_json(head) and not is_tag(head[0].split()[-1]):
        return read_json(lines, names, notes, predicted)
    for number, line in filled[1:TITLE_LINES]:
        refuse_if_record(number, line, first)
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
    lists = sum(bool(LIST.search(line[:10_000])) for line in head)
    lists += 5 * sum(bool(OFFSET_LIST.search(line[:10_000])) for line in head)
    if 2 * lists > len(head):
        raise BadLine(first, "lists inside lines that are not JSON; export JSON lines")
    # Prose has the odd bracket too, and a target is more likely to be prose.
    if bracketed_share(head) >= (0.3 if target else 0.1):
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


def read_records(
    path: Path,
    encoding: str | None,
    columns: tuple[int, int] | None,
    names: Sequence[str] | None,
    predicted: bool = False,
    target: bool = False,
) -> list[Record]:
    if columns and (min(columns) < 1 or columns[0] == columns[1]):
        raise ValueError("--columns takes two different columns, counted from 1")
    stream = (
        (number, line.rstrip("\n")) for number, line in read_lines(path, encoding)
    )
    lines = list(islice(stream, PREVIEW))
    if len(lines) == PREVIEW and all(line.strip() for _, line in lines[HEAD:]):
        try:  # rather than read gigabytes only to refuse them
            parse(lines, columns, names, Counter(), predicted, target)
        except BadLine as error:
            if TOO_LONG in error.args:  # any other fault may be the preview's own
                raise
    lines += stream
    notes: Notes = Counter()
    records = parse(lines, columns, names, notes, predicted, target)
    for what, count in notes.items():
        note(path, what, count)
    return records


def read_labelled(
    path: Path,
    encoding: str | None,
    columns: tuple[int, int] | None,
    tag_names: Sequence[str] | None,
    predicted: bool = False,
    *,
    read_as: str | None = None,
    text_column: str | None = None,
) -> list[Record]:
    """A system's `predicted` labels may be as odd as they like."""
    with naming(path):
        if not (records := read_records(path, encoding, columns, tag_names, predicted)):
            raise BadLine(1, "the file is empty; it holds no sentences")
        tokens = sum(len(tokens) for tokens, _ in records)
        inside = sum(last - first + 1 for _, spans in records for first, last in spans)
        # A few sentences may be dense by chance. A list of names is all mentions too,
        # but of a few words each.
        dense = inside == tokens or inside > 0.9 * tokens > FEW_TOKENS
        if dense and not predicted and tokens > 4 * len(records) + 5:
            raise BadLine(
                1,
                f"{inside:,} of {tokens:,} tokens lie inside mentions, so these labels "
                "seem to mark word classes, phrases or sentences, and not names",
            )
    return records
