"""One sentence a line: `[Ada Lovelace] wrote .` or `Ada|NNP|B-PER wrote|VBD|O`."""

import re
from collections import Counter
from collections.abc import Sequence

from support.readers.lines import BadLine, Lines
from support.readers.offsets import BETWEEN_SPACES, Marked, from_offsets
from support.readers.records import Notes, Tagged, from_tags
from support.readers.tags import Record, parse_tag

BRACKETED = re.compile(r"(?<!\\)\[[^\[\]]{0,200}?[^\W\d][^\[\]]{0,200}\]")
REMARK = re.compile(
    r"(?i)\[(deleted|removed|redacted|sic|edit|citation needed|laugh\w*|applause|music"
    r"|inaudible|crosstalk|link|url|image|photo|video|name|user)\]"
)
TYPES = r"(?i:per|person|loc|location|org|organi[sz]ation|misc|gpe|ent|entity)"
TYPE = rf"(?:[A-Z][A-Z_]+|{TYPES})"
TYPED = re.compile(
    rf"^\[[@#]?{TYPE}[ :|=]+\w|[ :|/#]{TYPE}\*?\](?!.*\[)|^[^\]]*\][_/:<{{(]?{TYPE}\b"
)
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


def bracketed_share(head: Sequence[str]) -> float:
    """Of lines with a bracket that may mark a name. Stage directions stand alone."""
    marked = (
        any(
            m[0] != line.strip() and not REMARK.fullmatch(m[0])
            for m in BRACKETED.finditer(line[:10_000])
        )
        for line in head
    )
    return sum(marked) / len(head)


def refuse_types(marked: Sequence[Marked]) -> None:
    """[PER Nora], [Nora|PER] and [Nora]PER would put the type among the tokens."""
    found = [
        (
            record.number,
            TYPED.search(f"[{record.text[a:b].strip()}]{record.text[b : b + 20]}"),
        )
        for record in marked
        for a, b, _ in record.marks
    ]
    typed = [(number, match[0]) for number, match in found if match]
    known = any(re.search(rf"\b{TYPES}\b", part) for _, part in typed)
    if len(typed) > 0.7 * len(found) and (known or len(typed) > 3):
        cause = f"the brackets hold types, as in {typed[0][1]!r}; leave only the names"
        raise BadLine(typed[0][0], cause)


def unbracket(number: int, line: str) -> Marked:
    parts, length, opened, spans = [], 0, [], []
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
            spans.append((opened.pop(), length))
        else:
            parts.append(match[1] or match[3])
            length += len(parts[-1])
    if opened:
        raise BadLine(number, r"a [ is never closed; write \[ for a plain bracket")
    text = "".join(parts)
    return Marked(number, text, [(start, end, text[start:end]) for start, end in spans])


def read_brackets(lines: Lines, notes: Notes) -> list[Record]:
    notes["mentions from [brackets]"] = 0
    marked = [unbracket(n, line) for n, line in lines if line.strip()]
    refuse_types(marked)
    return from_offsets(marked, notes)
