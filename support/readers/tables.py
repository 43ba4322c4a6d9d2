"""Reads a table with a text in each row, as a spreadsheet or a database exports it."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile, product
from typing import Any, NamedTuple

from support.readers.columns import TITLE_LINES, Row, column, holds_tags, usual_width
from support.readers.lines import LONGEST_LINE, BadLine, Lines, Stream

Json = dict[str, Any]
# The usual headers of a column of text.
NAMES = "text full_text body content message tweet post comment review sentence"
NUMERIC = re.compile(r"\W*\d[\W\dTZE]*")  # a number, an amount, a date or a time
ID = re.compile(r"[!-/:-~]*\d[!-~]*")  # ASCII with a digit and no space


class Table(NamedTuple):
    separator: str
    names: Row
    text: int  # the index of the column of text
    header: int  # the number of the header's last line, or 0 if there is no header
    sample: list[Row]  # the first rows below the header
    quoted: bool = True  # False if quotes are ordinary characters

    def fit(self) -> float:
        """The fraction of the sample's rows that have as many cells as the header."""
        fitting = sum(len(row) == len(self.names) for row in self.sample)
        return fitting / max(len(self.sample), 1)

    def holds_texts(self) -> bool:
        """Whether each row holds a text, rather than one token and its tag."""
        spaced = any(" " in cell for cell in column(self.sample, self.text))
        bare = len(self.names) == 1 and not self.header
        return spaced and not (bare or holds_tags(self.names, self.sample, self.text))


def free_name(name: str, taken: Json) -> str:
    while name in taken:
        name += "_"
    return name


def with_fields(record: Json, ours: Json) -> Json:
    """Merge our fields into the user's record, without overwriting any of theirs.

    If both have a field "text", the user's is renamed "text_".
    """
    return {free_name(k, record) if k in ours else k: record[k] for k in record} | ours


def possible_tables(head: Lines, mark: str, wanted: str | None) -> Iterator[Table]:
    """Yield each way to read these lines as a table whose separator is `mark`.

    `wanted` is the column that --text-column gave, by name or by number.
    """
    reader = csv.reader((line for _, line in head), delimiter=mark)
    found = [(head[reader.line_num - 1][0], [c.strip() for c in r]) for r in reader]
    rows = [row for _, row in found if any(row)]
    above = 0
    last = 0
    if wanted in (names := [str(i + 1) for i in range(usual_width(rows))]):
        yield Table(mark, names, names.index(wanted), 0, rows)
        return
    known = [*NAMES.split(), r"\w+[ _]text"]
    if wanted:  # the exact name first
        known = [f"(?-i:{re.escape(wanted)})", re.escape(wanted)]
    for top, (number, row) in enumerate([x for x in found if any(x[1])][:TITLE_LINES]):
        width = max(i for i, c in enumerate(row, 1) if c)
        below = rows[top + 1 :]
        # Only a title may stand above a header. So the rows above must have fewer
        # cells than this one, or be separated from it by a blank line.
        apart = number - last > 1 + "".join(row).count("\n")
        first = above < width or apart or row == ["text"]
        cells = product(known, enumerate(row))
        for i in (i for name, (i, cell) in cells if re.fullmatch(name, cell, re.I)):
            values = filter(None, column(below, i))
            ids = [NUMERIC.fullmatch(v) or ID.fullmatch(v) for v in values]
            numbers = 2 * ids.count(None) < len(ids)
            if wanted or (first and not numbers and not NUMERIC.fullmatch(row[0])):
                yield Table(mark, row, i, number, below)
        above = max(above, width)
        last = number


def no_column(head: Lines, wanted: str | None) -> BadLine:
    rows = (next(csv.reader([x], delimiter=m)) for _, x in head for m in "\t,;|")
    names = [name[:40] for name in max(rows, key=len) if name.strip()][:30]
    return BadLine(
        head[0][0],
        f"found no column {repr(wanted) if wanted else 'of text'} among {names}; pass "
        "--text-column with its name or, if there is no header, its number. For prose "
        "pass --read-as text",
    )


def find_table(head: Lines, wanted: str | None, sure: bool, own: str) -> Table | None:
    """Find the table's separator, header and column of text, or return None.

    `sure` means that a flag or the file's suffix says that this is a table. It may then
    be a single column with no header. `own` is the separator that the suffix implies.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    tables = [t for mark in "\t,;|" for t in possible_tables(head, mark, wanted)]
    if wide := [t for t in tables if len(t.names) > 1 and (sure or t.fit() > 0.5)]:
        return max(
            wide, key=lambda t: (t.fit(), t.separator == own, sum(map(bool, t.names)))
        )
    if wanted or not sure:
        return tables[0] if sure and tables else None
    for mark in "\t,;":
        rows = list(csv.reader((line for _, line in head), delimiter=mark))
        width = usual_width(rows)
        if width > 1 and 3 * sum(len(row) == width for row in rows) > 2 * len(rows):
            return None
    return tables[0] if tables else Table("\t", ["text"], 0, 0, [])


def joins_rows(row: Row, separator: str, width: int) -> bool:
    """Whether stray quotes seem to have merged several rows into this one.

    The sign is a row that spans several lines, each with a full row's number of cells.
    """
    lines = re.split(r"[\r\n]+", separator.join(row))
    parts = [line.split(separator) for line in lines]
    if min(len(parts), len(row)) < 2 or any(len(p) != width for p in parts):
        return False
    ids = (all(map(ID.fullmatch, cells)) for cells in zip(*parts, strict=True))
    # Lines of prose may have that many commas by chance, so also require an id column.
    return separator == "\t" or any(ids)


def read_table(lines: Stream, table: Table, strict: bool) -> Iterator[tuple[int, Json]]:
    """Yield each row's first line number, and its cells with the text under "text".

    With `strict`, rows that seem to have been merged by stray quotes are an error.
    """
    keys: Json = {"text": 0}
    width = len(table.names)
    mark = table.separator
    named = max(i + 1 for i, name in enumerate(table.names) if name)
    for i, name in enumerate(table.names):  # unnamed last columns are given numbers
        name = name if i < named else str(i + 1)
        keys["text" if i == table.text else free_name(name, keys)] = i
    order = sorted(keys, key=keys.__getitem__)
    body = (line for _, line in dropwhile(lambda x: x[0] <= table.header, lines))
    quote = '"' if table.quoted else None
    reader = csv.reader(body, delimiter=mark, quotechar=quote, strict=True)
    number = table.header + 1
    try:
        for row in reader:
            if strict and joins_rows(row, mark, width):
                raise csv.Error(
                    "quotes join rows here (if that is intended, pass --read-as table)"
                )
            if "".join(row[width:]).strip():
                cause = f"{len(row)} cells in a table of {width} columns"
                advice = f"put a cell that holds {mark!r} in quotes"
                raise BadLine(number, f"{cause}; {advice}")
            if "".join(row).strip():  # a row may leave off its empty last cells
                cells = zip(order, row + [""] * (named - len(row)), strict=False)
                yield number, {k: c for k, c in cells if c or keys[k] < named}
            number = table.header + reader.line_num + 1
    except csv.Error as error:
        advice = "if quotes are ordinary characters, pass --read-as unquoted-table"
        raise BadLine(number, f"{error}; {advice}") from error
