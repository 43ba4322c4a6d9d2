"""OntoNotes' CoNLL-2012 form: mentions as (TYPE*, *) and (TYPE) in column 11."""

import re
from collections.abc import Sequence
from itertools import groupby

from support.readers.lines import BadLine, Lines
from support.readers.offsets import BETWEEN_SPACES
from support.readers.records import Notes, Reading, finish, flatten
from support.readers.tags import Record

# Not names. The papers' mention counts come out only without them.
NUMERIC = {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}
BRACKETS = re.compile(r"(?=.)((?:\([\w-]+)*)\*?(\)*)")
COLUMNS = (4, 11)


def is_ontonotes(head: Sequence[str], columns: tuple[int, int] | None) -> bool:
    column = (columns or COLUMNS)[1] - 1
    rows = [BETWEEN_SPACES.findall(line) for line in head if line[0] != "#"]
    cells = [row[column] for row in rows if len(row) > column]
    return 2 * sum(bool(BRACKETS.fullmatch(cell)) for cell in cells) > len(rows)


def read_ontonotes(lines: Lines, reading: Reading, notes: Notes) -> list[Record]:
    word, column = (i - 1 for i in reading.columns or COLUMNS)
    records = []
    for is_sentence, block in groupby(lines, lambda x: x[1].strip()[:1] not in "#"):
        if not is_sentence:
            continue
        tokens: list[str] = []
        spans, opened = [], []
        rows = [(number, BETWEEN_SPACES.findall(line)) for number, line in block]
        for number, row in rows:
            match = len(row) > max(word, column) and BRACKETS.fullmatch(row[column])
            if not match:
                raise BadLine(number, f"column {column + 1} is not (TYPE*, *) or *")
            opened += [(len(tokens), kind, number) for kind in match[1].split("(")[1:]]
            for _ in match[2]:
                if not opened:
                    raise BadLine(number, "a bracket closes what never opened")
                first, kind, _number = opened.pop()
                if kind in NUMERIC:
                    notes["dates, amounts and other numeric mentions dropped"] += 1
                else:
                    spans.append((first, len(tokens)))
            tokens.append(row[word])
        if opened:
            raise BadLine(opened[0][2], "a mention opens here and never closes")
        if reading.flat:
            spans = flatten(rows[0][0], spans, notes)
        records += finish(rows[0][0], tokens, spans, notes)
    return records
