"""One sentence a line: `[Ada Lovelace] wrote .` or `Ada|NNP|B-PER wrote|VBD|O`."""

import re
from collections import Counter
from collections.abc import Sequence

from support.readers.lines import BadLine, Lines
from support.readers.offsets import BETWEEN_SPACES, Marked, from_offsets
from support.readers.records import Notes, Tagged, from_tags
from support.readers.tags import Record, parse_tag

BRACKETED = re.compile(r"(?<!\\)\[[^\[\]]{0,200}?[^\W\d][^\[\]]{0,200}\]")
PIECE = re.compile(r"\\([\[\]\\])|([\[\]])|([^\[\]\\]+|\\)")


def joined_by(head: Sequence[str]) -> str | None:
    """The mark that joins tokens to their tags, if these lines are in that form."""
    rows = [BETWEEN_SPACES.findall(line[:10_000]) for line in head]
    items = [item for row in rows for item in row]
    for mark in "|/":
        tags = [item.rpartition(mark)[2] for item in items if mark in item]
        if len(tags) > 0.7 * len(items) and any(parse_tag(tag)[0] for tag in tags):
            return mark
    return None


def read_joined(
    lines: Lines, mark: str, names: Sequence[str] | None, notes: Notes
) -> list[Record]:
    rows = [(n, BETWEEN_SPACES.findall(line)) for n, line in lines if line.strip()]
    # A token may hold the mark itself, so the fields are counted from the right.
    marks = Counter(item.count(mark) for _, row in rows for item in row)
    fields = max(marks, key=lambda count: (count > 0, marks[count], -count))
    sentences: list[Tagged] = []
    for number, row in rows:
        parts = [item.rsplit(mark, fields) for item in row]
        for item, part in zip(row, parts, strict=True):
            if len(part) <= fields:
                raise BadLine(
                    number, f"{item[:40]!r} lacks a field: others have {fields + 1}"
                )
        if parts[0][0] != "-DOCSTART-":
            sentences.append([(number, part[0], part[-1]) for part in parts])
    return from_tags(sentences, names, notes)


def has_brackets(head: Sequence[str]) -> bool:
    """Prose has the odd bracket too, so a tenth of the lines must have one."""
    return 10 * sum(bool(BRACKETED.search(line[:10_000])) for line in head) >= len(head)


def unbracket(number: int, line: str) -> Marked:
    parts, length, opened = [], 0, []
    marks: list[tuple[int, int, str | None]] = []
    for match in PIECE.finditer(line):
        if match[2] == "[":
            opened.append(length)
        elif match[2] and not opened:
            raise BadLine(number, r"a ] closes nothing; write \] for a plain bracket")
        elif match[2] and re.match(
            r'\([\w:/.-]+\)|\{"', line[match.end() : match.end() + 40]
        ):
            raise BadLine(number, "[text](type), as in Rasa or Markdown, is not read")
        elif match[2]:
            marks.append((opened.pop(), length, None))
        else:
            parts.append(match[1] or match[3])
            length += len(parts[-1])
    if opened:
        raise BadLine(number, r"a [ is never closed; write \[ for a plain bracket")
    return Marked(number, "".join(parts), marks)


def read_brackets(lines: Lines, notes: Notes) -> list[Record]:
    notes["mentions from [brackets]"] = 0
    return from_offsets(
        [unbracket(n, line) for n, line in lines if line.strip()], notes
    )
