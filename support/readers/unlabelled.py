"""A file's text without its labels, if it has any: what --target reads."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from support.readers.formats import read_records
from support.readers.json_values import TITLE_LINES, looks_like_json, records
from support.readers.lines import BadLine, Lines, Unlabelled, naming, note, read_lines
from support.readers.read_json import TOKEN_KEYS, holds, one_of, own_tokens
from support.readers.records import LONGEST_SENTENCE, TOO_LONG
from support.readers.tokeniser import sentences, tokenise

Texts = list[tuple[int, dict[str, Any]]]  # records with their lines
LONGEST_POST = 100  # tokens; a longer line of plain text is split into sentences
TEXT_COLUMNS = "text full_text body content message tweet post comment review sentence"


def named_as_table(path: Path) -> bool:
    return bool({".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes})


def table_rows(lines: Lines, named: bool) -> Texts | None:
    """The rows of a table whose header names a column of text, which becomes "text"."""
    for top, (number, line) in enumerate(lines[:TITLE_LINES]):
        for separator in "\t,;|":
            header = [name.strip(' "\r\n') for name in line.split(separator)]
            names = [name.lower() for name in header]
            known = [name for name in TEXT_COLUMNS.split() if name in names]
            known += [name for name in names if re.fullmatch(r"\w+[ _]text", name)]
            below = [row for _, row in lines[top + 1 : top + 21] if row.strip()]
            fitting = sum(row.count(separator) >= len(names) - 1 for row in below)
            if not named and 2 * fitting <= len(below):  # as in "like, comment, share"
                continue
            alone = named and not re.search("[\t,;|]", line) and separator == ","
            if known and (alone or len(names) > 1) and max(map(len, names)) < 30:
                header[names.index(known[0])] = "text"
                return rows_under(header, lines[top + 1 :], separator, number)
    return None


def rows_under(header: list[str], lines: Lines, separator: str, above: int) -> Texts:
    def read(quoting: Any) -> Texts:
        body = (line for _, line in lines)
        reader = csv.reader(body, delimiter=separator, quoting=quoting, strict=True)
        rows = []
        try:
            for row in (row for row in reader if "".join(row).strip()):
                if len(row) != len(header):
                    raise csv.Error(
                        f"{len(row)} fields under a header of {len(header)}"
                    )
                rows.append(
                    (above + reader.line_num, dict(zip(header, row, strict=True)))
                )
        except csv.Error as error:
            raise BadLine(above + reader.line_num, f"not a table: {error}") from error
        return rows

    try:
        return read(csv.QUOTE_MINIMAL)
    except BadLine:
        if separator != "\t":
            raise
        return read(csv.QUOTE_NONE)  # between tabs a quote is often just a quote


def refuse_if_table(lines: Lines) -> None:
    """For a .csv or .tsv file without a known header."""
    head = [line for _, line in lines[:50] if line.strip() and len(line) < 100_000]
    for separator in "\t,;":
        widths = [len(row) for row in csv.reader(head, delimiter=separator)]
        if widths and sorted(widths)[len(widths) // 4] > 1:
            raise BadLine(1, 'a table needs a header that names its column "text"')


def split_text(number: int, record: dict[str, Any]) -> list[list[str]]:
    text, tokens = record.get("text"), one_of(number, record, TOKEN_KEYS)
    if tokens is not None and holds(tokens, str):
        return [[token for token in tokens if token.strip()]]
    if not isinstance(text, str):
        raise BadLine(number, 'the record has no "text" and no "tokens"')
    try:
        whole = own_tokens(number, text, tokens) if tokens else tokenise(text)
    except (TypeError, LookupError, AttributeError) as error:
        raise BadLine(number, "tokens in no form that we read") from error
    parts = [whole] if len(whole) <= LONGEST_POST else sentences(text)
    return [[text[start:end] for start, end in part] for part in parts]


def read_tokens(
    path: Path,
    encoding: str | None = None,
    columns: tuple[int, int] | None = None,
    tag_names: Sequence[str] | None = None,
) -> list[list[str]]:
    """A labelled file's tokens, or each record, row or line of any other, tokenised."""
    with naming(path):
        filled = (line for _, line in read_lines(path, encoding) if line.strip())
        texts: Texts | None = None
        if looks_like_json(list(islice(filled, 3))):
            texts = list(records(list(read_lines(path, encoding))))
        else:
            try:
                found = read_records(path, encoding, columns, tag_names, target=True)
                return [tokens for tokens, _ in found]
            except BadLine as error:
                lines = (
                    list(read_lines(path, encoding))
                    if TOO_LONG not in error.args
                    else []
                )
                prose = isinstance(error, Unlabelled)
                texts = table_rows(lines, named_as_table(path))
                # One word in each row is a labelled file with a fault.
                if not prose and not any(" " in row["text"] for _, row in texts or []):
                    raise
        if texts is None:
            if named_as_table(path):
                refuse_if_table(lines)
            note(path, "no labels, so it is read as plain text", 0)
            texts = [(number, {"text": line}) for number, line in lines]
        result: list[list[str]] = []
        for number, record in texts:
            rows = split_text(number, record)
            if any(len(row) > LONGEST_SENTENCE for row in rows):
                raise BadLine(number, TOO_LONG)
            result += filter(None, rows)
    return result
