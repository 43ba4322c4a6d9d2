"""One token a line: CoNLL and its relatives, TSV and CSV."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from support.readers.layout import (
    NUMBER,
    QUOTED,
    SENTENCE_NAME,
    SEPARATORS,
    Row,
    column,
    find_tag_column,
    find_token_column,
    is_header,
    is_tag,
    mostly,
    repeats,
    split,
    usual_width,
    without_comments,
)
from support.readers.lines import BadLine, Lines
from support.readers.records import Notes, Tagged, from_tags
from support.readers.tags import Record

Rows = list[tuple[int, Row]]  # an empty row ends a sentence
HEADER_WITHIN = 8  # lines; a spreadsheet may have a title above it


def split_lines(lines: Lines, separator: str, notes: Notes) -> Rows:
    rows = [(number, split(line, separator)) for number, line in lines]
    quoted = [field for _, row in rows for field in row if '"' in field]
    # Spreadsheets quote between tabs too, but there a lone " is more often a token.
    telling = any('""' in field[1:-1] or is_tag(field[1:-1]) for field in quoted)
    if separator not in ",;" and telling and all(map(QUOTED.fullmatch, quoted)):
        notes["quoted fields unquoted"] += len(quoted)
        for _, row in rows:
            row[:] = [f[1:-1].replace('""', '"') if '"' in f else f for f in row]
    return [(n, [] if "-DOCSTART-" in row[:2] else row) for n, row in rows]


def take_header(rows: Rows, notes: Notes) -> tuple[Row, Rows]:
    above = 0
    for i, (_, row) in enumerate(rows):
        if is_header(row) and not row[0].startswith("# "):
            notes["header and title rows skipped"] += above + 1
            return row, [(n, [] if r == row else r) for n, r in rows[i + 1 :]]
        above += bool(row)
        if above > HEADER_WITHIN or any(is_tag(field) for field in row[1:]):
            break
    return [], rows


def mend(line: str, row: Row, width: int, separator: str, notes: Notes) -> Row:
    """A line of the wrong width may have spaces for its tabs, or a blank token."""
    if separator == "\t" and len(row) == 1:
        spaced = split(line, " ")
        if len(spaced) == width and is_tag(spaced[-1]) and line[0] != "#":
            notes["lines with spaces in place of tabs"] += 1
            return spaced
    if (
        separator == " "
        and len(row) == width - 1
        and line[0] == " "
        and is_tag(row[-1])
    ):
        return ["", *row]
    return row


def token_rows(
    rows: Rows, lines: Lines, separator: str, token: int, tag: int, notes: Notes
) -> Rows:
    """Without comments, and with every other line checked to have a token and a tag."""
    body = without_comments([row for _, row in rows])
    width, tags = usual_width(body), set(column(body, tag)) - {""}
    kept: Rows = []
    for number, row in rows:
        if row and len(row) != width:
            row = mend(lines[number - 1][1], row, width, separator, notes)
        fits = len(row) > max(token, tag)
        valid = fits and (is_tag(row[tag]) or row[tag] in tags)
        if row and row[0].startswith("#"):
            hashtag = fits and row[0].strip("#") and re.fullmatch("[A-Z_-]+", row[tag])
            if len(row) != width or " " in row[0] or not (valid or hashtag):
                notes["comment lines skipped"] += 1
                continue
        if row and not fits:
            cause = (
                f"{row[0][:40]!r} has no tag" if len(row) == 1 else "a field is missing"
            )
            raise BadLine(number, f"{cause}: other lines have {width} fields")
        if row and len(row) != width:  # only remarks after the tag may come and go
            if not is_tag(row[tag]) or token > tag or any(map(is_tag, row[width:])):
                raise BadLine(
                    number,
                    f"{len(row)} fields where other lines have {width}; if the token "
                    "holds a space, separate the columns with tabs",
                )
            notes["lines with more or fewer fields after the tag"] += 1
        kept.append((number, row))
    return kept


def split_sentences(rows: Rows, token: int, tag: int, header: Row) -> list[Rows]:
    """By a column of sentence ids, else blank lines, else numbers that restart."""
    marked: Rows = []
    for number, row in rows:  # HIPE says so in its last column
        ends = len(row) > max(token, tag) + 1 and "EndOfSentence" in row[-1]
        marked += [(number, row), (number, [])][: 1 + ends]
    rows, filled = marked, [item for item in rows if item[1]]
    body = [row for _, row in filled]
    ids = [i for i, name in enumerate(header) if SENTENCE_NAME.fullmatch(name)]
    blocks = [list(b) for keep, b in groupby(rows, lambda item: bool(item[1])) if keep]
    if len(blocks) > 1 and not ids:
        return blocks
    starts = {0}
    for i in {*ids, *range(token)} - {token, tag}:
        values = column(body, i)
        if i in ids or repeats(values):
            current = ""
            for k, value in enumerate(values):
                # An id that is given only on a sentence's first row may recur.
                if value and (value != current or not values[k - 1]):
                    starts.add(k)
                current = value or current
        elif mostly(NUMBER, values, 0.8):
            starts |= {k for k, value in enumerate(values) if value == values[0]}
    return [filled[a:b] for a, b in pairwise([*sorted(starts), len(filled)]) if a < b]


def read_columns(
    lines: Lines,
    separator: str,
    columns: tuple[int, int] | None,
    names: Sequence[str] | None,
    notes: Notes,
) -> list[Record]:
    header, rows = take_header(split_lines(lines, separator, notes), notes)
    if separator != " ":  # a last column may be mostly empty, as sentence numbers are
        for _, row in rows:
            row += [""] * (len(header) - len(row)) * (len(row) > 1)
    if not (body := without_comments([row for _, row in rows])):
        return []
    first, width = next(number for number, row in rows if row), usual_width(body)
    if columns:
        token, tag = columns[0] - 1, columns[1] - 1
        if max(columns) > width:
            raise BadLine(
                first, f"--columns names column {max(columns)} of only {width}"
            )
    else:
        tag = find_tag_column(first, body, header)
        token = find_token_column(body, tag, header)
    if width > 2:
        choice = f"tokens from column {token + 1} and tags from column {tag + 1}"
        notes[f"{choice} of {width}, split at {SEPARATORS[separator]}"] = 0
    rows = token_rows(rows, lines, separator, token, tag, notes)
    sentences: list[Tagged] = [
        [(number, row[token], row[tag]) for number, row in block]
        for block in split_sentences(rows, token, tag, header)
    ]
    if len(sentences) > 50 and all(len(sentence) == 1 for sentence in sentences):
        raise BadLine(
            first, "every token is a sentence of its own; is it double-spaced?"
        )
    return from_tags(sentences, names, notes)
